// gpu/check builds this file too, so it uses only the standard library.

#include "gpu/search/cuda_source.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

namespace troupe::gpu {
namespace {

using expression::operation;
using expression::step;

/// A and B and C stand for the operands.
std::string_view pattern_of(operation what) {
  switch (what) {
      // clang-format off
    case operation::coordinate: return "point[(unsigned long long)(int)A * stride]";
    case operation::negate: return "-A";
    case operation::abs: return "fabs(A)";
    case operation::sign: return "A > 0 ? 1.0 : A < 0 ? -1.0 : A";
    case operation::floor: return "floor(A)";
    case operation::ceil: return "ceil(A)";
    case operation::round: return "round(A)";
    case operation::sqrt: return "sqrt(A)";
    case operation::exp: return "exp(A)";
    case operation::log: return "log(A)";
    case operation::log2: return "log2(A)";
    case operation::log10: return "log10(A)";
    case operation::sin: return "sin(A)";
    case operation::cos: return "cos(A)";
    case operation::tan: return "tan(A)";
    case operation::asin: return "asin(A)";
    case operation::acos: return "acos(A)";
    case operation::atan: return "atan(A)";
    case operation::sinh: return "sinh(A)";
    case operation::cosh: return "cosh(A)";
    case operation::tanh: return "tanh(A)";
    case operation::add: return "A + B";
    case operation::subtract: return "A - B";
    case operation::multiply: return "A * B";
    case operation::divide: return "A / B";
    case operation::pow: return "pow(A, B)";
    case operation::atan2: return "atan2(A, B)";
    case operation::mod: return "floored(fmod(A, B), B)";
    case operation::min: return "B < A || A != A ? B : A";
    case operation::max: return "B > A || A != A ? B : A";
    case operation::less: return "A < B ? 1.0 : 0.0";
    case operation::less_equal: return "A <= B ? 1.0 : 0.0";
    case operation::equal: return "A == B ? 1.0 : 0.0";
    case operation::not_equal: return "A != B ? 1.0 : 0.0";
    case operation::select: return "A != 0 ? B : C";
    case operation::sum: return " += B";
    case operation::product: return " *= B";
    case operation::loop: return "for (int I = (int)A; I <= (int)B; ++I) {";
    case operation::constant: break;
      // clang-format on
  }
  return {};
}

std::string name_of(std::size_t position, char letter = 'v') {
  return std::string{letter}.append(std::to_string(position));
}

std::string literal(double value) {
  if (!std::isfinite(value))
    return "__longlong_as_double(" + std::to_string(std::bit_cast<long long>(value)) + "LL)";
  char digits[32];
  char* end = std::to_chars(digits, std::end(digits), value, std::chars_format::scientific).ptr;
  return {digits, end};
}

std::string code_of(const step& one, const std::string& counter = {},
                    std::string_view pattern = {}) {
  if (one.what == operation::constant)
    return literal(one.value);
  std::string code;
  for (const char letter : pattern.empty() ? pattern_of(one.what) : pattern) {
    if (letter >= 'A' && letter <= 'C')
      code += name_of(one.operands[letter - 'A']);
    else if (letter == 'I')
      code += counter;
    else
      code += letter;
  }
  return code;
}

/// A lane beyond the last term repeats that one.
constexpr std::string_view shared_loop =
    "for (long long next = (int)A, last = (int)B; next <= last; next += lanes) {\n"
    "  const int I = (int)(next + lane < last ? next + lane : last);";

/// `fold` takes in one term, and is repeated for that of each lane. Its term may be a value from
/// before the loop, so that is not overwritten but hidden.
std::string shared_fold(const std::vector<step>& steps, std::size_t closer,
                        const std::string& fold) {
  const std::string term = name_of(steps[closer].operands[1]);
  return "const double own = " + term +
         ";\n#pragma unroll 1\n"
         "  for (int from = 0; from < lanes && next + from <= last; ++from) {\n"
         "  const double " +
         term + " = lanes == 1 ? own : __shfl_sync(~0u, own, from);\n  " + fold + "  }\n";
}

/// With `takes_warps`, the lanes share out the terms of each outermost loop. Each lane then folds
/// all terms in their order, so the result has the same bits as one thread's.
std::string function_of(const std::string& name, const expression::program& program,
                        bool takes_warps) {
  const std::vector<step>& steps = program.steps;
  std::vector<std::size_t> closer(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i)
    if (closes_loop(steps[i].what))
      closer[steps[i].operands[0]] = i;

  // The values are not `const`, or the compiler would warn about a constant that divides by zero.
  std::string text = "static __device__ __forceinline__ double " + name +
                     "(const double* __restrict__ point, unsigned stride, [[maybe_unused]] int "
                     "lane, [[maybe_unused]] int lanes) {\n";
  const auto define = [&](std::size_t position, const std::string& value) {
    text += "  [[maybe_unused]] double " + name_of(position) + " = " + value + ";\n";
  };
  int depth = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].what == operation::loop) {
      const std::string counter = name_of(i, 'i');
      define(closer[i], steps[closer[i]].what == operation::sum ? "0.0" : "1.0");
      // Left alone, the compiler unrolls a loop with constant bounds, however long that takes.
      const bool is_shared = depth++ == 0 && takes_warps;
      text +=
          "#pragma unroll 1\n  " + code_of(steps[i], counter, is_shared ? shared_loop : "") + "\n";
      define(i, counter);
    } else if (closes_loop(steps[i].what)) {
      const std::string fold = name_of(i) + code_of(steps[i]) + ";\n";
      text += "  " + (--depth == 0 && takes_warps ? shared_fold(steps, i, fold) : fold) + "  }\n";
    } else {
      define(i, code_of(steps[i]));
    }
  }
  return text + "  return " + name_of(steps.size() - 1) + ";\n}\n\n";
}

