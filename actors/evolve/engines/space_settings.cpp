#include "actors/evolve/engines/space_settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "actors/evolve/search/grid.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/toml_text.hpp"
#include "base/core/messages.hpp"

namespace troupe::engines {

namespace {

/// In the order of `parameter_type`.
const std::vector<std::string>& type_names() {
  static const std::vector<std::string> names{"real", "log", "int", "choice", "logint"};
  return names;
}

/// Gives an error of the search library the place of the setting that caused it.
template <class Work>
void blame(const place& where, const Work& work) {
  try {
    work();
  } catch (const input_error& mistake) {
    throw input_error{where, mistake.what()};
  }
}

std::optional<double> number_in(std::string_view word) {
  double number = 0;
  const auto [end, problem] = std::from_chars(word.begin(), word.end(), number);
  if (problem != std::errc{} || end != word.end() || !std::isfinite(number))
    return std::nullopt;
  return number;
}

bool is_name(std::string_view name) {
  const auto is_letter = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  };
  return !name.empty() && is_letter(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

std::pair<double, double> read_bounds(const std::string& name, const value& given) {
  jobs::check_value({.name = name, .holds = parameter::type::real, .list = true}, given);
  const value::list both = jobs::as_list(given);
  if (both.size() != 2)
    base::refuse(given.where, "'{}' needs two numbers: [LOW, HIGH]", name);
  return {both[0].as<double>(), both[1].as<double>()};
}

search_parameter read_parameter(const std::string& name, const value& given) {
  if (!is_name(name)) {
    base::refuse(given.where,
                 "{} cannot name a parameter; use letters, digits and '_', and no digit first",
                 base::quote(name));
  }
  const auto* fields = std::get_if<value::table>(&given.data);
  if (fields == nullptr || fields->size() != 1) {
    base::refuse(
        given.where,
        "'{}' needs one of real, log, int, logint and choice, as in space.{} = {{ real = [0, 1] }}",
        name, name);
  }
  const auto& [type, range] = *fields->begin();
  const auto known = std::ranges::find(type_names(), type);
  if (known == type_names().end()) {
    base::refuse(range.where, "unknown type {} of parameter '{}'{}", base::quote(type), name,
                 base::suggest(type, type_names()));
  }
  search_parameter read{.name = name,
                        .type = static_cast<parameter_type>(known - type_names().begin())};
  if (read.type != parameter_type::choice) {
    const value::list numbers = jobs::as_list(range);
    if (numbers.size() != 3) {
      std::tie(read.low, read.high) = read_bounds(type, range);
      return read;
    }
    jobs::check_value({.name = type, .holds = parameter::type::real, .list = true}, range);
    read.low = numbers[0].as<double>();
    read.high = numbers[1].as<double>();
    read.step = numbers[2].as<double>();
    if (read.step == 0)
      base::refuse(range.where, "parameter '{}': the step 0 must be above 0", name);
    return read;
  }
  for (const value& choice : jobs::as_list(range))
    read.choices.push_back(text_of(choice));
  return read;
}

variable as_variable(const search_parameter& declared, const place& where) {
  const auto holds = declared.type == parameter_type::choice ? variable::type::choice
                     : search::is_integer(declared.type)     ? variable::type::integer
                                                             : variable::type::real;
  return {declared.name, holds, declared.low, declared.high, declared.choices, where};
}

std::vector<double> numbers_of(const search_parameter& declared) {
  std::vector<double> numbers;
  for (const std::string& word : declared.choices) {
    const std::optional<double> number = number_in(word);
    if (!number)
      return {};
    numbers.push_back(*number);
  }
  return numbers;
}

double read_coordinate(const search_parameter& declared, const value& given) {
  const std::string word = text_of(given);
  const std::optional<double> number = number_in(word);
  if (declared.type != parameter_type::choice) {
    if (!number) {
      base::refuse(given.where, "'{}' must start at a number, not at {}", declared.name,
                   base::quote(word));
    }
    return *number;
  }
  const std::optional<double> position = position_of_choice(declared, word);
  if (!position) {
    base::refuse(given.where, "'{}' has no choice {}{}", declared.name, base::quote(word),
                 base::suggest(word, declared.choices));
  }
  return *position;
}

}  // namespace

std::optional<double> position_of_choice(const search_parameter& declared, std::string_view word) {
  auto found = std::ranges::find(declared.choices, word);
  if (const std::optional<double> number = number_in(word);
      number && found == declared.choices.end())
    found = std::ranges::find(declared.choices, number, number_in);
  if (found == declared.choices.end())
    return std::nullopt;
  return static_cast<double>(found - declared.choices.begin());
}

declared_space read_space(const settings& given) {
  if (given.has("dim") != given.has("bounds"))
    given.refuse(given.has("dim") ? "dim" : "bounds", "'dim' and 'bounds' need each other");
  declared_space read;
  std::vector<place> places;
  if (given.has("dim")) {
    const value& bounds = given.at("bounds");
    const std::pair range = read_bounds("bounds", bounds);
    blame(bounds.where, [&] {
      read.space = search_space::box(given.get<std::size_t>("dim"), range.first, range.second);
    });
    places.assign(read.space.size(), given.at("dim").where);
  }
  std::vector<search_parameter> named;
  for (const value& part : given.get<value::list>("space")) {
    for (const auto* entry : jobs::in_written_order(std::get<value::table>(part.data))) {
      named.push_back(read_parameter(entry->first, entry->second));
      places.push_back(entry->second.where);
    }
  }
  try {
    read.space.add_all(std::move(named));
  } catch (const input_error& mistake) {
    throw input_error{places[read.space.size()], mistake.what()};
  }
  if (read.space.empty())
    given.refuse("space", "a search needs a 'space', or 'dim' and 'bounds'");
  for (std::size_t at = 0; at < read.space.size(); ++at) {
    read.variables.push_back(as_variable(read.space[at], places[at]));
    read.numbers.push_back(numbers_of(read.space[at]));
  }
  return read;
}

std::vector<double> read_start(const declared_space& declared, const value& start) {
  auto fields = start.as<value::table>();
  std::vector<double> point;
  const search_parameter* missing = nullptr;
  for (const search_parameter& each : declared.space) {
    if (const auto field = fields.extract(each.name))
      point.push_back(read_coordinate(each, field.mapped()));
    else if (missing == nullptr)
      missing = &each;
  }
  if (!fields.empty()) {
    const auto& [name, extra] = *fields.begin();
    base::refuse(extra.where, "the search has no parameter {}{}", base::quote(name),
                 base::suggest(name, declared.space.names()));
  }
  if (missing != nullptr)
    base::refuse(start.where, "a starting point lacks '{}'", missing->name);
  blame(start.where, [&] { declared.space.check(point); });
  return point;
}

value space_setting(const search_space& space) {
  value::list parts;
  for (const search_parameter& each : space) {
    value::list range = each.type == parameter_type::choice
                            ? value::list(each.choices.begin(), each.choices.end())
                            : value::list{each.low, each.high};
    if (each.step != 0)
      range.emplace_back(each.step);
    const value::table typed{{type_names()[static_cast<std::size_t>(each.type)], range}};
    parts.emplace_back(value::table{{each.name, typed}});
  }
  return parts;
}

value start_setting(const search_space& space, std::span<const double> point) {
  space.check(point);
  value::table fields;
  for (std::size_t at = 0; at < point.size(); ++at) {
    const search_parameter& each = space[at];
    fields[each.name] = each.choices.empty() ? value{point[at]} : value{each.format(point[at])};
  }
  return fields;
}

value reported(const declared_space& declared, std::size_t index, double coordinate) {
  const search_parameter& each = declared.space[index];
  if (search::is_integer(each.type))
    return std::llround(coordinate);
  if (each.type != parameter_type::choice)
    return coordinate;
  // As numbers, 3.1 and 3.10 would be one choice.
  const std::vector<double>& numbers = declared.numbers[index];
  if (std::set(numbers.begin(), numbers.end()).size() < each.choices.size())
    return each.format(coordinate);
  const double number = numbers[static_cast<std::size_t>(coordinate)];
  const bool whole = number == std::floor(number) && std::abs(number) < 1e15;
  return whole ? value{std::llround(number)} : value{number};
}

std::string text_of(const value& scalar) {
  return std::visit(
      [&]<class Held>(const Held& held) -> std::string {
        if constexpr (std::same_as<Held, value::list> || std::same_as<Held, value::table>)
          throw input_error{scalar.where, "expected a word or a number"};
        else
          return fmt::to_string(held);
      },
      scalar.data);
}

}  // namespace troupe::engines
