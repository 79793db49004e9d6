#pragma once

// How a table was saved, in the words of every kind that reads one.

#include <string>
#include <vector>

#include <troupe/kind.hpp>
#include <troupe/settings.hpp>

#include "base/formats/csv/dialect.hpp"

namespace troupe::jobs {

inline std::vector<parameter> dialect_parameters() {
  return {{.name = "header",
           .holds = parameter::type::integer,
           .help = "The line with a table's column names, or 0 for none; detected by default",
           .least = 0},
          {.name = "delimiter",
           .help = "The sign between a table's cells, or tab; detected by default"},
          {.name = "decimal",
           .help = "The decimal mark in a table; detected by default",
           .choices = {"point", "comma"}},
          {.name = "quote",
           .help = "With none, a quote in a table is a character like any other (default double)",
           .choices = {"double", "none"}}};
}

inline parameter encoding_parameter() {
  return {.name = "encoding", .help = "Of text that is not UTF-8, such as windows-1252"};
}

/// What the `dialect_parameters` settle. Throws `input_error`.
inline formats::csv_options options_from(const settings& given) {
  formats::csv_options options;
  if (given.has("header"))
    options.header = given.get<std::uint64_t>("header");
  if (given.has("decimal"))
    options.decimal = given.get<std::string>("decimal") == "comma" ? ',' : '.';
  options.quotes = !given.has("quote") || given.get<std::string>("quote") != "none";
  try {
    if (given.has("delimiter"))
      options.delimiter = formats::delimiter_named(given.get<std::string>("delimiter"));
  } catch (const input_error& mistake) {
    given.refuse("delimiter", mistake.what());
  }
  return options;
}

}  // namespace troupe::jobs
