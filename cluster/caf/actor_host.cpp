#include "cluster/caf/actor_host.hpp"

#include <caf/blocking_actor.hpp>
#include <caf/scoped_execution_unit.hpp>
#include <caf/send.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace troupe::cluster {

using namespace std::chrono_literals;

namespace {

/// Takes CAF's slot for a network layer, to give the system its identity before any actor exists.
class identity final : public caf::actor_system::module {
 public:
  identity(caf::actor_system& system, actor_host& parent, int rank)
      : host{parent}, system_{system}, rank_{rank} {}

  // CAF has no setter for this; only its own network layers are friends.
  void init(caf::actor_system_config&) override {
    const_cast<caf::node_id&>(system_.node()) = node_id_of(rank_);
  }
  void start() override {}
  void stop() override {}
  [[nodiscard]] id_t id() const override { return network_manager; }
  void* subtype_ptr() override { return this; }

  actor_host& host;

 private:
  caf::actor_system& system_;
  int rank_;
};

/// Like CAF's scoped actor, but a failure on any rank ends its waits.
class body_actor final : public caf::blocking_actor {
 public:
  body_actor(caf::actor_config& config, const std::atomic<bool>* interrupted)
      : blocking_actor{config}, interrupted_{*interrupted} {}

  [[nodiscard]] const char* name() const override { return "main"; }

  void launch(caf::execution_unit*, bool, bool) override { initialize(); }

  void await_data() override { await_data(timeout_type::max()); }

  bool await_data(timeout_type deadline) override {
    for (;;) {
      if (interrupted_)
        throw error{"the run was interrupted by a failure elsewhere"};
      const timeout_type next_check = timeout_type::clock::now() + 50ms;
      if (blocking_actor::await_data(std::min(deadline, next_check)))
        return true;
      if (deadline <= next_check)
        return false;
    }
  }

 private:
  const std::atomic<bool>& interrupted_;
};

}  // namespace

actor_host::actor_host(runtime& owner, scheduler::setup scheduling, messenger& post,
                       flow_control& flow, bridge::hooks callbacks)
    : owner_{owner} {
  config_.module_factories.emplace_back([&](caf::actor_system& system) {
    return scheduler_ = new scheduler{system, std::move(scheduling)};
  });
  config_.module_factories.emplace_back(
      [&](caf::actor_system& system) { return new identity{system, *this, post.rank()}; });
  system_ = std::make_unique<caf::actor_system>(config_);
  if (const std::exception_ptr thrown = scheduler_->start_failure()) {
    std::ignore = system_.release();
    std::rethrow_exception(thrown);
  }
  config_.module_factories.clear();
  system_->await_actors_before_shutdown(false);
  bridge_.emplace(*system_, *scheduler_, post, flow, std::move(callbacks));
  scheduler_->start_threads();
}

actor_host& actor_host::of(caf::actor_system& system) {
  if (dynamic_cast<scheduler*>(&system.scheduler()) == nullptr)
    throw error{"this actor system does not belong to a troupe::runtime"};
  return reinterpret_cast<identity&>(system.network_manager()).host;
}

void actor_host::call_with_actor(const std::function<void(caf::blocking_actor*)>& body,
                                 const std::atomic<bool>& interrupted) {
  caf::scoped_execution_unit context{&*system_};
  caf::actor_config config{&context};
  const caf::actor handle =
      system_->spawn_impl<body_actor, caf::no_spawn_options>(config, &interrupted);
  auto* self = caf::actor_cast<body_actor*>(handle);
  try {
    body(self);
  } catch (...) {
    self->cleanup(caf::exit_reason::unhandled_exception, &context);
    throw;
  }
  self->mailbox().fetch_more();
  self->mailbox().flush_cache();
  // CAF's iterators cast the end of a queue to an element, so each is taken out and put back.
  const auto report_left = [&](auto& queue) {
    for (auto count = queue.total_task_size(); count > 0; --count) {
      caf::mailbox_element_ptr left = queue.take_front();
      const caf::type_erased_tuple& content = left->content();
      if (!left->mid.is_response() && !interrupted && !content.match_elements<caf::down_msg>() &&
          !content.match_elements<caf::exit_msg>())
        scheduler_->report_unhandled(*self, "ended without receiving the message", content);
      queue.push_back(left.release());
    }
  };
  std::apply([&](auto&... queues) { (report_left(queues), ...); },
             self->mailbox().queue().queues());
  self->cleanup(caf::exit_reason::normal, &context);
}

std::optional<std::string> actor_host::stop_actors(const pool& tasks,
                                                   std::chrono::duration<double> deadline) {
  const auto start = std::chrono::steady_clock::now();
  const auto time_left = [&]() -> std::chrono::duration<double> {
    return deadline - (std::chrono::steady_clock::now() - start);
  };
  const auto wait_until = [&](auto done, std::chrono::duration<double> longest) {
    const auto limit = std::max(time_left() - longest, decltype(longest){});
    while (!done() && time_left() > limit)
      std::this_thread::sleep_for(50us);
    return done();
  };
  const auto is_idle = [this] { return have_nothing_to_do(*scheduler_); };

  bridge_->flow().close();
  bridge_->forget_recent();
  bridge_->forget_requests();
  std::vector<caf::strong_actor_ptr> survivors = bridge_->exports().close();
  for (const auto& [name, actor] : system_->registry().named_actors()) {
    survivors.push_back(actor);
    system_->registry().erase(name);
  }
  for (const caf::strong_actor_ptr& actor : survivors)
    caf::anon_send_exit(caf::actor_cast<caf::actor>(actor), caf::exit_reason::kill);
  survivors.clear();
  scheduler_->clock().cancel_all();
  // Local actors go first, so that none mistakes the end of its proxies for a failure.
  wait_until(is_idle, 1s);
  bridge_->proxies().close();
  wait_until(is_idle, 1s);

  const auto only_utilities = [this] {
    return system_->detached_actors() <= scheduler_->num_utility_actors();
  };
  const bool detached_ended = wait_until(only_utilities, deadline);
  if (!scheduler_->halt(std::max<std::chrono::duration<double>>(time_left(), 1s)))
    return fmt::format("{} did not return from a handler",
                       fmt::join(scheduler_->running_actors(), " and "));
  if (!detached_ended)
    return "a detached actor did not exit";
  if (!wait_until([&] { return have_nothing_to_do(tasks); }, deadline))
    return "a pool task did not end";
  return std::nullopt;
}

}  // namespace troupe::cluster
