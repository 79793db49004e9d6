#include "actors/evolve/islands/island_engine.hpp"

#include <algorithm>

#include <troupe/actors.hpp>

#include "actors/evolve/engines/host_engine.hpp"

namespace troupe::engines {

namespace {

/// Steps grow while they are shorter than this, so that checkpoints and the wall time get their
/// turn.
constexpr std::chrono::milliseconds step_length{25};

/// The same for the numbers that a step lists.
constexpr std::size_t most_listed = std::size_t{1} << 17;

}  // namespace

island_engine::island_engine(caf::event_based_actor* self, const problem& spec, search_log& record,
                             std::unique_ptr<search::generations> search, island_setup setup,
                             const std::vector<int>& ranks,
                             const std::vector<device_options>& devices,
                             const std::function<void()>& ready)
    : self_{self},
      problem_{spec},
      log_{record},
      search_{std::move(search)},
      groups_(ranks.size()),
      ready_{ready},
      awaited_{ranks.size()},
      reports_(spec.options.islands) {
  setup.algorithm = search_->algorithm();
  setup.lists_points = log_.lists_points();
  setup.finished = search_->finished();
  for (std::size_t group = 0; group < ranks.size(); ++group) {
    setup.device = devices[group];
    setup.first = first_island(group);
    setup.states.clear();
    for (std::size_t island = setup.first; island < first_island(group + 1); ++island)
      setup.states.push_back(search_->islands()[island].save());
    spawn<islands_handle>(self, {ranks[group], islands_actor, caf::make_message(setup)},
                          [this, group](islands_handle made) {
                            groups_[group] = std::move(made);
                            if (--awaited_ == 0)
                              ready_();
                          });
  }
}

std::size_t island_engine::first_island(std::size_t group) const {
  return group * reports_.size() / groups_.size();
}

/// A guess from the last generation. Islands that run past the budget would only exchange messages.
std::uint64_t island_engine::generations_left() const {
  std::uint64_t batch = 1;
  for (const island_report& each : reports_)
    batch += each.generations.empty() ? 0 : each.generations.back().evaluations;
  return (problem_.options.evaluations - search_->evaluations()) / batch + 1;
}

void island_engine::send(island_order order, const std::function<void()>& then) {
  awaited_ = groups_.size();
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    order.next = groups_[(group + 1) % groups_.size()];
    self_->request(groups_[group], caf::infinite, order)
        .then([this, group, then](island_reports& answer) {
          std::ranges::move(answer.islands, &reports_[first_island(group)]);
          if (--awaited_ == 0)
            then();
        });
  }
}

void island_engine::step(const std::function<void()>& then) {
  stride_ = std::min(stride_, generations_left());
  send({.end = search_->finished() + stride_}, [this, then, began = clock::now()] {
    std::size_t listed = 0;
    for (const island_report& each : reports_)
      listed += each.generations.size() + each.numbers.size();
    const bool is_small = clock::now() - began < step_length && listed < most_listed;
    stride_ = std::clamp<std::uint64_t>(is_small ? 2 * stride_ : stride_ / 2, 1, 4096);
    then();
  });
}

void island_engine::gather(const std::function<void()>& then) {
  send({.end = search_->finished(), .saves = true}, [this, then] {
    for (std::size_t island = 0; island < reports_.size(); ++island)
      search_->islands()[island].load(std::exchange(reports_[island].state, {}));
    then();
  });
}

void island_engine::replay() {
  const std::size_t width = 2 + problem_.space.size();
  std::vector<std::size_t> taken(reports_.size());
  for (std::size_t generation = 0;
       generation < reports_.front().generations.size() && !search_->done(); ++generation) {
    std::uint64_t evaluations = 0;
    std::uint64_t failures = 0;
    for (std::size_t island = 0; island < reports_.size(); ++island) {
      const island_report& report = reports_[island];
      const island_report::generation& summary = report.generations[generation];
      for (std::uint64_t left = summary.listed; left > 0; --left) {
        const std::size_t at = taken[island]++;
        const std::span numbers = std::span{report.numbers}.subspan(at * width, width);
        const std::uint64_t id = search_->evaluations() + evaluations + report.rows[at];
        if (!log_.ended())
          log_.add({id, numbers.subspan(2), numbers.first(1), numbers[1]});
        search_->consider(id, numbers.subspan(2), numbers[0], numbers[1]);
      }
      evaluations += summary.evaluations;
      failures += summary.failures;
    }
    // Generations beyond the log's end are still counted, so that a checkpoint fits its islands.
    search_->count_generation(evaluations, failures);
    if (!log_.ended())
      settle_generation(*search_, search_->finished(), told_, log_);
  }
}

void island_engine::save(const checkpoint_writer& out) const {
  log_.save(out);
  out.save("optimizer", search_->save());
  open_generation{}.save(out);
}

}  // namespace troupe::engines
