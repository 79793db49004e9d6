#include "actors/evolve/search/surrogate/local_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "actors/evolve/search/surrogate/newton.hpp"

namespace troupe::search {
namespace {

/// Between standardized sites. Another word counts as much as two standard deviations.
double squared_distance(const site& a, const site& b, std::size_t coordinates) {
  double sum = 0;
  for (std::size_t k = 0; k < a.size(); ++k)
    sum += k < coordinates ? (a[k] - b[k]) * (a[k] - b[k]) : a[k] != b[k] ? 4 : 0;
  return sum;
}

}  // namespace

std::size_t local_model::capacity(std::size_t parameters) {
  const std::size_t coefficients = (parameters + 1) * (parameters + 2) / 2;
  return std::min<std::size_t>(40 + coefficients * 5 / 2, 256);
}

local_model::local_model(const site_layout& layout, const site_distribution& around,
                         std::span<const observation> seen, gaussian_process::kernel& chosen,
                         std::size_t tries, island_stream& random)
    : layout_{layout}, frame_{around} {
  const observation& best = *std::ranges::min_element(seen, {}, &observation::result);
  feasible_ = best.result < first_infeasible;
  // Sums of squares of the values must stay finite.
  const auto is_usable = [&](fitness result) {
    return result == best.result || (result < (feasible_ ? first_infeasible : failed) &&
                                     std::abs(magnitude(result)) < 1e150);
  };

  site centre = frame_.standardized(best.at);
  std::fill_n(centre.begin(), layout.coordinates(), 0);
  std::vector<site> standard;
  std::vector<std::pair<double, std::size_t>> nearest;
  for (const observation& each : seen) {
    standard.push_back(frame_.standardized(each.at));
    const double distance = squared_distance(standard.back(), centre, layout.coordinates());
    nearest.emplace_back(&each == &best ? -1 : distance, nearest.size());
  }
  std::ranges::sort(nearest);

  std::vector<double> values;
  std::vector<const observation*> used;
  const std::size_t most = capacity(layout.size());
  for (const auto& [distance, index] : nearest) {
    const observation& each = seen[index];
    if (!is_usable(each.result)) {
      if (unusable_.size() < most)
        unusable_.push_back(std::move(standard[index]));
    } else if (usable_.size() < most) {
      usable_.push_back(std::move(standard[index]));
      values.push_back(std::clamp(magnitude(each.result), -1e150, 1e150));
      used.push_back(&each);
    }
  }
  model_points points(usable_.size(), layout.size());
  for (std::size_t i = 0; i < usable_.size(); ++i)
    std::ranges::copy(usable_[i], points.row(static_cast<Eigen::Index>(i)).data());
  process_.emplace(std::move(points), layout.coordinates(), values, chosen, tries, random);

  std::ranges::stable_sort(used, {}, &observation::result);
  constexpr std::size_t contenders = 16;
  flat_ = used.size() >= most && indistinct(best.result, used[used.size() * 3 / 4]->result);
  used.resize(std::min(used.size(), contenders));
  leader_ =
      (*std::ranges::min_element(used, {}, [&](auto* each) { return (*this)(each->at); }))->at;
}

local_model::forecast local_model::operator()(const site& at) const {
  const site standard = frame_.standardized(layout_.rounded(at));
  const auto distance_to = [&](const std::vector<site>& sites) {
    double least = HUGE_VAL;
    for (const site& each : sites)
      least = std::min(least, squared_distance(standard, each, layout_.coordinates()));
    return least;
  };
  return {!unusable_.empty() && distance_to(unusable_) < distance_to(usable_),
          (*process_)(standard)};
}

fitness local_model::expected_result(const site& at) const {
  const forecast expected = (*this)(at);
  const double value = process_->as_value(expected.level);
  return expected.unusable ? failed : feasible_ ? fitness_of(value, 0) : fitness_of(0, value);
}

local_model::descent local_model::descend() const {
  const std::size_t n = layout_.coordinates();
  const site start = frame_.standardized(leader_);
  const Eigen::VectorXd origin =
      Eigen::Map<const Eigen::VectorXd>{start.data(), static_cast<Eigen::Index>(n)};
  const auto site_at = [&](const Eigen::VectorXd& standard) {
    site found = leader_;
    frame_.normal().locate({standard.data(), n}, std::span{found}.first(n));
    return layout_.rounded(found);
  };
  const newton method{[&](const Eigen::VectorXd& standard) {
                        site point = start;
                        std::ranges::copy(standard, point.begin());
                        return (*process_)(point);
                      },
                      origin, 0.5};
  const double trusted = process_->radius() / 2;
  const Eigen::VectorXd end = method.descend([&](Eigen::VectorXd& standard) {
    if (const double length = (standard - origin).norm(); length > trusted)
      standard = origin + (standard - origin) * (trusted / length);
    const site allowed = site_at(standard);
    frame_.normal().standardize(allowed.data(), {standard.data(), n});
    const forecast expected = (*this)(allowed);
    return expected.unusable ? HUGE_VAL : expected.level;
  });
  return {site_at(end), method.axes(), method.curvatures()};
}

}  // namespace troupe::search
