#pragma once

#include <compare>
#include <optional>
#include <span>
#include <vector>

#include "actors/evolve/search/strategies/fitness.hpp"
#include "actors/evolve/search/surrogate/gaussian_process.hpp"
#include "actors/evolve/search/surrogate/site_distribution.hpp"

namespace troupe::search {

struct observation {
  site at;
  fitness result = failed;

  void serialize(auto& archive) { archive(at, result); }
};

/// What the observations nearest to a distribution say about the objective.
///
/// It models the values of the feasible ones, or while there are none, the violations. A site is
/// taken for infeasible or failing if its nearest observation is.
class local_model {
 public:
  /// Less is better.
  struct forecast {
    bool unusable = false;
    double level = 0;

    auto operator<=>(const forecast&) const = default;
  };

  /// The most observations that a model of so many parameters uses.
  static std::size_t capacity(std::size_t parameters);

  /// Some observation must not have failed. The last three arguments are `gaussian_process`'s.
  local_model(const site_layout& layout, const site_distribution& around,
              std::span<const observation> seen, gaussian_process::kernel& chosen,
              std::size_t tries, island_stream& random);

  /// For the nearest point of the space.
  [[nodiscard]] forecast operator()(const site& at) const;

  /// The forecast as a result that could be observed.
  [[nodiscard]] fitness expected_result(const site& at) const;

  /// The observed site with the best forecast. Noise may have favoured another.
  [[nodiscard]] const site& leader() const { return leader_; }

  /// Whether the observations differ by no more than rounding would explain.
  [[nodiscard]] bool is_flat() const { return flat_; }

  struct descent {
    site minimum;
    Eigen::MatrixXd axes;  ///< Of the curvature, in standard coordinates.
    Eigen::VectorXd curvatures;
  };

  /// Goes downhill from the leader, as far as the model can be trusted. It needs coordinates.
  [[nodiscard]] descent descend() const;

 private:
  const site_layout& layout_;
  site_distribution frame_;  // The distribution goes on moving, so this is a copy.
  bool feasible_ = false;
  bool flat_ = false;
  std::optional<gaussian_process> process_;
  std::vector<site> usable_;  // These two are standardized.
  std::vector<site> unusable_;
  site leader_;
};

}  // namespace troupe::search
