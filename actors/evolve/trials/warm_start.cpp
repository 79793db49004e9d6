#include "actors/evolve/trials/warm_start.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

#include "actors/evolve/engines/search_log.hpp"
#include "base/core/messages.hpp"
#include "base/formats/bytes/byte_source.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/dialect.hpp"
#include "base/formats/csv/numbers.hpp"

namespace troupe::engines {

namespace {

constexpr std::size_t largest_table = std::size_t{64} << 20;

std::string read_text(const std::string& path) {
  formats::byte_source source{path};
  std::string text;
  while (!source.ended()) {
    source.read_more(text, clock::time_point::max());
    if (text.size() > largest_table)
      base::refuse({path}, "a warm start may have at most {} MiB", largest_table >> 20);
  }
  if (formats::ends_lines_with_cr(text))
    std::ranges::replace(text, '\r', '\n');
  return text;
}

/// Rows that are left out for one kind of cause.
struct omission {
  std::uint64_t rows = 0;
  std::string first;

  void add(const place& where, std::string_view cause) {
    if (rows++ == 0)
      first = input_error{where, cause}.what();
  }
};

class known_table {
 public:
  known_table(const std::string& path, const problem& spec)
      : spec_{spec},
        where_{formats::display_name(path)},
        text_{read_text(path)},
        dialect_{formats::detect_dialect(text_, true, {.column = "value"}, where_.file)} {
    for (const std::string& name : spec.objective_names())
      columns_.push_back(require_column(name));
    for (const search_parameter& each : spec.space)
      columns_.push_back(require_column(each.name));
    violations_ = dialect_.find_column("violation");
    read_rows();
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    std::vector<std::string> lines;
    for (const omission* each : {&unscored_, &outside_}) {
      if (each->rows > 0)
        lines.push_back(
            fmt::format("{}; {} left out", each->first, base::counted(each->rows, "such row")));
    }
    for (std::size_t at = 0; at < dialect_.names.size(); ++at) {
      const std::string& name = dialect_.names[at];
      if (!name.empty() && std::ranges::count(columns_, at) == 0 && at != violations_ &&
          !formats::same_letters(name, "evaluation") && !formats::same_letters(name, "failure")) {
        lines.push_back(
            fmt::format("{}: the column {} is no parameter of this search, and is ignored",
                        where_.file, base::quote(name)));
      }
    }
    return lines;
  }

  std::vector<std::vector<double>> points;
  std::vector<known_result> results;

 private:
  [[nodiscard]] std::size_t require_column(const std::string& name) const {
    if (const std::optional<std::size_t> found = dialect_.find_column(name))
      return *found;
    base::refuse(where_, "a warm start needs the column '{}'; the columns are {}", name,
                 dialect_.names.empty() ? "missing" : dialect_.list_columns());
  }

  void read_rows() {
    std::string_view rest = std::string_view{text_}.substr(dialect_.data_start);
    where_.line =
        1 + std::ranges::count(std::string_view{text_}.substr(0, dialect_.data_start), '\n');
    for (; !rest.empty(); where_.line += std::ranges::count(row_.text, '\n')) {
      row_.take(rest, dialect_.syntax());
      if (row_.fault != nullptr)
        throw input_error{where_, "a quote is not closed at the end of its cell"};
      if (row_.filled() == 0 || dialect_.is_header(row_))
        continue;
      if (formats::is_totals(row_))
        unscored_.add(where_, "this row has totals");
      else
        read_row();
    }
    if (points.empty()) {
      base::refuse({where_.file}, "no row has a point of this search and its value{}",
                   outside_.rows > 0 ? "; " + outside_.first : "");
    }
  }

  void read_row() {
    const auto beyond =
        std::span{row_.cells}.subspan(std::min(row_.cells.size(), dialect_.names.size()));
    if (row_.cells.size() <= std::ranges::max(columns_) ||
        std::ranges::any_of(beyond,
                            [](const formats::csv_cell& each) { return !each.text.empty(); })) {
      base::refuse(where_, "this row has {}, and the header {}",
                   base::counted(row_.cells.size(), "cell"), dialect_.names.size());
    }
    known_result result;
    for (const std::size_t column : std::span{columns_}.first(spec_.objectives)) {
      if (is_blank(column))
        return unscored_.add(where_, "this row has no value");
      result.values.push_back(number_in(column));
    }
    if (violations_ && !is_blank(*violations_))
      result.violation = std::max(0.0, number_in(*violations_));
    std::vector<double> point;
    for (const search_parameter& each : spec_.space) {
      const std::size_t column = columns_[spec_.objectives + point.size()];
      const std::optional<double> found =
          each.choices.empty() ? number_in(column) : choice_in(each, column);
      if (!found) {
        return outside_.add(where_, fmt::format("'{}' has no choice {}", each.name,
                                                base::quote(row_.cells[column].value())));
      }
      point.push_back(*found);
    }
    try {
      spec_.space.check(point);
    } catch (const input_error& cause) {
      return outside_.add(where_, cause.what());
    }
    points.push_back(std::move(point));
    results.push_back(std::move(result));
  }

  [[nodiscard]] bool is_blank(std::size_t column) const {
    return column >= row_.cells.size() || formats::is_missing(row_.cells[column].text);
  }

  static std::optional<double> number_with(std::string_view text, char mark) {
    if (std::string plain; formats::respell_number(text, mark, plain))
      return base::parse_number<double>(plain);
    return mark == '.' || text.find('.') == text.npos ? base::parse_number<double>(text)
                                                      : std::nullopt;
  }

  [[nodiscard]] double number_in(std::size_t column) const {
    const std::string_view text = row_.cells[column].text;
    const char mark = dialect_.decimal != 0 ? dialect_.decimal : '.';
    const std::optional<double> number = number_with(text, mark);
    const auto refuse = [&](std::string_view cause) {
      base::refuse(where_, "{} in the column {} {}", base::quote(text),
                   base::quote(dialect_.names[column]), cause);
    };
    if (!number || std::isnan(*number))
      refuse("is no number");
    if (dialect_.decimal == 0 && text.find(',') != text.npos && number_with(text, ','))
      refuse("may have a decimal comma or a group of thousands; write it with a point or none");
    return *number;
  }

  [[nodiscard]] std::optional<double> choice_in(const search_parameter& declared,
                                                std::size_t column) const {
    std::string word = row_.cells[column].value();
    if (const std::optional<double> position = position_of_choice(declared, word))
      return position;
    // Troupe's own CSV guards a word that a spreadsheet would run, and a spreadsheet respells
    // numbers.
    if (word.starts_with('\''))
      word.erase(0, 1);
    else if (const auto number = dialect_.decimal == ',' ? number_with(word, ',') : std::nullopt)
      word = fmt::to_string(*number);
    return position_of_choice(declared, word);
  }

  const problem& spec_;
  place where_;
  const std::string text_;
  const formats::csv_dialect dialect_;
  std::vector<std::size_t> columns_;  // The objectives', and then the parameters'.
  std::optional<std::size_t> violations_;
  formats::csv_record row_;
  omission unscored_;
  omission outside_;
};

}  // namespace

std::vector<std::string> add_warm_start(const std::string& path, problem& spec) {
  known_table table{path, spec};
  optimizer_options& options = spec.options;
  options.evaluations += table.points.size();
  std::erase_if(options.starts, [&](const std::vector<double>& start) {
    return std::ranges::count(table.points, start) > 0;
  });
  options.starts.insert(options.starts.begin(), table.points.begin(), table.points.end());
  spec.known = std::move(table.results);
  return table.warnings();
}

}  // namespace troupe::engines
