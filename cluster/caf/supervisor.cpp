#include "cluster/caf/supervisor.hpp"

#include <deque>

#include <fmt/format.h>

#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/actor_host.hpp"
#include "cluster/caf/reply_guard.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::cluster {

namespace {

/// Catches a new actor on its way to the scheduler, so that it can be prepared before it runs.
struct holding_unit final : caf::execution_unit {
  using execution_unit::execution_unit;
  void exec_later(caf::resumable* job) override { held = job; }
  caf::resumable* held = nullptr;
};

/// Not an actor with a mailbox: it passes each message straight into its current worker's.
class supervisor final : public caf::monitorable_actor {
 public:
  using maker = std::function<caf::strong_actor_ptr(caf::actor_config&)>;

  supervisor(caf::actor_config& config, runtime& host, std::string kind, restart_limit limit,
             maker make)
      : monitorable_actor{config},
        host_{host},
        kind_{std::move(kind)},
        limit_{limit},
        make_{std::move(make)} {}

  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* context) override {
    const std::lock_guard lock{mutex_};
    if (worker_)
      worker_->enqueue(std::move(element), context);
    else
      refuse(element->sender, element->mid, caf::sec::request_receiver_down);
  }

  /// Spawns a worker, which inherits the mailbox of `failed`. Returns false if that is impossible.
  bool start_worker(caf::scheduled_actor* failed) {
    holding_unit holder{&home_system()};
    caf::actor_config config{&holder};
    const std::lock_guard lock{mutex_};
    worker_ = make_(config);
    if (!worker_)
      return false;
    auto* worker = caf::actor_cast<caf::scheduled_actor*>(worker_);
    worker->context(home_system().dummy_execution_unit());
    const caf::strong_actor_ptr self{ctrl()};
    worker->set_exception_handler(
        [this, self](caf::scheduled_actor* thrower, std::exception_ptr& thrown) {
          const failure cause = actor_failure(*thrower, thrown);
          const caf::error reason = make_error(caf::sec::runtime_error, cause.message);
          on_failure(thrower, reason, true);
          return reason;
        });
    worker->attach_functor([this, self, worker](const caf::error& reason) {
      if (reason && reason.category() != caf::atom("exit"))
        on_failure(worker, reason, false);
      else
        finish(worker, reason);
    });
    if (failed != nullptr)
      inherit_mailbox(*failed);
    home_system().scheduler().enqueue(holder.held);
    return true;
  }

 private:
  using clock = std::chrono::steady_clock;

  [[nodiscard]] bool is_current(const caf::scheduled_actor* worker) const {
    return worker_ && worker_->get() == worker;
  }

  void inherit_mailbox(caf::scheduled_actor& failed) {
    failed.mailbox().fetch_more();
    const auto move_over = [&](auto& queue) {
      while (caf::mailbox_element_ptr element = queue.take_front()) {
        // Answers, reminders and monitors belonged to the old worker's state.
        const bool is_stale = element->mid.is_response() || element->sender == &failed ||
                              element->content().match_elements<caf::down_msg>();
        if (!is_stale)
          worker_->enqueue(std::move(element), nullptr);
      }
    };
    move_over(failed.get_urgent_queue());
    move_over(failed.get_normal_queue());
  }

  void on_failure(caf::scheduled_actor* worker, const caf::error& reason, bool has_mailbox) {
    std::unique_lock lock{mutex_};
    if (!is_current(worker))
      return;
    const auto now = clock::now();
    while (!restarts_.empty() && now - restarts_.front() > limit_.within)
      restarts_.pop_front();
    if (restarts_.size() < limit_.restarts) {
      restarts_.push_back(now);
      local_rank::of(host_).warn(fmt::format("restarting '{}' after: {}", kind_, describe(reason)));
      start_worker(has_mailbox ? worker : nullptr);
      return;
    }
    lock.unlock();
    const std::string text = fmt::format("'{}' on rank {} failed again after {} restarts: {}",
                                         kind_, host_.rank(), limit_.restarts, describe(reason));
    host_.fail({exit_status::failed, text});
    finish(worker, make_error(caf::sec::runtime_error, text));
  }

  void finish(const caf::scheduled_actor* worker, caf::error reason) {
    std::unique_lock lock{mutex_};
    if (!is_current(worker))
      return;
    const caf::strong_actor_ptr last = std::move(worker_);
    lock.unlock();
    cleanup(std::move(reason), nullptr);
  }

  runtime& host_;
  std::string kind_;
  restart_limit limit_;
  maker make_;
  std::recursive_mutex mutex_;
  caf::strong_actor_ptr worker_;
  std::deque<clock::time_point> restarts_;
};

}  // namespace

caf::strong_actor_ptr supervise(runtime& host, const std::string& kind, const restart_limit& limit,
                                std::function<caf::strong_actor_ptr(caf::actor_config&)> make) {
  caf::actor_system& system = host.system();
  caf::actor_config config;
  auto handle = caf::make_actor<supervisor, caf::strong_actor_ptr>(
      system.next_actor_id(), system.node(), &system, config, host, kind, limit, std::move(make));
  if (!static_cast<supervisor*>(handle->get())->start_worker(nullptr))
    return nullptr;
  // The two keep each other alive. As an exported actor, the pair is stopped with the runtime.
  actor_host::of(system).remote().exports().pin(handle);
  return handle;
}

}  // namespace troupe::cluster
