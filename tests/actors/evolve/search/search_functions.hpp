#pragma once

#include <span>

namespace troupe::testing_search {

/// A standard test function on its usual box. Its minimum of 0 is moved away from the centre, by
/// another amount along each axis.
struct standard_function {
  const char* name;
  double bound;
  double (*unshifted)(std::span<const double>);

  double operator()(std::span<const double> x) const;
};

/// Rastrigin, Rosenbrock, Ackley and Griewank, for up to 32 dimensions.
std::span<const standard_function> standard_functions();

}  // namespace troupe::testing_search
