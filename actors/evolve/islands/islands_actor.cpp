// Runs one rank's islands of a search on its pool, and passes their migrants on around the ring.
//
// Each island goes on as soon as its own immigrant is there. While one waits for a message from
// another rank, the others have work.

#include <deque>

#include <caf/typed_event_based_actor.hpp>

#include <troupe/actors.hpp>

#include "actors/evolve/islands/island_runner.hpp"
#include "cluster/caf/actor_access.hpp"

namespace troupe::engines {

namespace {

/// Its search waits for each answer before it sends the next order. Migrants may come at any time.
class island_group : public std::enable_shared_from_this<island_group> {
 public:
  island_group(islands_handle::pointer self, island_setup setup)
      : self_{self},
        host_{runtime::of(self->system())},
        setup_{std::move(setup)},
        members_(setup_.states.size()) {}

  caf::typed_response_promise<island_reports> take(island_order order) {
    order_ = std::move(order);
    answer_ = self_->make_response_promise<island_reports>();
    unfinished_ = members_.size();
    if (shared_)
      start();
    else
      work_aside([this] { set_up(); }, [this] { start(); });
    return answer_;
  }

  void arrive(std::size_t at, search::migrant immigrant) {
    members_[at].arrived.push_back(std::move(immigrant));
    try_to_resume(at);
  }

 private:
  struct member {
    std::deque<search::migrant> arrived;
    bool awaits_immigrant = false;
    // While a task of the member runs, the rest is that task's.
    std::optional<island_runner> runner;
    std::optional<search::migrant> emigrant;
    island_report report;
  };

  /// Runs `work` on the pool and `then` as a handler, unless `work` has failed the run.
  void work_aside(std::function<void()> work, std::function<void()> then) {
    const auto has_worked = std::make_shared<bool>(false);
    auto done = cluster::defer_until_released(self_, [has_worked, then = std::move(then)] {
      if (*has_worked)
        then();
    });
    auto task = [own = shared_from_this(), has_worked, work = std::move(work),
                 done = std::move(done)]() mutable {
      try {
        work();
        *has_worked = true;
      } catch (...) {
        own->host_.fail(failure::current());
      }
      own.reset();
      done.reset();
    };
    if (setup_.device.choice == device_choice::cuda)
      gpu_.post(std::move(task));
    else
      host_.workers().post(std::move(task));
  }

  void set_up() {
    shared_.emplace(host_.workers(), setup_);
    for (std::size_t at = 0; at < members_.size(); ++at) {
      members_[at].runner.emplace(*shared_, setup_.first + at, setup_.finished);
      members_[at].runner->island().load(std::exchange(setup_.states[at], {}));
    }
  }

  /// The last island goes first, because its emigrant has the longest way.
  void start() {
    for (std::size_t at = members_.size(); at-- > 0;)
      run(at, {});
  }

  void try_to_resume(std::size_t at) {
    member& each = members_[at];
    if (each.arrived.empty() || !std::exchange(each.awaits_immigrant, false))
      return;
    run(at, std::move(each.arrived.front()));
    each.arrived.pop_front();
  }

  void run(std::size_t at, search::migrant immigrant) {
    work_aside(
        [this, &each = members_[at], immigrant = std::move(immigrant)] {
          each.runner->island().welcome(immigrant);
          each.emigrant = each.runner->run_until(order_.end);
          if (each.emigrant)
            return;
          each.report = each.runner->take_report();
          if (order_.saves)
            each.report.state = each.runner->island().save();
        },
        [this, at] {
          if (members_[at].emigrant)
            migrate(at);
          else if (--unfinished_ == 0)
            answer();
        });
  }

  void migrate(std::size_t from) {
    member& each = members_[from];
    if (from + 1 < members_.size())
      arrive(from + 1, std::move(*each.emigrant));
    else
      self_->send(order_.next, std::move(*each.emigrant));
    each.awaits_immigrant = true;
    try_to_resume(from);
  }

  void answer() {
    island_reports reports;
    for (member& each : members_)
      reports.islands.push_back(std::move(each.report));
    order_ = {};  // A ring of handles would keep all the actors alive.
    std::exchange(answer_, {}).deliver(std::move(reports));
  }

  islands_handle::pointer self_;
  runtime& host_;
  strand gpu_{host_.workers()};
  island_setup setup_;
  std::optional<island_context> shared_;
  std::vector<member> members_;
  island_order order_;
  caf::typed_response_promise<island_reports> answer_;
  std::size_t unfinished_ = 0;
};

islands_handle::behavior_type run_islands(islands_handle::pointer self, const island_setup& setup) {
  const auto group = std::make_shared<island_group>(self, setup);
  return {[group](island_order& order) { return group->take(std::move(order)); },
          [group](search::migrant& immigrant) { group->arrive(0, std::move(immigrant)); }};
}

}  // namespace

void register_islands_actor() {
  register_actor(islands_actor, run_islands);
}

}  // namespace troupe::engines
