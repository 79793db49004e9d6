#pragma once

#include <condition_variable>
#include <optional>

#include <troupe/runtime.hpp>

#include "cluster/launch/handshake.hpp"
#include "cluster/launch/mpi_session.hpp"
#include "cluster/protocol/flow_control.hpp"
#include "cluster/protocol/gatherer.hpp"
#include "cluster/protocol/group_roster.hpp"
#include "cluster/protocol/local_rank.hpp"
#include "cluster/protocol/losses.hpp"
#include "cluster/protocol/output_relay.hpp"
#include "cluster/protocol/pacing.hpp"
#include "cluster/protocol/quiescence.hpp"

namespace troupe::cluster {

class actor_host;
class failure_detector;
struct unhandled_message;

/// One rank's part of a runtime: it owns the layers, and runs the collective calls.
class node final : public local_rank {
 public:
  /// Without a communicator, the runtime has one rank and does not use MPI.
  static std::unique_ptr<node> create(runtime& owner, std::optional<MPI_Comm> ranks,
                                      const runtime_options& options);

  /// A runtime on a network that does not use MPI.
  static std::unique_ptr<node> create(runtime& owner, std::unique_ptr<transport> network,
                                      const runtime_options& options);
  static std::unique_ptr<runtime> create_runtime(std::unique_ptr<transport> network,
                                                 const runtime_options& options);

  /// Starts to take messages. Their handlers use the runtime, so it must own the node by now.
  void open();

  /// Collective. Returns false if some actor or task does not end. Its thread still uses the node,
  /// which must then be abandoned, not destroyed.
  bool stop();
  static void abandon(std::unique_ptr<node> stuck);

  static node& of(const runtime& owner) { return *owner.node_; }

  virtual ~node();

  [[nodiscard]] int rank() const { return post_.rank(); }
  [[nodiscard]] int size() const { return post_.size(); }
  [[nodiscard]] const cluster_layout& layout() const override { return layout_; }
  [[nodiscard]] lost_ranks lost() const { return post_.lost(); }
  actor_host& actors() { return *actors_; }
  pool& workers() { return *workers_; }
  void write(int stream, std::string_view text);

  /// Records a failure, and interrupts every rank. Failures after the first are its consequences.
  void fail(const failure& cause);

  using local_rank::wait;
  bool wait(const std::function<bool()>& done, seconds timeout) override;
  void notify() override;
  void call_aside(const std::function<void()>& slow) override;
  void quiesce_after(const std::function<void()>& work) override;
  void wait_until_quiet() override;
  void warn(const std::string& line) override;
  [[nodiscard]] const std::atomic<bool>& interrupted() const override { return interrupted_; }
  [[nodiscard]] std::uint64_t current_run() const override { return current_run_; }
  [[nodiscard]] std::uint64_t next_collective() const override {
    return gatherer_.rounds_started();
  }
  [[nodiscard]] bool is_idle() const override;
  [[nodiscard]] activity activity_so_far() const override;
  [[nodiscard]] seconds stall_timeout() const override { return layout_.stall_timeout; }
  quiescence& quiet() override { return quiet_; }
  group_roster& groups() override { return groups_; }

  /// These and `lose` are in losses.cpp.
  [[nodiscard]] bool survives() const override { return post_.survives(); }
  [[nodiscard]] std::shared_ptr<void> on_loss(std::function<void(int)> listen) override;
  [[nodiscard]] std::shared_ptr<void> need_all_ranks(std::string holder) override;
  [[nodiscard]] std::string describe_loss(int rank) const override;

  /// Collective. See `runtime::run`.
  void run(const std::function<void(caf::blocking_actor*)>& body);

  /// Collective. Throws if another rank is in a different collective call.
  std::vector<gatherer::share> gather(collective call, const wire::packet& mine,
                                      const gatherer::combiner& combine = {});

  /// Collective. The failure that all ranks report, if any of them has one.
  std::optional<failure> choose_failure(const std::optional<failure>& mine);

 private:
  node(runtime& owner, std::unique_ptr<transport> network, const runtime_options& options);

  wire::packet reduce(const wire::packet& mine, const gatherer::combiner& combine) override;

  /// Collective. Returns when all ranks have come to this call.
  void meet(collective call);

  [[nodiscard]] bool moves_messages() const;
  [[nodiscard]] bool may_wait() const;
  [[nodiscard]] core_state ask_core(std::size_t running) const;
  /// For the stall watch, until the result is destroyed: this rank is in a collective call, and its
  /// thread for blocking progress does or does not keep polling.
  [[nodiscard]] std::shared_ptr<void> in_collective_call();
  [[nodiscard]] std::shared_ptr<void> promise_to_poll(bool promised);
  void poll_detector();
  void interrupt(std::uint64_t phase);
  void spread_interrupt(std::uint64_t phase);
  void lose(int dead);
  void lose_rank_0();

  /// Rank 0, or one that has lost it and so is on its own.
  [[nodiscard]] bool is_root() const { return rank() == 0 || post_.is_lost(0); }

  void settle(collective call, const std::function<void()>& work);
  void drain(bool leaving);
  void leave();
  void report_unhandled(const unhandled_message& message);

  /// Collective, once the runtime is quiet. These are in run_end.cpp.
  std::optional<failure> conclude(collective call, std::uint64_t run,
                                  const std::optional<failure>& mine);
  void remove_failed_run(std::uint64_t run, const std::vector<member_status>& members);
  void name_rank_without_file(failure& cause);

  runtime& owner_;
  runtime_options options_;
  std::thread::id creator_ = std::this_thread::get_id();
  int exceptions_at_start_ = std::uncaught_exceptions();
  cluster_layout layout_;
  base::core_budget budget_;
  messenger post_;
  output_relay output_;
  gatherer gatherer_;
  quiescence quiet_;
  flow_control flow_;
  std::atomic<bool> started_{false};
  std::atomic<bool> left_{false};

  std::mutex mutex_;
  std::condition_variable changed_;
  base::wakeup progress_wakeup_;
  std::optional<failure> failure_;
  std::uint64_t phase_ = 1;  // Each `settle` ends one, so that a late interrupt does no harm.
  std::uint64_t last_interrupted_phase_ = 0;
  std::atomic<bool> interrupted_{false};
  std::atomic<int> settling_{0};
  std::atomic<std::uint64_t> current_run_{0};
  std::set<std::string> unhandled_seen_;
  group_roster groups_;
  loss_listeners losses_;

  std::unique_ptr<actor_host> actors_;
  std::optional<pool> workers_;
  std::unique_ptr<failure_detector> detector_;  // Null on one rank.
  std::optional<finalize_hook> finalize_hook_;
};

}  // namespace troupe::cluster
