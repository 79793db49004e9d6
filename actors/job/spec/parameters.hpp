#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/kind.hpp>
#include <troupe/settings.hpp>

#include "base/core/messages.hpp"

namespace troupe::jobs {

/// The keys that every actor's table can have besides its kind's parameters.
inline constexpr std::array<std::string_view, 5> wiring_keys{"kind", "on", "device", "in", "uses"};

/// The names of parameters, ports, calls or actors.
template <class Range>
std::vector<std::string> names_of(const Range& items) {
  return base::texts_of(items, [](const auto& item) { return item.name; });
}

/// The item of that name, or null.
template <class Range>
auto* find_named(Range& items, std::string_view name) {
  const auto found =
      std::find_if(items.begin(), items.end(), [&](const auto& item) { return item.name == name; });
  return found == items.end() ? nullptr : &*found;
}

/// Phrases for messages, such as "an integer" and "the text 'ten'".
std::string_view type_name(const value::variant& held);
std::string describe(const value& given);

/// The items of a list, or any other value as a list of one.
value::list as_list(const value& given);

/// Gives `where` to the value and to its parts, unless they have a place already.
void locate(value& given, const place& where);

[[nodiscard]] bool is_path(const parameter& declared);
[[nodiscard]] bool is_text(const parameter& declared);

/// Whether the first word of a `program` names one file, rather than one that is looked up in PATH
/// or one that a placeholder picks.
[[nodiscard]] bool is_program_path(std::string_view program);

/// Throws `input_error` unless the value has the type, range and choices that are declared.
void check_value(const parameter& declared, const value& given);

/// Checks one table against its declaration, and adds the defaults. `owner` names the table in
/// messages. `others` are keys that the caller checks. Throws `input_error`.
settings check_parameters(const std::vector<parameter>& declared, const value::table& given,
                          std::string_view owner, const place& where,
                          std::vector<std::string> others = {});

/// The text of a parameter that may be absent.
std::string text_or_empty(const settings& given, std::string_view name);

}  // namespace troupe::jobs
