#pragma once

// Otherwise Eigen's order of summation follows the processor's vectors and cache sizes.
#define EIGEN_DONT_VECTORIZE
#define EIGEN_NO_CPUID
#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
