#include <atomic>
#include <bit>

#include <fmt/format.h>

#include <troupe/group.hpp>

#include "base/core/messages.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/protocol/local_rank.hpp"
#include "cluster/services/service.hpp"

namespace troupe {

/// Members never message each other. A value goes to a slot at a service actor, and its receiver
/// requests it from there. So operations need no handlers in the member's behavior, and a member
/// that runs ahead disturbs nobody.
class group_member::state : public std::enable_shared_from_this<state> {
 public:
  /// One phase of an operation: a number that the members agree on, and what they think they do.
  struct phase {
    std::uint64_t number = 0;
    std::string what;
  };

  state(caf::scheduled_actor* self, std::string group, std::size_t position, std::size_t count)
      : index{position},
        size{count},
        self_{self},
        host_{runtime::of(self->system())},
        roster_{cluster::local_rank::of(host_).groups()},
        group_{{std::move(group), count}},
        token_{new_token(host_)} {
    check(index);
    if (size > 1)
      all_ranks_ = cluster::local_rank::of(host_).need_all_ranks(fmt::format("group '{}'", name()));
  }

  void enlist() {
    entry_ = roster_.enlist(group_.name, index, [me = weak_from_this(), owner = self_->address()] {
      const auto actor = caf::actor_cast<caf::strong_actor_ptr>(owner);
      return !me.expired() && actor && !cluster::has_exited(actor);
    });
  }

  void check(std::size_t member) const {
    if (member >= size)
      base::fail("group '{}' has {} members, so no member {}", name(), size, member);
  }

  phase begin(std::string_view operation) {
    group_.epoch = roster_.start_operation(*entry_);
    if (phases_ == 0)
      join();
    return {phases_++, fmt::format("{} among {}", operation, size)};
  }

  void send(const phase& step, std::size_t to, caf::message value) {
    // Until the generation is known, the member's own home service fills it in and passes the value
    // on.
    cluster::tell(self_, home(token_ == cluster::resolved ? to : index),
                  caf::make_message(cluster::deposit_atom::value, token_,
                                    cluster::value_slot{group_, step.number, index, to},
                                    caf::make_message(step.what, std::move(value))));
  }

  void receive(const phase& step, std::size_t from, continuation then) {
    const auto on_value = [self = shared_from_this(), step, from, then = std::move(then)](
                              caf::ok_atom, caf::message& received) {
      self->note([&](cluster::member_status& own) { own.waits.erase({step.number, from}); });
      if (const auto& what = received.get_as<std::string>(0); what != step.what)
        base::fail("in group '{}', member {} started {}, but member {} started {}", self->name(),
                   from, what, self->index, step.what);
      then(std::move(received.get_mutable_as<caf::message>(1)));
    };
    note([&](cluster::member_status& own) { own.waits[{step.number, from}] = step.what; });
    request(home(index),
            caf::make_message(cluster::collect_atom::value, token_,
                              cluster::value_slot{group_, step.number, from, index}),
            on_value);
  }

  /// Passes the root's value down a binomial tree.
  void spread(const phase& step, std::size_t root, caf::message value, continuation then) {
    const std::size_t offset = (index + size - root) % size;
    const auto pass_on = [self = shared_from_this(), step, root, offset,
                          then = std::move(then)](caf::message arrived) {
      for (std::size_t gap = std::bit_ceil(offset + 1); offset + gap < self->size; gap *= 2)
        self->send(step, (root + offset + gap) % self->size, arrived);
      self->later(std::move(arrived), then);
    };
    if (offset == 0)
      pass_on(std::move(value));
    else
      receive(step, (root + offset - std::bit_floor(offset)) % size, pass_on);
  }

  /// Combines ever larger blocks of neighbours. Member 0 gets the result, the others nothing.
  void fold(const phase& step, caf::message value, const combiner& combine, continuation then,
            std::size_t gap = 1) {
    if ((index & gap) != 0) {
      send(step, index - gap, std::move(value));
      then({});
    } else if (gap >= size) {
      then(std::move(value));
    } else if (index + gap >= size) {
      fold(step, std::move(value), combine, std::move(then), 2 * gap);
    } else {
      receive(step, index + gap,
              [self = shared_from_this(), step, left = std::move(value), combine,
               then = std::move(then), gap](caf::message right) mutable {
                self->fold(step, combine(std::move(left), std::move(right)), combine,
                           std::move(then), 2 * gap);
              });
    }
  }

  /// Calls `then` from a handler of its own, so that a chain of operations cannot recurse.
  void later(caf::message value, continuation then) {
    cluster::defer(self_, [value = std::move(value), then = std::move(then)]() mutable {
      then(std::move(value));
    });
  }

