#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>
#include <utility>

#include <fmt/format.h>

#include <troupe/search_space.hpp>

#include "actors/evolve/search/grid.hpp"
#include "base/core/messages.hpp"

namespace troupe {
namespace {

// Half steps between integers stay exact below this.
constexpr double largest_integer = 1e15;
// Sums of a few differences between points stay finite below this.
constexpr double largest_real = 1e300;

[[noreturn]] void refuse(const search_parameter& parameter, const std::string& cause) {
  base::refuse({}, "parameter {}: {}", base::quote(parameter.name), cause);
}

void check_choices(const search_parameter& parameter) {
  if (parameter.choices.size() < 2)
    refuse(parameter, "needs at least two choices");
  std::set<std::string_view> seen;
  for (const auto& word : parameter.choices)
    if (!seen.insert(word).second)
      refuse(parameter, fmt::format("the choice {} appears twice", base::quote(word)));
}

void check_bounds(const search_parameter& parameter) {
  const double low = parameter.low;
  const double high = parameter.high;
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds)
      refuse(parameter, fmt::format("the bounds {} and {} {}", low, high, otherwise));
  };
  if (!parameter.choices.empty())
    refuse(parameter, "has choices, but its type is not choice");
  require(std::isfinite(low) && std::isfinite(high), "must be finite");
  require(low <= high, "are reversed");
  require(-largest_real <= low && high <= largest_real, "must lie within -1e300 and 1e300");
  if (parameter.type == parameter_type::log || parameter.type == parameter_type::log_integer)
    require(low > 0, "must be above 0 on a log scale");
  if (search::is_integer(parameter.type)) {
    require(low == std::floor(low) && high == std::floor(high), "must be whole numbers");
    require(-largest_integer <= low && high <= largest_integer, "must lie within -1e15 and 1e15");
  }
}

void check_step(const search_parameter& parameter) {
  const double step = parameter.step;
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds)
      refuse(parameter, fmt::format("the step {} {}", step, otherwise));
  };
  require(parameter.type == parameter_type::real || parameter.type == parameter_type::integer,
          "is only for the types real and int");
  require(step > 0, "must be above 0");
  require(parameter.type == parameter_type::real || step == std::floor(step),
          "must be a whole number");
  require(step <= parameter.high - parameter.low + step * 1e-9 && std::isfinite(step),
          "is longer than the range");
  require(std::max(-parameter.low, parameter.high) / step <= largest_integer,
          "is too short for numbers of this size");
}

/// The parameter as a space holds it, after `before` others.
search_parameter admitted(search_parameter parameter, std::size_t before, bool repeated) {
  if (parameter.name.empty())
    base::refuse({}, "parameter {} has no name", before + 1);
  if (before == search_space::max_size)
    refuse(parameter, fmt::format("a search has at most {} parameters", before));
  if (repeated)
    refuse(parameter, "the name appears twice");
  if (parameter.type == parameter_type::choice) {
    check_choices(parameter);
    parameter.low = 0;
    parameter.high = static_cast<double>(parameter.choices.size() - 1);
  } else {
    check_bounds(parameter);
  }
  if (parameter.step != 0)
    check_step(parameter);
  return parameter;
}

}  // namespace

search_parameter search_parameter::real(std::string name, double low, double high) {
  return {std::move(name), low, high, parameter_type::real};
}

search_parameter search_parameter::log(std::string name, double low, double high) {
  return {std::move(name), low, high, parameter_type::log};
}

search_parameter search_parameter::integer(std::string name, std::int64_t low, std::int64_t high) {
  return {std::move(name), static_cast<double>(low), static_cast<double>(high),
          parameter_type::integer};
}

search_parameter search_parameter::choice(std::string name, std::vector<std::string> choices) {
  const double last = static_cast<double>(choices.size()) - 1;
  return {std::move(name), 0, last, parameter_type::choice, std::move(choices)};
}

std::string search_parameter::format(double value) const {
  if (type == parameter_type::choice)
    return choices.at(static_cast<std::size_t>(value));
  if (search::is_integer(type))
    return fmt::format("{}", std::llround(value));
  return fmt::format("{}", value);
}

search_space::search_space(std::initializer_list<search_parameter> parameters) {
  add_all(parameters);
}

search_space search_space::box(std::size_t size, double low, double high) {
  if (size == 0 || size > max_size)
    base::refuse({}, "a search has 1 to {} parameters, not {}", max_size, size);
  search_space space;
  space.add({"x0", low, high});
  for (std::size_t i = 1; i < size; ++i)
    space.parameters_.push_back({fmt::format("x{}", i), low, high});
  return space;
}

void search_space::add(search_parameter parameter) {
  const bool repeated =
      std::ranges::find(parameters_, parameter.name, &search_parameter::name) != parameters_.end();
  parameters_.push_back(admitted(std::move(parameter), size(), repeated));
}

void search_space::add_all(std::vector<search_parameter> parameters) {
  std::unordered_set<std::string> taken;
  for (const auto& parameter : parameters_)
    taken.insert(parameter.name);
  for (auto& parameter : parameters) {
    const bool repeated = !taken.insert(parameter.name).second;
    parameters_.push_back(admitted(std::move(parameter), size(), repeated));
  }
}

void search_space::check(std::span<const double> point) const {
  if (point.size() != size())
    base::refuse({}, "expected {} values, found {}", size(), point.size());
  for (std::size_t i = 0; i < size(); ++i) {
    const auto& parameter = parameters_[i];
    const double value = point[i];
    if (!(parameter.low <= value && value <= parameter.high))
      refuse(parameter, fmt::format("{} is outside the bounds {} and {}", value, parameter.low,
                                    parameter.high));
    const bool whole =
        search::is_integer(parameter.type) || parameter.type == parameter_type::choice;
    if (whole && value != std::floor(value))
      refuse(parameter, fmt::format("{} is not a whole number", value));
    if (parameter.step != 0 && !search::grid{parameter}.has(value))
      refuse(parameter, fmt::format("{} is not on the steps of {} from {}", value, parameter.step,
                                    parameter.low));
  }
}

std::vector<std::string> search_space::names() const {
  return base::texts_of(parameters_, &search_parameter::name);
}

}  // namespace troupe
