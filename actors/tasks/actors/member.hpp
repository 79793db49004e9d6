#pragma once

#include <caf/scoped_actor.hpp>
#include <caf/send.hpp>

#include "actors/tasks/actors/protocol.hpp"
#include "actors/tasks/stealing/engine.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::stealing {

/// What both sorts of scheduler actor hold: the engine and the thief, linked to the other actors.
class member {
 public:
  /// Gives the scheduler with a number, on any thread.
  using directory = std::function<peer_handle(int)>;

  /// `ranks` has the rank of each scheduler.
  member(runtime& host, const directory& peer, int self, const std::vector<int>& ranks)
      : tasks{std::make_shared<engine>(host, ranks, self, links_to(host, peer, self))},
        protocol{*tasks, self, nodes_of(host, ranks),
                 [peer](int to, steal_message message) {
                   caf::anon_send(peer(to), std::move(message));
                 }},
        losses_{cluster::local_rank::of(host).on_loss([own = peer(self), self, ranks](int rank) {
          if (const auto found = std::ranges::find(ranks, rank); found != ranks.end()) {
            caf::anon_send(own, steal_message{.is = steal_message::type::assign,
                                              .from = self,
                                              .dead = {static_cast<int>(found - ranks.begin())}});
          }
        })} {}

  [[nodiscard]] bool adopt(record task) const {
    tasks->submit(std::move(task), waiter::nobody);
    return true;
  }

  std::shared_ptr<engine> tasks;
  thief protocol;

 private:
  /// Blocks. A scheduler that is gone says no.
  template <class... Ts>
  static bool ask(runtime& host, const peer_handle& to, Ts... question) {
    bool answer = false;
    const caf::scoped_actor self{host.system()};
    self->request(to, caf::infinite, std::move(question)...)
        .receive([&](bool given) { answer = given; }, [](const caf::error&) {});
    return answer;
  }

  static engine::links links_to(runtime& host, const directory& peer, int self) {
    return {[own = peer(self)] { caf::anon_send(own, review_atom::value); },
            [peer](int origin, outcome ended) { caf::anon_send(peer(origin), std::move(ended)); },
            [&host, peer](int origin, claim wanted) { return ask(host, peer(origin), wanted); },
            [&host, peer](record task, bool wait) {
              if (!wait)
                caf::anon_send(peer(0), adopt_atom::value, std::move(task));
              else if (!ask(host, peer(0), adopt_atom::value, std::move(task)))
                throw error{"the first scheduler has stopped"};
            }};
  }

  static std::vector<int> nodes_of(const runtime& host, std::vector<int> ranks) {
    for (int& each : ranks)
      each = host.node_of_rank()[each];
    return ranks;
  }

  std::shared_ptr<void> losses_;
};

}  // namespace troupe::stealing
