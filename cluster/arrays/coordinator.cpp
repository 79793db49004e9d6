#include "cluster/arrays/coordinator.hpp"

#include <fmt/format.h>

#include "base/trace/trace.hpp"
#include "cluster/arrays/reduction_tree.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::arrays {

namespace {

/// Balancing takes two trips through the tree of the ranks. The first brings up their loads. The
/// second takes down the plan, and brings up what has moved.
class coordinator final : public coordinator_handle::base {
 public:
  coordinator(caf::actor_config& config, std::shared_ptr<array> whole)
      : coordinator_handle::base{config},
        whole_{std::move(whole)},
        rank_{whole_->host.rank()},
        tree_{rank_, whole_->host.size()},
        reductions_{whole_->where, rank_} {}

  [[nodiscard]] const char* name() const override { return whole_->where.name.c_str(); }

  behavior_type make_behavior() override {
    return {
        [this](spread_atom, const parcel& message) { spread(spread_atom::value, message); },
        [this](partial_result& part) { reduce(std::move(part)); },
        [this](measure_atom, bool running) {
          if (stage_ != stage::idle)
            return;
          begin_trip(stage::measuring, whole_->stores.size());
          spread(measure_atom::value, running);
        },
        [this](const lane_loads& loads) {
          load_sums own;
          for (const element_load& each : loads.elements)
            own.by_rank[rank_] += loads_.emplace_back(each).seconds;
          add(own);
        },
        [this](const load_sums& theirs) { add(theirs); },
        [this](const transfer_plan& plan) { carry_out(plan); },
        [this](break_atom) { mark_broken(); },
    };
  }

  void on_exit() override { reductions_.clear(); }

 private:
  enum class stage { idle, measuring, moving };

  void spread(const auto&... content) {
    for (const int child : tree_.children)
      send(whole_->coordinator(child), content...);
    for (std::size_t which = 0; which < whole_->stores.size(); ++which)
      send(whole_->lane(which, rank_), content...);
  }

  void reduce(partial_result part) {
    try {
      reductions_.add(
          std::move(part),
          [this](int rank, partial_result next) {
            send(whole_->coordinator(rank), std::move(next));
          },
          [this](const partial_result& all) { whole_->deliver(all.to.value(), all.value.value); });
    } catch (...) {
      failure cause = failure::current();
      cause.message = fmt::format("rank {}, array '{}': {}", rank_, name(), cause.message);
      whole_->host.fail(cause);
      mark_broken();
    }
  }

  void mark_broken() {
    if (whole_->broken.exchange(true))
      return;
    for (const int neighbour : tree_.neighbours())
      send(whole_->coordinator(neighbour), break_atom::value);
  }

  void begin_trip(stage next, std::size_t own_parts) {
    stage_ = next;
    awaited_ = tree_.children.size() + own_parts;
  }

  void add(const load_sums& part) {
    for (const auto& [rank, seconds] : part.by_rank)
      sums_.by_rank[rank] += seconds;
    sums_.moves += part.moves;
    if (--awaited_ > 0)
      return;
    const load_sums all = std::exchange(sums_, {});
    const bool is_last_trip = stage_ == stage::moving;
    if (is_last_trip)
      stage_ = stage::idle;
    if (!tree_.is_root)
      return send(whole_->coordinator(tree_.parent), all);
    if (!is_last_trip)
      rank_loads_.assign(whole_->host.size(), 0);
    const double before = imbalance(rank_loads_);
    for (const auto& [rank, seconds] : all.by_rank)
      rank_loads_[rank] += seconds;
    if (is_last_trip)
      record({before, imbalance(rank_loads_), all.moves});
    else
      send(this, plan_transfers(rank_loads_));
  }

  void carry_out(const transfer_plan& plan) {
    begin_trip(stage::moving, 1);
    for (const int child : tree_.children)
      send(whole_->coordinator(child), plan);
    load_sums changes;
    for (const auto& [element, to] :
         choose_moves(whole_->where, rank_, std::exchange(loads_, {}), plan)) {
      send(whole_->lane(whole_->lane_number(element.number), rank_), evict_atom::value,
           element.number, to);
      changes.by_rank[rank_] -= element.seconds;
      changes.by_rank[to] += element.seconds;
      ++changes.moves;
    }
    add(changes);
  }

  void record(const balance_report& report) {
    ++balancings_;
    for (const auto& [curve, load] :
         {std::pair{"load before", report.before}, std::pair{"load after", report.after}})
      base::trace::note_point(&whole_->host, name(), "balancing", balancings_, curve, load);
    const std::lock_guard lock{whole_->report_mutex};
    whole_->last_balancing = report;
  }

  std::shared_ptr<array> whole_;
  int rank_;
  cluster::rank_tree tree_;
  reduction_tree reductions_;

  stage stage_ = stage::idle;
  std::size_t awaited_ = 0;
  std::vector<element_load> loads_;
  load_sums sums_;
  std::vector<double> rank_loads_;  // This and the next are for rank 0.
  int balancings_ = 0;
};

}  // namespace

caf::actor spawn_coordinator(std::shared_ptr<array> whole) {
  caf::actor_system& system = whole->host.system();
  return caf::actor_cast<caf::actor>(system.spawn<coordinator>(std::move(whole)));
}

}  // namespace troupe::arrays
