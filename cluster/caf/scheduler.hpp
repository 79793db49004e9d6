#pragma once

#include <deque>
#include <functional>
#include <thread>

#include <caf/scheduler/abstract_coordinator.hpp>

#include <troupe/error.hpp>

#include "base/system/waiting.hpp"
#include "cluster/caf/timer.hpp"
#include "cluster/protocol/pacing.hpp"

namespace troupe::cluster {

struct unhandled_message {
  std::string actor;  ///< Its name.
  caf::actor_id id = 0;
  std::string what;  ///< Such as "has no handler for the message (int)".
};

/// A CAF scheduler whose idle thread polls the network, and runs the actor that a message wakes.
/// That saves two thread hand-offs for each message, which cost more than MPI does.
///
/// The price is that a slow handler takes the poller away. So a watchdog notices a thread that
/// stays in one actor, polls in its place, and lets a spare thread run the other actors.
class scheduler final : public caf::scheduler::abstract_coordinator {
 public:
  struct setup {
    unsigned threads = 1;
    std::size_t throughput = 1;
    std::chrono::duration<double> slow_handler{};
    std::function<traffic()> poll;
    /// Whether the rank has a core left once this many scheduler threads run.
    std::function<core_state(std::size_t running)> ask_core;
    std::function<void(const std::string& actor, double seconds)> report_slow;
    std::function<void(const unhandled_message&)> report_unhandled;
    std::function<void(const failure&)> fail;
  };

  /// Marks a wait by the calling thread, so that a spare one takes over at once.
  class blocking_section {
   public:
    explicit blocking_section(scheduler& owner);
    blocking_section(const blocking_section&) = delete;
    blocking_section& operator=(const blocking_section&) = delete;
    ~blocking_section();

   private:
    scheduler& owner_;
  };

  scheduler(caf::actor_system& system, setup chosen);
  ~scheduler() override;

  /// What kept CAF from starting its own thread. The actor system cannot be destroyed after that.
  [[nodiscard]] std::exception_ptr start_failure() const { return start_failure_; }

  /// Starts the threads without which nothing could run or report. Throws `std::system_error`.
  void start_threads();

  void report_unhandled(const caf::local_actor& actor, std::string_view problem,
                        const caf::type_erased_tuple& content) const;

  void enqueue(caf::resumable* job) override;
  timer& clock() noexcept override { return timer_; }

  /// Makes sure that some thread polls soon.
  void request_poll();

  /// Running totals of actor activations, with the same meaning as a `pool`'s.
  [[nodiscard]] std::uint64_t finished() const;
  [[nodiscard]] std::uint64_t posted() const;

  /// The actor that the calling thread runs, or 0.
  static caf::actor_id current_actor();

  [[nodiscard]] bool is_running(caf::actor_id actor) const;

  /// The actors that are inside a handler now, for messages.
  [[nodiscard]] std::vector<std::string> running_actors() const;

  /// Lets running handlers end, and runs no more. Returns false if some outlast the deadline.
  bool halt(std::chrono::duration<double> deadline);

 private:
  struct worker;

  /// A queue of actors that any thread may take from.
  struct run_queue {
    void push(caf::resumable* job);
    caf::resumable* pop();

    base::spin_lock lock;
    std::deque<caf::resumable*> jobs;
    std::atomic<std::size_t> size{0};
  };

  void start() override;
  void stop() override;

  [[nodiscard]] std::span<const std::unique_ptr<worker>> workers() const;
  [[nodiscard]] worker* own_worker() const;
  [[nodiscard]] int running_threads() const { return awake_ - stalled_; }
  void work(worker& self);
  void execute(worker& self, caf::resumable* job);
  caf::resumable* next_job(worker& self);
  caf::resumable* find_job(worker& self);
  caf::resumable* poll_for_job(worker& self);
  [[nodiscard]] bool has_shared_work() const;
  void park(worker& self, bool as_surplus);
  void wake_one();
  void add_worker();
  void replace_default_handlers(caf::scheduled_actor& actor);
  void watch();
  bool inspect(worker& watched, std::chrono::steady_clock::time_point now);

  static thread_local worker* current_;

  setup setup_;
  std::function<core_state()> ask_core_;
  timer timer_;
  run_queue shared_;
  std::atomic<std::uint64_t> posted_outside_{0};

  std::mutex mutex_;  // Guards starting, parking and waking threads.
  std::vector<std::unique_ptr<worker>> workers_;
  std::atomic<std::size_t> worker_count_{0};
  std::vector<worker*> parked_;
  std::atomic<int> awake_{0};
  std::atomic<int> stalled_{0};  // Awake, but blocked or in a slow handler.
  std::atomic<int> slow_{0};
  std::atomic<bool> halted_{false};
  std::atomic<bool> lacks_thread_{false};  // One could not start, which the watchdog reports.
  std::exception_ptr start_failure_;

  std::atomic<bool> has_poller_{false};
  base::wakeup poller_wakeup_;

  std::thread watchdog_;
  std::atomic<bool> watchdog_sleeps_{false};
  base::wakeup watchdog_wakeup_;
};

/// An actor's name for messages: `actor 'NAME'`, or its id if it has no name of its own.
std::string describe_actor(const char* name, caf::actor_id id);

}  // namespace troupe::cluster
