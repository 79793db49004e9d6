#include "tests/actors/evolve/search/search_functions.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace troupe::testing_search {
namespace {

constexpr double turn = 2 * std::numbers::pi;

double rastrigin(std::span<const double> x) {
  double sum = 0;
  for (const double each : x)
    sum += each * each - 10 * std::cos(turn * each) + 10;
  return sum;
}

double rosenbrock(std::span<const double> x) {
  double sum = 0;
  for (std::size_t i = 0; i + 1 < x.size(); ++i) {
    const double valley = (x[i] + 1) * (x[i] + 1) - (x[i + 1] + 1);
    sum += 100 * valley * valley + x[i] * x[i];
  }
  return sum;
}

double ackley(std::span<const double> x) {
  double squares = 0;
  double waves = 0;
  for (const double each : x) {
    squares += each * each;
    waves += std::cos(turn * each);
  }
  const auto n = static_cast<double>(x.size());
  return 20 - 20 * std::exp(-0.2 * std::sqrt(squares / n)) + std::numbers::e - std::exp(waves / n);
}

double griewank(std::span<const double> x) {
  double sum = 0;
  double product = 1;
  for (std::size_t i = 0; i < x.size(); ++i) {
    sum += x[i] * x[i];
    product *= std::cos(x[i] / std::sqrt(static_cast<double>(i + 1)));
  }
  return sum / 4000 - product + 1;
}

}  // namespace

double standard_function::operator()(std::span<const double> x) const {
  std::array<double, 32> moved{};
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double share = static_cast<double>((i * 37 + 11) % 101) / 50 - 1;
    moved.at(i) = x[i] - 0.8 * bound * share;
  }
  return unshifted(std::span{moved}.first(x.size()));
}

std::span<const standard_function> standard_functions() {
  static constexpr std::array<standard_function, 4> functions{{{"rastrigin", 5.12, rastrigin},
                                                               {"rosenbrock", 30, rosenbrock},
                                                               {"ackley", 32.768, ackley},
                                                               {"griewank", 600, griewank}}};
  return functions;
}

}  // namespace troupe::testing_search