  void await_quiet(std::function<void()> then) {
    request(cluster::service_of(host_, host_.rank()), caf::make_message(cluster::quiet_atom::value),
            [then = std::move(then)] { then(); });
  }

  const std::size_t index;
  const std::size_t size;

 private:
  static cluster::member_token new_token(const runtime& host) {
    static std::atomic<std::uint64_t> made{0};
    return ++made * host.size() + host.rank();
  }

  [[nodiscard]] const std::string& name() const { return group_.name.text; }

  void note(const std::function<void(cluster::member_status&)>& change) {
    roster_.update(*entry_, change);
  }

  /// Asks how many members have had this number before. Operations need not wait for the answer.
  void join() {
    request(home(index),
            caf::make_message(cluster::join_atom::value, token_,
                              cluster::value_slot{group_, 0, index, index}),
            [self = shared_from_this()](std::uint64_t generation) {
              self->group_.generation = generation;
              self->token_ = cluster::resolved;
              self->note([&](cluster::member_status& own) {
                own.group.generation = generation;
                own.knows_generation = true;
              });
            });
  }

  [[nodiscard]] caf::strong_actor_ptr home(std::size_t member) const {
    return cluster::home_of_member(host_, member);
  }

  template <class Handler>
  void request(const caf::strong_actor_ptr& service, caf::message question, Handler on_answer) {
    cluster::ask(self_, service, std::move(question),
                 {std::move(on_answer), [](cluster::cancelled_atom) {},
                  [group = name()](const caf::error& problem) {
                    base::fail("group '{}': {}", group, describe(problem));
                  }});
  }

  caf::scheduled_actor* self_;
  runtime& host_;
  cluster::group_roster& roster_;
  std::shared_ptr<cluster::group_roster::entry> entry_;
  cluster::group_id group_;
  cluster::member_token token_;
  std::uint64_t phases_ = 0;
  std::shared_ptr<void> all_ranks_;
};

group_member::group_member(caf::scheduled_actor* self, std::string group, std::size_t index,
                           std::size_t size)
    : state_{std::make_shared<state>(self, std::move(group), index, size)} {
  state_->enlist();
}

std::size_t group_member::index() const {
  return state_->index;
}

std::size_t group_member::size() const {
  return state_->size;
}

void group_member::start_broadcast(std::size_t root, caf::message value, continuation then) {
  state_->check(root);
  state_->spread(state_->begin(fmt::format("a broadcast from {}", root)), root, std::move(value),
                 std::move(then));
}

void group_member::start_reduce(std::size_t root, caf::message value, const combiner& combine,
                                continuation then) {
  state_->check(root);
  const state::phase step = state_->begin(fmt::format("a reduction to {}", root));
  state_->fold(step, std::move(value), combine,
               [self = state_, step, root, then = std::move(then)](caf::message result) {
                 if (self->index == 0 && root != 0)
                   self->send(step, root, std::exchange(result, {}));
                 if (self->index == root && root != 0)
                   self->receive(step, 0, then);
                 else
                   self->later(std::move(result), then);
               });
}

// Values go up and down the tree in one phase: the two directions never share a slot.
void group_member::start_all_reduce(caf::message value, const combiner& combine,
                                    continuation then) {
  const state::phase step = state_->begin("an all-reduce");
  state_->fold(step, std::move(value), combine,
               [self = state_, step, then = std::move(then)](caf::message result) {
                 self->spread(step, 0, std::move(result), then);
               });
}

void group_member::start_all_to_all(std::vector<caf::message> values,
                                    std::function<void(std::vector<caf::message>)> then) {
  if (values.size() != size())
    base::fail("all_to_all needs {} values, one for each member, but got {}", size(),
               values.size());
  struct gathering {
    std::vector<caf::message> values;
    std::size_t missing;
    std::function<void(std::vector<caf::message>)> then;
  };
  const auto all =
      std::make_shared<gathering>(std::vector<caf::message>(size()), size(), std::move(then));
  const state::phase step = state_->begin("an all-to-all");
  for (std::size_t distance = 0; distance < size(); ++distance) {
    const std::size_t other = (index() + distance) % size();
    state_->send(step, other, std::move(values[other]));
    state_->receive(step, other, [all, other](caf::message value) {
      all->values[other] = std::move(value);
      if (--all->missing == 0)
        all->then(std::move(all->values));
    });
  }
}

void group_member::barrier(std::function<void()> then) {
  const state::phase step = state_->begin("a barrier");
  const auto release = [self = state_, step, then = std::move(then)] {
    self->spread(step, 0, {}, [then](const caf::message&) { then(); });
  };
  state_->fold(
      step, {}, [](const caf::message&, const caf::message&) { return caf::message{}; },
      [self = state_, release](const caf::message&) {
        if (self->index == 0)
          self->await_quiet(release);
        else
          release();
      });
}

}  // namespace troupe
