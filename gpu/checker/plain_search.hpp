#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "gpu/search/search_types.hpp"

namespace troupe::checker {

/// The GPU's search as plain loops on one thread, with the same random numbers and none of its
/// code.
class plain_search {
 public:
  struct individual {
    std::vector<double> genes;
    double cost = 0;
    double violation = 0;
    bool failed = true;
    std::uint64_t id = 0;
    double scale = 0;
    double crossover = 0;
  };

  /// The settings name the population.
  explicit plain_search(gpu::search_settings settings);

  const std::vector<individual>& breed();

  /// Takes a value for each trial, and with constraints a violation.
  void select(const std::vector<double>& values, const std::vector<double>& violations);

  [[nodiscard]] const individual& best() const { return members_.front(); }
  [[nodiscard]] std::uint64_t evaluations() const { return evaluations_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }

  /// What gene `j` stands for in a point.
  [[nodiscard]] double coordinate(std::size_t j, double gene) const;

 private:
  [[nodiscard]] std::array<std::uint32_t, 4> draw(std::size_t who, std::uint32_t number) const;
  void breed_one(std::size_t i);

  gpu::search_settings settings_;
  std::vector<individual> members_, trials_;
  std::vector<std::vector<double>> archive_;
  std::vector<double> scales_ = std::vector(6, 0.5), crossovers_ = std::vector(6, 0.5);
  std::vector<double> chances_;
  std::size_t updates_ = 0;
  std::uint64_t generation_ = 0, evaluations_ = 0, failures_ = 0;
};

}  // namespace troupe::checker
