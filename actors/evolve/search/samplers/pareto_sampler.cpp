// NSGA-II (Deb et al., 2002), with simulated binary crossover and polynomial mutation.

#include <cmath>
#include <iterator>
#include <utility>

#include "actors/evolve/search/samplers/dominance.hpp"
#include "actors/evolve/search/samplers/pointwise_sampler.hpp"
#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {
namespace {

struct solution {
  std::vector<double> genes;
  std::vector<double> values;  // Less is better.
  double violation = 0;        // Infinite after a failure.
  double crowding = 0;         // More is lonelier.

  [[nodiscard]] bool beats(const solution& other) const {
    if (violation > 0 || other.violation > 0)
      return violation < other.violation;
    return dominates(values, other.values);
  }
};

/// Orders a front with its loneliest members first.
void order_by_crowding(std::vector<solution>& front) {
  for (solution& each : front)
    each.crowding = 0;
  for (std::size_t k = 0; k < front.front().values.size() && front.front().violation == 0; ++k) {
    std::ranges::stable_sort(front, {}, [k](const solution& each) { return each.values[k]; });
    const double range = front.back().values[k] - front.front().values[k];
    front.front().crowding = front.back().crowding = HUGE_VAL;
    for (std::size_t i = 1; i + 1 < front.size() && range > 0 && std::isfinite(range); ++i)
      front[i].crowding += (front[i + 1].values[k] - front[i - 1].values[k]) / range;
  }
  std::ranges::stable_sort(front, std::greater{}, &solution::crowding);
}

/// The best `count`, by their front and then by crowding.
std::vector<solution> select_solutions(std::vector<solution> rest, std::size_t count) {
  std::vector<solution> chosen;
  while (chosen.size() < count && !rest.empty()) {
    std::vector<bool> beaten(rest.size());
    for (std::size_t i = 0; i < rest.size(); ++i)
      beaten[i] = std::ranges::any_of(rest, [&](const solution& a) { return a.beats(rest[i]); });
    std::vector<solution> front;
    std::vector<solution> behind;
    for (std::size_t i = 0; i < rest.size(); ++i)
      (beaten[i] ? behind : front).push_back(std::move(rest[i]));
    order_by_crowding(front);
    front.resize(std::min(front.size(), count - chosen.size()));
    std::ranges::move(front, std::back_inserter(chosen));
    rest = std::move(behind);
  }
  return chosen;
}

class nsga2 final : public pointwise_sampler {
 public:
  nsga2(const search_space& space, const optimizer_options& given, std::size_t objectives,
        bool streaming)
      : pointwise_sampler{space, given, true},
        objectives_{objectives},
        size_{given.population != 0 ? given.population : usual_size(given.evaluations)},
        streaming_{streaming} {}

  [[nodiscard]] std::string_view algorithm() const override { return "nsga2"; }

  void learn(std::span<const double> points, std::span<const double> values,
             std::span<const double> violations) override {
    const std::size_t width = genes_.size();
    for (std::size_t i = 0; i < violations.size(); ++i) {
      solution& added = newcomers_.emplace_back(std::vector<double>(width));
      genes_.encode(points.subspan(i * width, width), added.genes.data());
      for (const double value : values.subspan(i * objectives_, objectives_))
        added.values.push_back(options_.maximize ? -value : value);
      added.violation = std::isunordered(added.values[0], violations[i]) ? HUGE_VAL : violations[i];
    }
    // Selection takes quadratic time, so a stream with a large population gathers a few first.
    if (streaming_ && newcomers_.size() < size_ / 16)
      return;
    std::ranges::move(parents_, std::back_inserter(newcomers_));
    parents_ = select_solutions(std::exchange(newcomers_, {}), size_);
  }

 private:
  static constexpr double crossover_index = 15;
  static constexpr double mutation_index = 20;

  static std::size_t usual_size(std::uint64_t budget) {
    const auto size = static_cast<std::size_t>(std::sqrt(static_cast<double>(budget)));
    return std::clamp<std::size_t>(size, least_batch, 100);
  }

  [[nodiscard]] std::size_t batch_size() const override { return streaming_ ? 1 : size_; }

  const std::vector<double>& pick_parent(island_stream& random) const {
    const std::size_t one = random.below(parents_.size());
    return parents_[std::min(one, random.below(parents_.size()))].genes;
  }

  void breed(double* child, island_stream& random) override {
    if (parents_.size() < size_ || std::isinf(parents_.front().violation))
      return genes_.spread(child, 1, random);
    const std::vector<double>& mother = pick_parent(random);
    const std::vector<double>& father = pick_parent(random);
    for (std::size_t j = 0; j < genes_.size(); ++j) {
      const bool is_choice = genes_.type(j) == parameter_type::choice;
      child[j] = mother[j];
      if (random.chance(0.5))
        child[j] = is_choice ? father[j] : genes_.clamp(j, blend(mother[j], father[j], random));
      if (!random.chance(1 / static_cast<double>(std::max<std::size_t>(genes_.size(), 2))))
        continue;
      child[j] = genes_.whole(j) ? genes_.mutate(j, child[j], random)
                                 : genes_.clamp(j, child[j] + genes_.width(j) * nudge(random));
    }
  }

  static double blend(double a, double b, island_stream& random) {
    const double u = random.uniform();
    const double spread = std::pow(u <= 0.5 ? 2 * u : 1 / (2 - 2 * u), 1 / (crossover_index + 1));
    return (a + b) / 2 + (random.chance(0.5) ? spread : -spread) * (a - b) / 2;
  }

  /// From -1 to 1, and mostly near 0.
  static double nudge(island_stream& random) {
    const double size = 1 - std::pow(random.uniform(), 1 / (mutation_index + 1));
    return random.chance(0.5) ? size : -size;
  }

  const std::size_t objectives_;
  const std::size_t size_;
  const bool streaming_;
  std::vector<solution> parents_;  // Best first.
  std::vector<solution> newcomers_;
};

}  // namespace

std::unique_ptr<sampler> pareto_sampler(const search_space& space, const optimizer_options& options,
                                        std::size_t objectives, bool streaming) {
  return std::make_unique<nsga2>(space, options, objectives, streaming);
}

}  // namespace troupe::search