constexpr std::string_view helpers =
    R"(__device__ inline double floored(double rest, double divisor) {
  return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

__device__ inline double excess(double constraint) {
  return constraint <= 0 ? 0.0 : constraint;
}

)";

constexpr std::string_view kernel_start = R"(extern "C" __global__ void __launch_bounds__(256)
troupe_evaluate(const double* __restrict__ points, unsigned stride, unsigned count,
                double* __restrict__ values, double* __restrict__ violations) {
)";

constexpr std::string_view kernel_body = R"(  const int lane = threadIdx.x % lanes;
  const unsigned t = (blockIdx.x * blockDim.x + threadIdx.x) / lanes;
  if (t >= count)
    return;
  const double value = objective(points + t, stride, lane, lanes);
  if (lane == 0)
    values[t] = value;
)";

constexpr std::size_t fewest_parameters_for_warps = 64;

}  // namespace

objective_source cuda_source(const search_problem& problem) {
  const bool takes_warps =
      problem.objective.dimension >= fewest_parameters_for_warps &&
      std::ranges::count(problem.objective.steps, operation::loop, &step::what) > 0;
  std::string text =
      std::string{helpers} + function_of("objective", problem.objective, takes_warps);
  std::string violation = "  double violation = 0;\n";
  for (std::size_t i = 0; i < problem.constraints.size(); ++i) {
    const std::string name = "constraint" + std::to_string(i);
    text += function_of(name, problem.constraints[i], takes_warps);
    violation += "  violation += excess(" + name + "(points + t, stride, lane, lanes));\n";
  }
  text += kernel_start;
  text += takes_warps ? "  const int lanes = gridDim.x * (blockDim.x / 32) >= count ? 32 : 1;\n"
                      : "  const int lanes = 1;\n";
  text += kernel_body;
  if (!problem.constraints.empty())
    text += violation + "  if (lane == 0)\n    violations[t] = violation;\n";
  return {text + "}\n", !problem.constraints.empty(), takes_warps};
}

}  // namespace troupe::gpu
