#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <typeinfo>

#include <caf/actor_system.hpp>
#include <caf/blocking_actor.hpp>
#include <caf/event_based_actor.hpp>

#include <troupe/message.hpp>
#include <troupe/runtime.hpp>

/// Finding and creating actors on other ranks.
///
/// Each call has two forms. Given the runtime, it blocks and throws `error`; in `blocking` progress
/// mode, use that form inside `runtime::run`. Given an actor's `self`, it returns at once, calls
/// `then` as one of that actor's handlers, and turns an error into an exception of that actor.
/// No call is collective.
namespace troupe {

/// How often a supervisor restarts its actor. One more failure fails the run.
struct restart_limit {
  unsigned restarts = 3;
  std::chrono::duration<double> within{60};

  template <class Archive>
  void serialize(Archive& archive) {
    archive(restarts, within);
  }
};

/// What to spawn, and where.
struct spawn_order {
  int rank = 0;
  std::string kind;  ///< A name given to `register_actor`.
  caf::message arguments{};

  /// With a limit, the handle belongs to a supervisor. When the actor throws, or quits with an
  /// error other than a `caf::exit_reason`, the supervisor spawns it afresh behind the same handle.
  /// After an exception, only the message that caused it is lost; the rest of the mailbox moves
  /// over. With `runtime_options::survive`, it also starts afresh on another rank if its own dies.
  std::optional<restart_limit> supervise{};
};

inline constexpr std::chrono::seconds default_lookup_timeout{60};

namespace detail {

/// Returns null if the arguments do not fit.
using actor_maker = std::function<caf::strong_actor_ptr(caf::actor_config&, const caf::message&)>;
void register_actor(const std::string& kind, std::string interface, actor_maker make);

/// A request to some rank's service actor. Every answer is a handle.
struct service_call {
  int rank = 0;
  caf::message request;
  std::optional<std::chrono::duration<double>> timeout;
  std::string purpose;
  bool is_supervised = false;
};

service_call publishing(const runtime& host, const std::string& name, caf::strong_actor_ptr actor,
                        std::string interface);
service_call looking_up(const runtime& host, const std::string& name, std::string interface,
                        std::chrono::duration<double> timeout);
service_call spawning(const spawn_order& order, std::string interface);
caf::strong_actor_ptr await(runtime& host, const service_call& call);
void await(caf::scheduled_actor* self, const service_call& call,
           std::function<void(caf::strong_actor_ptr)> then);

template <class Handle>
std::string interface_of() {
  return wire::is_typed_actor<Handle> ? typeid(Handle).name() : "";
}

template <class Function, class... Args>
actor_maker maker_for(Function function, caf::detail::type_list<Args...>) {
  return [function](caf::actor_config& config, const caf::message& arguments) {
    if (!arguments.match_elements<Args...>())
      return caf::strong_actor_ptr{};
    Function copy = function;
    return [&]<std::size_t... At>(std::index_sequence<At...>) {
      return caf::actor_cast<caf::strong_actor_ptr>(config.host->system().spawn_functor(
          std::true_type{}, config, copy, arguments.get_as<Args>(At)...));
    }(std::index_sequence_for<Args...>{});
  };
}

}  // namespace detail

/// Lets other ranks spawn a function-based actor by name. Its parameters, after the optional
/// `self`, must be message types. Call it on every rank before the runtime starts.
template <class Function>
void register_actor(const std::string& kind, Function function) {
  using traits = caf::infer_handle_from_fun<Function>;
  using all = typename caf::detail::get_callable_trait<Function>::arg_types;
  using given = std::conditional_t<traits::mode == caf::spawn_mode::function_with_selfptr,
                                   caf::detail::tl_tail_t<all>, all>;
  detail::register_actor(kind, detail::interface_of<typename traits::type>(),
                         detail::maker_for(function, caf::detail::tl_map_t<given, std::decay>{}));
}

/// Gives an actor a name that all ranks can look up, until it exits. A name in use is an error.
template <wire::handle Handle>
void publish(runtime& host, const std::string& name, const Handle& actor) {
  detail::await(host, detail::publishing(host, name, caf::actor_cast<caf::strong_actor_ptr>(actor),
                                         detail::interface_of<Handle>()));
}

template <wire::handle Handle>
void publish(
    caf::scheduled_actor* self, const std::string& name, const Handle& actor,
    const std::function<void()>& then = [] {}) {
  detail::await(self,
                detail::publishing(runtime::of(self->system()), name,
                                   caf::actor_cast<caf::strong_actor_ptr>(actor),
                                   detail::interface_of<Handle>()),
                [then](const caf::strong_actor_ptr&) { then(); });
}

/// Waits until the name is published. `Handle` must be the type that it was published with.
template <class Handle = caf::actor>
Handle lookup(runtime& host, const std::string& name,
              std::chrono::duration<double> timeout = default_lookup_timeout) {
  return caf::actor_cast<Handle>(
      detail::await(host, detail::looking_up(host, name, detail::interface_of<Handle>(), timeout)));
}

template <class Handle = caf::actor, class Then>
void lookup(caf::scheduled_actor* self, const std::string& name, Then then,
            std::chrono::duration<double> timeout = default_lookup_timeout) {
  detail::await(
      self,
      detail::looking_up(runtime::of(self->system()), name, detail::interface_of<Handle>(),
                         timeout),
      [then](const caf::strong_actor_ptr& found) mutable { then(caf::actor_cast<Handle>(found)); });
}

/// Spawns a registered actor on any rank. `Handle` must be the actor's handle type.
template <class Handle = caf::actor>
Handle spawn(runtime& host, const spawn_order& order) {
  return caf::actor_cast<Handle>(
      detail::await(host, detail::spawning(order, detail::interface_of<Handle>())));
}

template <class Handle = caf::actor, class Then>
void spawn(caf::scheduled_actor* self, const spawn_order& order, Then then) {
  detail::await(
      self, detail::spawning(order, detail::interface_of<Handle>()),
      [then](const caf::strong_actor_ptr& made) mutable { then(caf::actor_cast<Handle>(made)); });
}

}  // namespace troupe
