#include "base/formats/vw/table_parser.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "base/core/messages.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/csv/numbers.hpp"
#include "base/formats/csv/records.hpp"
#include "base/formats/vw/batch_builder.hpp"

// Pointers here are positions in a padded block, never C strings.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)

namespace troupe::formats {

namespace {

using base::quote;

/// Appends a cell as part of a feature's name, with `_` for each `:`, `|` and run of blanks.
/// Returns false if it is not UTF-8 text.
bool append_word(csv_cell cell, std::string& word) {
  for (std::string_view rest = cell.text; !rest.empty();) {
    const auto special = std::ranges::find_if(
        rest, [](char c) { return c <= ' ' || c > '~' || c == ':' || c == '|' || c == '"'; });
    word.append(rest.data(), static_cast<std::size_t>(special - rest.begin()));
    rest = {special, rest.end()};
    if (rest.empty())
      break;
    const char c = rest.front();
    std::size_t size = 1;
    if (padding_size(rest) > 0) {
      for (size = 0; padding_size(rest.substr(size)) > 0;)
        size += padding_size(rest.substr(size));
      word += '_';
    } else if (c == '\0' || (c & 0x80) != 0) {
      size = character_size(rest);
      if (size == 0)
        return false;
      word.append(rest, 0, size);
    } else {
      word += c == ':' || c == '|' ? '_' : c;
      size = c == '"' && cell.quoted ? 2 : 1;
    }
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return true;
}

/// Spreadsheets and data frames each write truth values in their own case.
csv_cell with_plain_truth(const csv_cell& cell) {
  if (cell.text == "TRUE" || cell.text == "True")
    return {"true"};
  return cell.text == "FALSE" || cell.text == "False" ? csv_cell{"false"} : cell;
}

/// Adds the bytes that a scanner may read past the end, and returns the text without them.
std::string_view pad(std::string& text) {
  text.append(text_block::padding, '\n');
  return {text.data(), text.size() - text_block::padding};
}

std::string_view name_of_mark(char decimal) {
  return decimal == '.' ? "point" : "comma";
}

class table_parser : batch_builder {
 public:
  example_batch parse(const text_block& block, const csv_layout& layout,
                      const parse_settings& settings) {
    std::string_view rest = block.text();
    begin_batch(rest.size(), settings);
    layout_ = &layout;
    if (block.index == 0) {
      const std::string_view heading = rest.substr(0, layout.dialect.data_start);
      notes_.lines = static_cast<std::uint32_t>(std::ranges::count(heading, '\n'));
      rest.remove_prefix(heading.size());
    }
    if (describe_columns() || block.index > 0) {
      last_row_ = {};
      parse_rows(rest);
      row_.take(last_row_, dialect().syntax());
      notes_.totals_line = is_totals(row_) ? last_line_ : 0;
      note_stray_text();
      notes_.numeric_tag_line = 0;  // A column of tags may well hold numbers.
    } else {
      notes_.bad_line = static_cast<std::uint32_t>(layout.dialect.header_line);
      notes_.bad_cause = fmt::format("the header {}", not_utf8);
    }
    return finish_batch(block.index);
  }

 private:
  struct column {
    std::string space;
    std::string name;
    std::uint32_t seed = 0;
    std::uint32_t id = 0;  // Of a number in this column.
    column_type type = column_type::automatic;

    // Of its cells in this block.
    std::size_t numbers = 0;
    std::size_t texts = 0;
    std::string_view first_text{};
    std::uint32_t first_text_line = 0;
  };

  void note_stray_text() {
    for (const column& each : columns_) {
      if (each.texts == 0 || each.texts > each.numbers || !is_kept(each.space.front()))
        continue;
      notes_.stray_line = each.first_text_line;
      notes_.stray_cause = fmt::format(
          "{} is read as a category, though column {} mostly holds numbers; leave a missing "
          "number's cell empty",
          quote(each.first_text), quote(each.name));
      return;
    }
  }

  [[nodiscard]] bool is_kept(char group) const {
    return settings_->keep.empty() ? settings_->ignore.find(group) == std::string::npos
                                   : settings_->keep.find(group) != std::string::npos;
  }

  /// Returns false if a name is not UTF-8 text.
  bool describe_columns() {
    bool valid = true;
    columns_.clear();
    weight_column_.reset();
    for (const table_column& each : layout_->columns) {
      if (each.type == column_type::weight)
        weight_column_ = columns_.size();
      const std::string_view title = each.name;
      column& added = columns_.emplace_back(column{.type = each.type});
      const std::size_t bar = title.find('|');
      const bool split = bar > 0 && bar < title.size() - 1 && !title.empty();
      valid &= append_word({split ? title.substr(0, bar) : title}, added.space);
      valid &= append_word({split ? title.substr(bar + 1) : title}, added.name);
      added.seed = hash(pad(word_ = added.space), 0);
      added.id = hash(pad(word_ = added.name), added.seed);
    }
    return valid;
  }

  [[nodiscard]] const csv_dialect& dialect() const { return layout_->dialect; }

  void parse_rows(std::string_view rest) {
    while (!rest.empty()) {
      row_.take(rest, dialect().syntax());
      ++notes_.lines;
      begin_example();
      try {
        parse_row();
      } catch (bad_line& bad) {
        // Nobody can tell where the next row starts, so this cannot be skipped.
        const bool lost = row_.fault != nullptr || row_.text.size() > longest_line;
        if (lost)
          notes_.bad_line = notes_.skipped = 0;
        const std::string_view before{row_.text.data(), bad.at};
        drop_example(notes_.lines + static_cast<std::uint32_t>(std::ranges::count(before, '\n')),
                     before.size() - (before.rfind('\n') + 1) + 1, std::move(bad.cause));
        if (lost || !settings_->skip_bad_lines)
          return;
        ++notes_.skipped;
      }
      if (row_.has_quotes)
        notes_.lines += static_cast<std::uint32_t>(
            std::ranges::count(row_.text.substr(0, row_.text.size() - 1), '\n'));
    }
  }

  void parse_row() {
    if (row_.fault != nullptr)
      refuse(row_.fault, "{}", unclosed_quote);
    if (row_.text.size() > longest_line)
      refuse(row_.text.data(), "the row is longer than {} MiB", longest_line >> 20);
    if (row_.filled() == 0 || dialect().is_header(row_)) {
      ++notes_.blank_lines;
      return;
    }
    last_row_ = row_.text;
    last_line_ = notes_.lines;
    if (row_.cells.size() < columns_.size())
      refuse_width(row_.text.data());
    reserve(columns_.size() + row_.text.size() / 2 + 1);
    for (std::size_t index = 0; index < row_.cells.size(); ++index) {
      const csv_cell& cell = row_.cells[index];
      if (cell.text.empty())
        continue;
      if (index >= columns_.size())
        refuse_width(cell.text.data());
      parse_cell(cell, index);
    }
    if (weight_column_ && header_.labelled() && row_.cells[*weight_column_].text.empty())
      refuse(row_.text.data(), "the row has a label, but no weight");
    finish_example(row_.text.data());
  }

  [[noreturn]] void refuse_width(const char* at) const {
    const bool wide = row_.cells.size() > columns_.size();
    refuse(
        at, "the table has {} columns, but this row has {}{}", columns_.size(), row_.cells.size(),
        wide ? fmt::format("; a cell with {} in it needs quotes", quote({&dialect().delimiter, 1}))
             : "");
  }

  void parse_cell(const csv_cell& cell, std::size_t index) {
    column& where = columns_[index];
    if (where.type == column_type::label)
      parse_label(cell);
    else if (where.type == column_type::weight)
      parse_weight(cell.text);
    else if (where.type == column_type::tag)
      parse_tag(cell);
    else if (where.name.empty() && index > 0)
      refuse(cell.text.data(), "{} is in a column without a name", quote(cell.text));
    else if (where.name.empty() || where.type == column_type::ignored)
      return;
    else if (where.type == column_type::text)
      parse_words(cell, where);
    else
      parse_feature(cell, where);
  }

  void parse_label(const csv_cell& cell) {
    const std::string_view text = cell.text;
    if (!settings_->labels.empty())
      return set_named_label(cell.value(), text.data());
    if (const std::vector<std::string>& names = layout_->labels; !names.empty()) {
      std::optional<std::size_t> at = find_label(names, cell.value());
      if (!at)
        at = find_label(names, as_whole_number(cell).value());
      if (!at) {
        refuse(text.data(), "the label {} is none of the model's, which are {}", quote(text),
               csv_dialect{.names = names}.list_columns());
      }
      const auto position = static_cast<float>(*at);
      return set_label(settings_->classes > 0 ? position + 1 : 2 * position - 1, text);
    }
    const std::optional<float> label = number_in(text);
    if (!label || std::isnan(*label))
      refuse(text.data(), "the label {} is not a number", quote(text));
    if (*label == 0 && settings_->classes > 0) {
      refuse(text.data(),
             "the label 0 comes too late to show that the classes count from 0; shuffle the rows, "
             "or list the classes in --named_labels");
    }
    set_label(*label, text);
  }

  void parse_weight(std::string_view text) {
    const std::optional<float> weight = number_in(text);
    if (!weight || !(*weight >= 0 && *weight <= largest_value))
      refuse(text.data(), "the weight {} is not a finite number of at least 0", quote(text));
    header_.importance = *weight;
  }

  /// A tag must stay on the line of its prediction.
  void parse_tag(const csv_cell& cell) {
    tag_text_ = cell.value();
    std::ranges::replace_if(tag_text_, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    tag_ = pad(tag_text_);
  }

  void parse_words(const csv_cell& cell, const column& where) {
    for (std::string_view rest = cell.text; !rest.empty();) {
      std::size_t size = 0;
      while (size < rest.size() && padding_size(rest.substr(size)) == 0)
        ++size;
      word_.clear();
      append_text({rest.substr(0, size), cell.quoted});
      const std::string_view name = pad(word_);
      add_feature(where, name, hash(name, where.seed), 1);
      rest = trimmed(rest.substr(size));
    }
  }

  void parse_feature(const csv_cell& cell, column& where) {
    if (const auto number =
            where.type == column_type::automatic ? number_in(cell.text) : std::nullopt) {
      if (std::abs(*number) > largest_value) {
        refuse(cell.text.data(),
               "the value {} or its square is not finite; if it is a code, give its column to "
               "--categorical",
               quote(cell.text));
      }
      ++where.numbers;
      has_large_value_ |= std::abs(*number) > safe_to_cube;
      if (*number != 0 && !std::isnan(*number))
        add_feature(where, where.name, where.id, *number);
      return;
    }
    if (where.texts++ == 0) {
      where.first_text = cell.text;
      where.first_text_line = notes_.lines;
    }
    word_.assign(where.name) += '=';
    append_text(
        with_plain_truth(where.type == column_type::category ? as_whole_number(cell) : cell));
    const std::string_view name = pad(word_);
    add_feature(where, name, murmur3(name, where.seed), 1);
  }

  void append_text(const csv_cell& cell) {
    if (!append_word(cell, word_)) {
      const bool zero = cell.text.find('\0') != std::string_view::npos;
      refuse(cell.text.data(), "the cell {}", zero ? "has a zero byte" : not_utf8);
    }
  }

  void add_feature(const column& where, std::string_view name, std::uint32_t id, float value) {
    ids_[features_] = id;
    values_[features_++] = value;
    add_segment(static_cast<unsigned char>(where.space.front()), features_ - 1);
    if (settings_->keep_names)
      name_feature(where.space, name);
  }

  /// A data frame writes whole numbers as 53.0 once their column has a missing value. Three zeros
  /// may be a group of thousands, and stay.
  static csv_cell as_whole_number(const csv_cell& cell) {
    const std::size_t sign = cell.text.starts_with('-') ? 1 : 0;
    const std::size_t end = cell.text.find_first_not_of("0123456789", sign);
    if (end == sign || end == std::string_view::npos)
      return cell;
    const std::string_view zeros = cell.text.substr(end + 1);
    const bool whole = (cell.text[end] == '.' || cell.text[end] == ',') && !zeros.empty() &&
                       zeros.size() != 3 && zeros.find_first_not_of('0') == std::string_view::npos;
    return whole ? csv_cell{cell.text.substr(0, end)} : cell;
  }

  /// Nothing if the cell is text. Throws `bad_line` if it can be read in two ways.
  std::optional<float> number_in(std::string_view text) {
    if (const char first = static_cast<char>(text.front() | 0x20); first >= 'a' && first <= 'z') {
      // Only the spellings that programs write, because Nan and Infinity are also names.
      if (text == "nan" || text == "NaN" || text == "inf" || text == "Inf")
        return to_number(text);
      return std::nullopt;
    }
    // Where commas separate the cells, 1.234 means what it says until decimal commas turn up.
    const char mark = dialect().decimal;
    const bool point = mark == '.' || (mark == 0 && dialect().delimiter == ',');
    if (const auto plain = to_number(text);
        plain && (point || text.find('.') == std::string_view::npos))
      return plain;
    if (mark == 0)
      return number_with_either_mark(text);
    const std::optional<float> number = number_with(text, mark);
    if (!number && !dialect().decimal_given && proven_mark(text) != 0) {
      refuse(text.data(),
             "{0} has a decimal {1}, but other numbers have a {2}; correct it, or say --decimal "
             "{2} to read it as text",
             quote(text), name_of_mark(other_mark(mark)), name_of_mark(mark));
    }
    return number;
  }

  std::optional<float> number_with_either_mark(std::string_view text) {
    const std::optional<float> with_point = number_with(text, '.');
    const std::optional<float> with_comma = number_with(text, ',');
    if (with_point && with_comma && *with_point != *with_comma) {
      refuse(text.data(), "{} may be {} or {}; say --decimal point or --decimal comma", quote(text),
             *with_point, *with_comma);
    }
    // Points alone, as in 192.168.100.200, do not make a number.
    return with_point || proven_mark(text) == 0 ? with_point : with_comma;
  }

  std::optional<float> number_with(std::string_view text, char decimal) {
    return respell_number(text, decimal, word_) ? to_number(pad(word_)) : std::nullopt;
  }

  const csv_layout* layout_ = nullptr;
  std::vector<column> columns_;
  std::optional<std::size_t> weight_column_;
  csv_record row_;
  std::string_view last_row_;  // Of those that are not empty.
  std::uint32_t last_line_ = 0;
  std::string tag_text_;
  std::string word_;
};

}  // namespace

std::optional<std::size_t> find_label(const std::vector<std::string>& labels,
                                      std::string_view name) {
  const auto found =
      std::ranges::find_if(labels, [&](const auto& each) { return same_letters(each, name); });
  return found == labels.end() ? std::nullopt : std::optional{found - labels.begin()};
}

example_batch parse_table(const text_block& block, const csv_layout& layout,
                          const parse_settings& settings) {
  thread_local const auto scratch = std::make_unique<table_parser>();
  if (!layout.groups)
    return scratch->parse(block, layout, settings);
  parse_settings regrouped = settings;
  std::tie(regrouped.ignore, regrouped.keep) = *layout.groups;
  return scratch->parse(block, layout, regrouped);
}

}  // namespace troupe::formats

// NOLINTEND(bugprone-suspicious-stringview-data-usage)
