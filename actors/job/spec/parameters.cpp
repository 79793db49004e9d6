#include "actors/job/spec/parameters.hpp"

#include <cmath>

#include <fmt/format.h>

#include <troupe/task_kind.hpp>

#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace {

/// An empty value of the type that a parameter holds.
value::variant specimen(const parameter& declared) {
  switch (declared.holds) {
    case parameter::type::boolean:
      return false;
    case parameter::type::integer:
      return std::int64_t{};
    case parameter::type::real:
      return 0.0;
    case parameter::type::table:
    case parameter::type::task:
      return value::table{};
    default:
      return std::string{};
  }
}

[[noreturn]] void refuse(const parameter& declared, const value& given, std::string_view wanted) {
  base::refuse(given.where, "'{}' must be {}, not {}", declared.name, wanted, describe(given));
}

void check_number(const parameter& declared, const value& given) {
  const auto number = given.as<double>();
  if (!std::isfinite(number))
    refuse(declared, given, "a finite number");
  if (declared.least && number < *declared.least)
    refuse(declared, given, fmt::format("at least {}", *declared.least));
  if (declared.most && number > *declared.most)
    refuse(declared, given, fmt::format("at most {}", *declared.most));
}

void check_text(const parameter& declared, const value& given) {
  const auto text = given.as<std::string>();
  if (is_path(declared) && (text.empty() || text.find('\0') != std::string::npos))
    refuse(declared, given, "a path");
  if (!declared.choices.empty() && std::ranges::count(declared.choices, text) == 0) {
    base::refuse(given.where, "'{}' cannot be {}{}", declared.name, base::quote(text),
                 base::suggest(text, declared.choices));
  }
}

void check_item(const parameter& declared, const value& given) {
  const value::variant wanted = specimen(declared);
  const bool real = declared.holds == parameter::type::real;
  const bool whole = std::holds_alternative<std::int64_t>(given.data);
  if (given.data.index() != wanted.index() && !(real && whole))
    refuse(declared, given, type_name(wanted));
  if (real || whole)
    check_number(declared, given);
  else if (is_text(declared))
    check_text(declared, given);
  else if (declared.holds == parameter::type::task)
    (void)named_task{given};
}

value shaped(const parameter& declared, value given, const place& where) {
  locate(given, where);
  if (declared.list)
    given.data = as_list(given);
  return given;
}

}  // namespace

std::string_view type_name(const value::variant& held) {
  constexpr std::array names{"true or false", "an integer", "a number",
                             "text",          "a list",     "a table"};
  static_assert(names.size() == std::variant_size_v<value::variant>);
  return names[held.index()];
}

std::string describe(const value& given) {
  if (const auto* flag = std::get_if<bool>(&given.data))
    return fmt::to_string(*flag);
  if (const auto* whole = std::get_if<std::int64_t>(&given.data))
    return fmt::to_string(*whole);
  if (const auto* real = std::get_if<double>(&given.data)) {
    // The point shows why 3.0 is no integer.
    const std::string digits = fmt::to_string(*real);
    return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
  }
  if (const auto* text = std::get_if<std::string>(&given.data))
    return "the text " + base::quote(*text);
  return std::string{type_name(given.data)};
}

value::list as_list(const value& given) {
  if (const auto* items = std::get_if<value::list>(&given.data))
    return *items;
  return {given};
}

std::string text_or_empty(const settings& given, std::string_view name) {
  return given.has(name) ? given.get<std::string>(name) : "";
}

void locate(value& given, const place& where) {
  if (given.where.file.empty())
    given.where = where;
  if (auto* items = std::get_if<value::list>(&given.data)) {
    for (value& item : *items)
      locate(item, given.where);
  } else if (auto* fields = std::get_if<value::table>(&given.data)) {
    for (auto& [key, field] : *fields)
      locate(field, given.where);
  }
}

bool is_path(const parameter& declared) {
  return declared.holds == parameter::type::input_path ||
         declared.holds == parameter::type::output_path;
}

bool is_text(const parameter& declared) {
  return declared.holds == parameter::type::text || declared.holds == parameter::type::program ||
         is_path(declared);
}

bool is_program_path(std::string_view program) {
  return program.find('/') != program.npos && program.find('{') == program.npos;
}

void check_value(const parameter& declared, const value& given) {
  const value::list items = declared.list ? as_list(given) : value::list{given};
  if (items.empty() && declared.required)
    base::refuse(given.where, "'{}' needs at least one value", declared.name);
  for (const value& item : items)
    check_item(declared, item);
}

settings check_parameters(const std::vector<parameter>& declared, const value::table& given,
                          std::string_view owner, const place& where,
                          std::vector<std::string> others) {
  value::table checked;
  for (const auto& [key, setting] : given) {
    if (const parameter* known = find_named(declared, key)) {
      check_value(*known, checked[key] = shaped(*known, setting, where));
    } else if (std::ranges::count(others, key) == 0) {
      const std::vector<std::string> names = names_of(declared);
      others.insert(others.begin(), names.begin(), names.end());
      base::refuse(setting.where.file.empty() ? where : setting.where, "unknown key {} for {}{}",
                   base::quote(key), owner, base::suggest(key, others));
    }
  }
  value::table defaults;
  for (const parameter& each : declared) {
    if (each.required && !checked.contains(each.name))
      base::refuse(where, "{} needs '{}': {}", owner, each.name, each.help);
    if (each.fallback)
      defaults[each.name] = shaped(each, *each.fallback, where);
  }
  return {std::move(checked), std::move(defaults), where};
}

}  // namespace troupe::jobs

namespace troupe {

void value::throw_wrong_type(const variant& wanted) const {
  base::refuse(where, "expected {}, not {}", jobs::type_name(wanted), jobs::describe(*this));
}

const value& settings::at(std::string_view name) const {
  for (const value::table* from : {&given_, &defaults_}) {
    if (const auto found = from->find(name); found != from->end())
      return found->second;
  }
  throw error{actor_.describe(fmt::format("parameter {} has no value", base::quote(name)))};
}

void settings::refuse(std::string_view name, std::string_view cause) const {
  const auto found = given_.find(name);
  const bool placed = found != given_.end() && !found->second.where.file.empty();
  throw input_error{placed ? found->second.where : actor_, cause};
}

}  // namespace troupe
