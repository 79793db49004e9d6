#include "actors/job/spec/toml_text.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include "actors/job/spec/parameters.hpp"

namespace troupe::jobs {

namespace {

/// Of tables and lists. It bounds every recursion over a value.
constexpr std::size_t deepest_nesting = 32;

std::string too_deep() {
  return fmt::format("tables and lists are nested more than {} levels deep", deepest_nesting);
}

/// The position of the last quote of the string that opens at `at`, or the end of the text.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  const char mark = text[at];
  const std::string triple(3, mark);
  const bool multi_line = text.substr(at).starts_with(triple);
  for (at += multi_line ? 3 : 1; at < text.size(); ++at) {
    if (mark == '"' && text[at] == '\\')
      ++at;
    else if (!multi_line && text[at] == mark)
      return at;
    else if (text.substr(at).starts_with(triple))
      return std::min(text.find_first_not_of(mark, at), text.size()) - 1;
  }
  return text.size();
}

/// Where a dotted key gets too many parts, if one does. toml++ limits the nesting of brackets, but
/// overflows its stack on such a key.
std::optional<toml::source_position> find_deep_key(std::string_view text) {
  std::size_t dots = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"' || c == '\'') {
      at = end_of_string(text, at);
    } else if (c == '#') {
      at = std::min(text.find('\n', at), text.size()) - 1;
    } else if (c == '.' && ++dots > deepest_nesting) {
      const std::string_view before = text.substr(0, at);
      return {{static_cast<toml::source_index>(std::ranges::count(before, '\n') + 1),
               static_cast<toml::source_index>(at - before.rfind('\n'))}};
    } else if (c != '.' && c != ' ' && c != '\t' && !is_bare_key({&c, 1})) {
      dots = 0;
    }
  }
  return std::nullopt;
}

/// Turns toml++'s nodes into values. Text from the command line has no lines worth naming.
struct converter {
  place origin;
  bool numbered = false;

  [[nodiscard]] place at(const toml::source_region& region) const {
    return numbered ? place{origin.file, region.begin.line, region.begin.column} : origin;
  }

  [[nodiscard]] value convert(const toml::node& node, const place& where, std::size_t depth) const {
    if (depth > deepest_nesting)
      throw input_error{where, too_deep()};
    value result;
    result.where = where;
    if (const auto* fields = node.as_table()) {
      auto& converted = result.data.emplace<value::table>();
      for (const auto& [key, field] : *fields)
        converted.emplace(key.str(), convert(field, at(key.source()), depth + 1));
    } else if (const auto* items = node.as_array()) {
      auto& converted = result.data.emplace<value::list>();
      for (const toml::node& item : *items)
        converted.push_back(convert(item, at(item.source()), depth + 1));
    } else if (const auto* text = node.as_string()) {
      result.data = text->get();
    } else if (const auto* whole = node.as_integer()) {
      result.data = whole->get();
    } else if (const auto* real = node.as_floating_point()) {
      result.data = real->get();
    } else if (const auto* flag = node.as_boolean()) {
      result.data = flag->get();
    } else {
      throw input_error{where, "no setting takes a date or a time; put it in quotes"};
    }
    return result;
  }

  [[nodiscard]] value::table parse(std::string_view text) const {
    if (const auto position = find_deep_key(text))
      throw input_error{at({.begin = *position}), too_deep()};
    try {
      return std::get<value::table>(convert(toml::parse(text), origin, 0).data);
    } catch (const toml::parse_error& e) {
      throw input_error{at(e.source()), explain(e.description())};
    }
  }

  /// toml++'s description, and the cure for the slips that it describes least well.
  static std::string explain(std::string_view description) {
    constexpr std::string_view preamble = "Error while parsing ";
    const auto has = [&](std::string_view part) {
      return description.find(part) != description.npos;
    };
    if (has("TOML_MAX_NESTED_VALUES"))
      return too_deep();
    std::string_view cure;
    if (has("could not determine value type") || has("parsing boolean") || has("expected 'nan'") ||
        has("expected 'inf'"))
      cure = "; text needs straight quotes, and true and false are in lower case";
    else if (has("escape sequence") || has("unicode scalar"))
      cure = "; text with backslashes needs single quotes";
    else if (has("utf-8"))
      cure = "; save the job file as UTF-8";
    else if (has(R"(after '\r')"))
      cure = "; lines must end in LF or CRLF";
    else if (has(R"(saw '\u00A0')"))
      cure = "; that is a no-break space, so type the blank again";
    if (description.starts_with(preamble))
      return fmt::format("bad {}{}", description.substr(preamble.size()), cure);
    return fmt::format("{}{}", description, cure);
  }
};

std::string toml_string(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\')
      result += {'\\', c};
    else if (static_cast<unsigned char>(c) < ' ' || c == 0x7f)
      result += fmt::format("\\u{:04x}", static_cast<int>(c));
    else
      result += c;
  }
  return result + '"';
}

}  // namespace

value::table parse_toml(std::string_view text, const std::string& file) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.find('\0') != std::string_view::npos)
    throw input_error{{file, 1, 1}, "this is UTF-16 or binary data; save the job file as UTF-8"};
  return converter{{file}, true}.parse(text);
}

value parse_toml_value(std::string_view text, const place& where) {
  const value::table parsed = converter{where}.parse(fmt::format("value = {}\n", text));
  if (parsed.size() != 1)
    throw input_error{where, "expected a single value"};
  return parsed.begin()->second;
}

std::vector<std::string> parse_toml_key(std::string_view text, const place& where) {
  const value::table parsed = converter{where}.parse(fmt::format("{} = 0\n", text));
  std::vector<std::string> parts;
  for (const value::table* level = &parsed; level != nullptr;
       level = std::get_if<value::table>(&level->begin()->second.data)) {
    if (level->size() != 1)
      throw input_error{where, "expected a dotted key"};
    parts.push_back(level->begin()->first);
  }
  return parts;
}

std::string toml_value(const value& written) {
  std::vector<std::string> parts;
  if (const auto* text = std::get_if<std::string>(&written.data))
    return toml_string(*text);
  if (const auto* items = std::get_if<value::list>(&written.data)) {
    std::ranges::transform(*items, std::back_inserter(parts), toml_value);
    return fmt::format("[{}]", fmt::join(parts, ", "));
  }
  if (const auto* fields = std::get_if<value::table>(&written.data)) {
    for (const auto* field : in_written_order(*fields))
      parts.push_back(fmt::format("{} = {}", toml_key(field->first), toml_value(field->second)));
    return parts.empty() ? "{}" : fmt::format("{{ {} }}", fmt::join(parts, ", "));
  }
  return describe(written);
}

std::string toml_key(std::string_view key) {
  return is_bare_key(key) ? std::string{key} : toml_string(key);
}

bool is_bare_key(std::string_view key) {
  return !key.empty() && std::ranges::all_of(key, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '-';
  });
}

std::vector<const value::table::value_type*> in_written_order(const value::table& fields) {
  std::vector<const value::table::value_type*> entries;
  for (const auto& entry : fields)
    entries.push_back(&entry);
  std::ranges::sort(entries, {}, [](const value::table::value_type* entry) {
    const place& where = entry->second.where;
    return std::tuple{where.line == 0, where.line, where.column, std::string_view{entry->first}};
  });
  return entries;
}

}  // namespace troupe::jobs
