#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <caf/make_message.hpp>

#include <troupe/message.hpp>

namespace troupe {

/// One actor's place in a group of actors that take part in collective operations.
///
/// A group is a name and a size. Its members are numbered from 0, may live on any ranks, several to
/// a rank, and need no handles to each other. All must start the same operations in the same order.
/// No operation blocks: `then` runs later as one of the member's handlers, and the actor handles
/// other messages meanwhile. Values must be message types. Copies of a member are the same member.
///
/// A name can be used again: the second members to take each number form a second group. So replace
/// all members or none. An operation that waits for a member that has exited, or that does not
/// exist when `run` or `quiesce` ends, fails the run.
class group_member {
 public:
  /// Messages take the shortest path when member `index` lives on rank `index % ranks`.
  group_member(caf::scheduled_actor* self, std::string group, std::size_t index, std::size_t size);

  [[nodiscard]] std::size_t index() const;
  [[nodiscard]] std::size_t size() const;

  /// Calls `then(T)` on every member with the root's value.
  template <class T, class Then>
  void broadcast(std::size_t root, T value, Then then) {
    start_broadcast(root, caf::make_message(std::move(value)), unwrapping<T>(std::move(then)));
  }

  /// Calls `then(std::optional<T>)` on every member; only the root's holds the result. Values are
  /// combined in a fixed tree that keeps the order of the members. So `combine` need not commute,
  /// and floating-point results depend on the group's size alone, not on ranks or timing.
  template <class T, class Combine, class Then>
  void reduce(std::size_t root, T value, Combine combine, Then then) {
    start_reduce(root, caf::make_message(std::move(value)), combining<T>(std::move(combine)),
                 [then = std::move(then)](caf::message result) mutable {
                   then(result.empty() ? std::nullopt : std::optional<T>{unwrap<T>(result)});
                 });
  }

  /// Like `reduce`, but calls `then(T)` with the result on every member.
  template <class T, class Combine, class Then>
  void all_reduce(T value, Combine combine, Then then) {
    start_all_reduce(caf::make_message(std::move(value)), combining<T>(std::move(combine)),
                     unwrapping<T>(std::move(then)));
  }

  /// Sends `values[i]` to member i, and calls `then(std::vector<T>)` with what each sent here.
  template <class T, class Then>
  void all_to_all(std::vector<T> values, Then then) {
    std::vector<caf::message> outgoing;
    outgoing.reserve(values.size());
    for (auto&& each : values)
      outgoing.push_back(caf::make_message(T(std::move(each))));
    start_all_to_all(std::move(outgoing),
                     [then = std::move(then)](std::vector<caf::message> incoming) mutable {
                       std::vector<T> received;
                       received.reserve(incoming.size());
                       for (caf::message& each : incoming)
                         received.push_back(unwrap<T>(each));
                       then(std::move(received));
                     });
  }

  /// Calls `then()` once all members have entered and the runtime is quiescent: every message has
  /// been handled, with all that it caused. This includes actors outside the group.
  void barrier(std::function<void()> then);

 private:
  class state;
  using continuation = std::function<void(caf::message)>;
  using combiner = std::function<caf::message(caf::message, caf::message)>;

  template <class T>
  static T unwrap(caf::message& wrapped) {
    if (!wrapped.match_elements<T>())
      throw error{"the members of a group passed different types to one operation"};
    return std::move(wrapped.get_mutable_as<T>(0));
  }

  template <class T, class Then>
  static continuation unwrapping(Then then) {
    return [then = std::move(then)](caf::message result) mutable { then(unwrap<T>(result)); };
  }

  template <class T, class Combine>
  static combiner combining(Combine combine) {
    return [combine = std::move(combine)](caf::message left, caf::message right) mutable {
      return caf::make_message(static_cast<T>(combine(unwrap<T>(left), unwrap<T>(right))));
    };
  }

  void start_broadcast(std::size_t root, caf::message value, continuation then);
  void start_reduce(std::size_t root, caf::message value, const combiner& combine,
                    continuation then);
  void start_all_reduce(caf::message value, const combiner& combine, continuation then);
  void start_all_to_all(std::vector<caf::message> values,
                        std::function<void(std::vector<caf::message>)> then);

  std::shared_ptr<state> state_;
};

}  // namespace troupe
