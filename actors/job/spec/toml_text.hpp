#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <troupe/settings.hpp>

namespace troupe::jobs {

/// Parses a TOML document. A table's member is placed at its key, and a list's item at itself.
/// Throws `input_error`.
value::table parse_toml(std::string_view text, const std::string& file);

/// Parses one value as it stands after `=`, or the parts of a dotted key. Everything is placed at
/// `where`. Throws `input_error`.
value parse_toml_value(std::string_view text, const place& where);
std::vector<std::string> parse_toml_key(std::string_view text, const place& where);

/// A value or one part of a key in TOML syntax, on one line. toml++ has a writer, but it sorts keys
/// and spells values otherwise, and a checkpoint knows its job by this spelling.
std::string toml_value(const value& written);
std::string toml_key(std::string_view key);

/// Whether a key needs no quotes: it has only ASCII letters, digits, `_` and `-`.
bool is_bare_key(std::string_view key);

/// The entries of a table in the order of their file, and then by name those that come from none.
std::vector<const value::table::value_type*> in_written_order(const value::table& fields);

}  // namespace troupe::jobs
