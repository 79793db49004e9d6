#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <unordered_map>

#include "actors/tasks/stealing/gpu_pool.hpp"
#include "actors/tasks/stealing/loans.hpp"
#include "actors/tasks/stealing/ready_queue.hpp"
#include "actors/tasks/stealing/thief.hpp"

namespace troupe::stealing {

/// What `then` attaches to a future. It is a closure, so it stays on its rank.
struct continuation {
  std::function<any_value(task_context&, const any_value&)> next;
  std::shared_ptr<future_state> target;
  any_value input;
};

/// The owner's mutex guards it until it is ready, and then it no longer changes.
struct future_state {
  std::shared_ptr<engine> owner;
  any_value (*read_result)(wire::reader&) = nullptr;
  std::atomic<bool> ready{false};
  any_value result;
  std::exception_ptr problem;
  std::vector<continuation> continuations;
  bool awaited_outside = false;
};

/// Serializes a call. Throws `error` if the options are impossible.
record make_record(const erased_call& call, task_options options, wire::handle_table* handles);

/// One rank's queue, slots and futures. Pool threads run its tasks without involving the actor,
/// which is therefore free to answer other ranks. Any thread may call any member.
class engine final : public workload, public std::enable_shared_from_this<engine> {
 public:
  /// The way to the scheduler actors.
  struct links {
    std::function<void()> review;  ///< Asks for a `thief::review`. It must not block.
    std::function<void(int origin, outcome)> deliver;

    /// These two are for where ranks may die. The first blocks for the origin's answer. The second
    /// passes a task to scheduler 0, and can block until it is there.
    std::function<bool(int origin, claim)> ask_origin;
    std::function<void(record, bool wait)> hand_over;
  };

  /// `ranks` has the rank of each scheduler.
  engine(runtime& host, std::vector<int> ranks, int self, links actors);

  /// The engine that runs a task.
  static engine& of(task_context& context) { return context.engine_; }

  /// How this rank evaluates candidates. Set it before the first task arrives.
  std::optional<evaluator> objective;

  [[nodiscard]] runtime& host() const { return host_; }
  [[nodiscard]] const gpu_pool& gpus() const { return gpus_; }
  [[nodiscard]] std::uint64_t tasks_run() const { return tasks_run_; }

  std::shared_ptr<future_state> submit(const erased_call& call, task_options options, bool spawned,
                                       bool awaited);

  /// Queues a task that was made elsewhere, and returns the ticket that its outcome will carry.
  std::uint64_t submit(record task, waiter awaited_by);

  /// Takes the outcome of a task that entered here. Returns whether a client waits for it.
  bool complete(const outcome& ended);

  /// Whether another scheduler may start a task that entered here.
  bool grant(const claim& wanted);

  void wait(future_state& future);
  std::shared_ptr<future_state> chain(future_state& future, continuation added);

  state observe(interests wanted) override;
  std::vector<record> share(resources room, bool round_up) override;
  void accept(std::vector<record> tasks) override;
  std::vector<std::pair<int, record>> recover(int dead) override;

  /// Drops the queued tasks, cancels all futures and lets go of the actors.
  void stop();

  /// After `stop`, blocks until the running tasks have returned.
  void join();

 private:
  using lock = std::unique_lock<std::mutex>;

  void work();
  void help(lock& held, const future_state& future);
  bool run_next(lock& held);
  bool may_start(const record& task);
  std::shared_ptr<const links> actors();
  void run(const record& task, task_context& context);
  void run(const continuation& step, task_context& context);

  // These need the mutex.
  std::uint64_t enqueue(record task);
  void resolve(future_state& future, any_value result, const std::exception_ptr& problem);
  void follow(const future_state& future, continuation step);
  void changed();
  void require_living_gpus();
  int choose_runner(const record& suspect);
  [[nodiscard]] unsigned cores_of(const record& task) const;
  [[nodiscard]] unsigned open_slots() const;
  [[nodiscard]] std::size_t startable() const;

  runtime& host_;
  wire::handle_table* handles_;
  wire::handle_table* argument_handles_;
  bool survives_;
  std::vector<int> ranks_;
  int self_;
  unsigned slots_;
  std::atomic<std::uint64_t> tasks_run_{0};
  std::atomic<unsigned> runners_{0};  // Pool tasks that are posted or in `work`.

  std::mutex mutex_;
  std::condition_variable woken_;
  std::shared_ptr<const links> actors_;  // Null once stopped.
  ready_queue queue_;
  gpu_pool gpus_;
  unsigned largest_gpu_need_ = 0;
  loan_book loans_;
  int last_runner_ = 0;  // Of a task that a rank has died with.
  std::deque<continuation> continuations_;
  std::unordered_map<std::uint64_t, std::shared_ptr<future_state>> futures_;
  std::uint64_t tickets_ = 0;
  unsigned free_slots_;
  unsigned starting_ = 0;  // Runners that are not in `work` yet.
  unsigned sleepers_ = 0;  // Runners in `wait` with nothing to do.
  unsigned resuming_ = 0;  // Tasks whose wait is over, and that need their slots back.
  interests interests_;
  bool review_due_ = true;  // The actor reviews when it starts.
};

}  // namespace troupe::stealing
