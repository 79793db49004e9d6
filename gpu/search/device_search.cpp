#include "gpu/search/device_search.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "gpu/backends.hpp"
#include "gpu/search/cuda_source.hpp"

namespace troupe::gpu {
namespace {

/// A mutation needs the parent and three others.
constexpr std::size_t least_population = 4;
/// Three rows for each member are numbered in 32 bits.
constexpr std::size_t most_population = std::size_t{1} << 30;

constexpr base::envelope search_format{"TRPGPUDE", 1, "saved search",
                                       "this is not a search that was saved on a GPU"};

struct saved_header {
  char start[16] = {};  ///< The envelope, and zeros.
  std::uint64_t fingerprint = 0;
  std::uint64_t checksum = 0;  ///< Of what follows, seeded with the fingerprint.
};

/// L-SHADE's 18 members for each dimension, or as many more as leave thousands of generations. It
/// does not depend on the GPU, so neither does the answer.
std::size_t first_population(const search_settings& settings) {
  const std::uint64_t budget = settings.evaluations;
  std::uint64_t size = settings.population;
  if (size == 0) {
    const std::uint64_t dimensions = std::max<std::size_t>(1, settings.axes.size());
    size = std::max(18 * dimensions, std::min<std::uint64_t>(budget / 2000, 1 << 17));
    size = std::min({size, budget / 10, (std::uint64_t{1} << 25) / dimensions});
    size = std::max<std::uint64_t>({size, least_population, settings.starts.size()});
  }
  return std::min(size, budget);
}

bool is_whole(double x) {
  return x == std::floor(x);
}

bool is_usable(const search_axis& axis) {
  if (axis.kind == axis_kind::choice)
    return !axis.choices.empty();
  return axis.low <= axis.high && std::isfinite(axis.high - axis.low) &&
         (axis.kind != axis_kind::log || axis.low > 0) &&
         (axis.kind != axis_kind::integer || (is_whole(axis.low) && is_whole(axis.high)));
}

bool allows(const search_axis& axis, double x) {
  if (axis.kind == axis_kind::choice)
    return is_whole(x) && x >= 0 && x < static_cast<double>(axis.choices.size());
  return x >= axis.low && x <= axis.high && (axis.kind != axis_kind::integer || is_whole(x));
}

void check_dimension(const search_problem& problem, std::size_t dimension) {
  const auto check = [&](const expression::program& program) {
    if (program.steps.empty() || program.dimension != dimension)
      base::refuse({}, "an expression is not one of {} parameters", dimension);
  };
  check(problem.objective);
  std::ranges::for_each(problem.constraints, check);
}

void check(const search_settings& settings) {
  if (settings.axes.empty() || settings.evaluations == 0)
    throw input_error{"a search needs at least one parameter and one evaluation"};
  for (std::size_t j = 0; j < settings.axes.size(); ++j) {
    if (const search_axis& axis = settings.axes[j]; !is_usable(axis))
      base::refuse({}, "parameter {} cannot be searched from {} to {}", j, axis.low, axis.high);
  }
  if (settings.population != 0 &&
      (settings.population < least_population || settings.population > most_population)) {
    base::refuse({}, "the population is {}, but on a GPU it must be from {} to {}",
                 settings.population, least_population, most_population);
  }
  if (const std::size_t room = first_population(settings); settings.starts.size() > room) {
    base::refuse({}, "there are {} starting points, but the first generation has {}",
                 settings.starts.size(), room);
  }
  for (const std::vector<double>& start : settings.starts) {
    if (!std::ranges::equal(settings.axes, start, allows))
      base::refuse({}, "the starting point {} is outside the space", start);
  }
}

/// Of the programs and not of their CUDA source, whose wording may change between versions.
std::uint64_t fingerprint_of(const search_problem& problem, const search_settings& settings) {
  fmt::memory_buffer text;
  const auto out = std::back_inserter(text);
  const auto add = [&](const expression::program& program) {
    for (const expression::step& step : program.steps)
      fmt::format_to(out, "{} {} {},", static_cast<int>(step.what), step.operands, step.value);
    text.push_back(';');
  };
  add(problem.objective);
  std::ranges::for_each(problem.constraints, add);
  for (const search_axis& axis : settings.axes)
    fmt::format_to(out, "{} {} {} {};", static_cast<int>(axis.kind), axis.low, axis.high,
                   axis.choices);
  fmt::format_to(out, "{} {} {} {} {}", settings.maximize, settings.seed, settings.evaluations,
                 settings.population, settings.starts);
  return base::checksum(std::string_view{text.data(), text.size()});
}

}  // namespace

// Starting CUDA and compiling take about a second, and launching a generation tens of microseconds.
// A core runs some 10^9 steps a second, of which breeding a gene takes about ten.
bool prefers_gpu(const search_problem& problem, const search_settings& settings) {
  auto work = static_cast<double>(problem.objective.work + 10 * settings.axes.size());
  std::size_t steps = problem.objective.steps.size();
  for (const expression::program& constraint : problem.constraints) {
    work += static_cast<double>(constraint.work);
    steps += constraint.steps.size();
  }
  const auto population = static_cast<double>(first_population(settings));
  const bool repays = work * static_cast<double>(settings.evaluations) >= 2e10 &&
                      population >= 4096 && work * population >= 4e6;
  // NVRTC's time grows faster than the source.
  return repays && steps <= 10'000 && can_compile_for_gpu();
}

device_search::device_search(const search_problem& problem, search_settings settings,
                             const device_options& device)
    : settings_{std::move(settings)} {
  check(settings_);
  check_dimension(problem, settings_.axes.size());
  settings_.population = first_population(settings_);
  fingerprint_ = fingerprint_of(problem, settings_);
  search_ = open_gpu(device)->start_search(cuda_source(problem), settings_);
}

device_search::~device_search() = default;

std::vector<generation_record> device_search::advance(std::size_t generations,
                                                      std::vector<evaluated_points>* evaluated) {
  return search_->advance(generations, evaluated);
}

const search_progress& device_search::progress() const {
  return search_->progress();
}

std::string device_search::save() {
  std::string bytes = search_->save();
  saved_header header{.fingerprint = fingerprint_, .checksum = base::checksum(bytes, fingerprint_)};
  search_format.bytes().copy(header.start, sizeof header.start);
  bytes.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
  return bytes;
}

void device_search::load(std::string_view bytes) {
  saved_header header;
  if (bytes.size() < sizeof header)
    throw input_error{{}, search_format.foreign};
  search_format.check(bytes, {});
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&header), sizeof header));
  if (header.checksum != base::checksum(bytes, header.fingerprint))
    throw input_error{"the saved search is damaged: its checksum is wrong"};
  if (header.fingerprint != fingerprint_)
    throw input_error{"the saved search is of another problem, or has other settings"};
  search_->load(bytes);
}

device_evaluator::device_evaluator(const search_problem& problem, const device_options& device)
    : dimension_{problem.objective.dimension}, constrained_{!problem.constraints.empty()} {
  check_dimension(problem, dimension_);
  objective_ = open_gpu(device)->compile(cuda_source(problem), dimension_);
}

device_evaluator::~device_evaluator() = default;

void device_evaluator::evaluate(const double* points, std::size_t stride, std::span<double> values,
                                std::span<double> violations) {
  if (stride < dimension_ || (constrained_ && violations.size() != values.size()))
    throw error{"a batch's points overlap, or it lacks room for a violation of each"};
  objective_->evaluate(points, stride, values, violations);
}

}  // namespace troupe::gpu
