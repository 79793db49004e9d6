#include "actors/farm/commands/rows.hpp"

#include <algorithm>

#include "actors/tasks/process/shell_text.hpp"
#include "base/core/messages.hpp"
#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/dialect.hpp"

namespace troupe::farm {

namespace {

constexpr std::size_t sample_size = std::size_t{1} << 20;

std::string name_for(const std::string& heading) {
  std::string name;
  for (const char each : heading)
    name += process::is_parameter_name(std::string{'_', each}) ? each : '_';
  return name.empty() || process::is_parameter_name(name) ? name : '_' + name;
}

/// A farm has none of the flags that the detector's advice names.
formats::csv_dialect dialect_of(std::string_view text, const std::string& hint,
                                const std::string& file) {
  try {
    return formats::detect_dialect(text.substr(0, sample_size), text.size() <= sample_size,
                                   {.column = hint}, file);
  } catch (const input_error& doubt) {
    const std::string_view message = doubt.what();
    const std::size_t advice = message.find("; ", file.size());
    if (message.find(" --", advice) == message.npos)
      throw;
    base::refuse(
        {}, "{}; save the table with commas, and with the names of the columns in its first row",
        message.substr(0, advice));
  }
}

}  // namespace

row_table read_rows(const std::string& path, const std::string& hint, const text_reading& how) {
  std::string text;
  read_lines(path, how, [&](std::string_view line, const place&) { (text += line) += '\n'; });
  place where{formats::display_name(path)};
  const formats::csv_dialect dialect = dialect_of(text, hint, where.file);
  const std::size_t width = dialect.names.size();
  row_table table{where.file,
                  base::texts_of(dialect.names, name_for),
                  std::vector<std::vector<std::string>>(width),
                  {}};

  std::string_view rest = std::string_view{text}.substr(dialect.data_start);
  where.line = 1 + std::ranges::count(std::string_view{text}.substr(0, dialect.data_start), '\n');
  for (formats::csv_record row; !rest.empty(); where.line += std::ranges::count(row.text, '\n')) {
    row.take(rest, dialect.syntax());
    if (row.fault != nullptr)
      throw input_error{where, "a quote is not closed at the end of its cell"};
    if (row.filled() == 0 || dialect.is_header(row))
      continue;
    if (row.cells.size() < width)
      base::refuse(where, "this row lacks the column {}",
                   base::quote(dialect.names[row.cells.size()]));
    if (std::ranges::any_of(std::span{row.cells}.subspan(width),
                            [](const formats::csv_cell& each) { return !each.text.empty(); }))
      base::refuse(where, "this row has {}, and the header {}",
                   base::counted(row.cells.size(), "cell"), width);
    if (table.lines.size() == most_commands)
      base::refuse(where, "a farm takes at most {} commands", most_commands);
    table.lines.push_back(where.line);
    table.ends_with_totals = formats::is_totals(row);
    for (std::size_t column = 0; column < width; ++column)
      table.columns[column].push_back(row.cells[column].value());
  }
  if (table.lines.empty())
    throw input_error{{where.file}, "has no rows below its header"};
  return table;
}

}  // namespace troupe::farm
