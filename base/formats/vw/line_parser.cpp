#include "base/formats/vw/line_parser.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>

#include "base/core/messages.hpp"
#include "base/formats/vw/batch_builder.hpp"
#include "base/formats/vw/feature_scanner.hpp"

// Pointers here are positions in a padded block, never C strings.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)

namespace troupe::formats {

namespace {

using base::quote;

/// Takes the next word off the front of `rest`. It is empty if none is left.
std::string_view take_word(std::string_view& rest) {
  const char* const limit = rest.data() + rest.size();
  const char* const first = std::find_if_not(rest.data(), limit, is_blank);
  const char* const last = std::find_if(first, limit, is_blank);
  rest = {last, limit};
  return {first, last};
}

/// Other control characters may be part of a name, but these mean that lines were not split right.
void refuse_stray_bytes(std::string_view text) {
  if (const std::size_t at = text.find('\r'); at != std::string_view::npos)
    refuse(&text[at], "a carriage return inside the line; end lines with LF or CRLF");
  if (const std::size_t at = text.find('\0'); at != std::string_view::npos)
    refuse(&text[at], "a zero byte; the input is not UTF-8 text");
}

class parser : batch_builder {
 public:
  example_batch parse(const text_block& block, const parse_settings& settings,
                      bool weighted_labels) {
    weighted_labels_ = weighted_labels;
    begin_batch(block.text().size(), settings);
    parse_lines(block.text());
    return finish_batch(block.index);
  }

 private:
  struct open_namespace {
    std::string_view name;
    float scale;
    std::uint32_t seed;
    std::uint32_t next_unnamed;
  };

  void parse_lines(std::string_view text) {
    while (!text.empty()) {
      std::string_view line = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(line.size() + 1, text.size()));
      ++notes_.lines;
      begin_example();
      try {
        if (line.size() > longest_line)
          refuse(line.data(), "the line is longer than {} MiB", longest_line >> 20);
        // Files that were joined with cat have a byte-order mark in the middle.
        if (line.starts_with("\xef\xbb\xbf"))
          line.remove_prefix(3);
        parse_line(line);
      } catch (bad_line& bad) {
        drop_example(notes_.lines, static_cast<std::size_t>(bad.at - line.data()) + 1,
                     std::move(bad.cause));
        if (!settings_->skip_bad_lines)
          return;
        ++notes_.skipped;
      }
    }
  }

  void parse_line(std::string_view line) {
    // Control-Z ends a file from DOS.
    while (!line.empty() && (line.back() == '\r' || line.back() == '\x1a' || is_blank(line.back())))
      line.remove_suffix(1);
    if (line.empty()) {
      ++notes_.blank_lines;
      return;
    }
    end_ = line.data() + line.size();
    if (const std::size_t bar = line.find('|');
        bar != std::string_view::npos && !has_comment(line.substr(0, bar))) {
      parse_header(line.substr(0, bar));
      parse_namespaces(line.data() + bar);
    } else {
      refuse_stray_bytes(line);
      if (line.front() == '#')
        return;
      parse_libsvm(line);
    }
    finish_example(line.data());
  }

  /// Whether the text before a line's first bar is LIBSVM with a comment. In a header, only the tag
  /// or a row name can start with `#`.
  static bool has_comment(std::string_view header) {
    std::size_t at = header.find('#');
    while (at != std::string_view::npos && at > 0 && !is_blank(header[at - 1]))
      at = header.find('#', at + 1);
    if (at == std::string_view::npos)
      return false;
    return header.substr(0, at).find(':') != std::string_view::npos ||
           (header.find(' ', at) != std::string_view::npos &&
            header.find('\t', at) == std::string_view::npos);
  }

  // Headers

  void parse_header(std::string_view header) {
    std::string_view rest = without_row_name(header);
    for (int position = 0;; ++position) {
      const std::string_view word = take_word(rest);
      if (word.empty())
        return;
      std::string_view after = rest;
      if (rest.empty() || (word.front() == '\'' && take_word(after).empty())) {
        tag_ = word.substr(word.front() == '\'' ? 1 : 0);
        return;
      }
      parse_header_number(word, position);
    }
  }

  /// Vowpal Wabbit drops everything up to the first tab. That suits a row name, but loses a label.
  static std::string_view without_row_name(std::string_view header) {
    const auto tab = std::ranges::find(header, '\t');
    if (tab == header.end())
      return header;
    std::string_view before{header.begin(), tab};
    const std::string_view after{tab + 1, header.end()};
    std::string_view rest = after;
    const std::string_view first = take_word(before);
    if (first.empty() || !to_number(take_word(rest)) || rest.empty())
      return header;
    if (!to_number(first))
      return after;
    if (header.find(' ') != std::string_view::npos) {
      refuse(first.data(), "{} before the tab may be a row name or the label; remove it or the tab",
             quote(first));
    }
    return header;
  }

  void parse_header_number(std::string_view word, int position) {
    static constexpr std::array names{"label", "importance", "base"};
    if (position == 0 && !settings_->labels.empty())
      return set_named_label(word, word.data());
    if (position == 2 && settings_->classes > 0)
      refuse(word.data(), "{} follows the class and importance; expected '|'", quote(word));
    if (position >= static_cast<int>(names.size()))
      refuse(word.data(), "{} follows the label, importance and base; expected '|'", quote(word));
    const char* const name = names[static_cast<std::size_t>(position)];
    const std::optional<float> number = to_number(word);
    if (!number || std::isnan(*number))
      refuse(word.data(), "the {} {} is not a number{}", name, quote(word), comma_hint(word));
    if (position == 0) {
      set_label(*number, word);
      return;
    }
    if (std::abs(*number) > largest_value)
      refuse(word.data(), "the {} {} or its square is not finite", name, quote(word));
    if (position == 1 && *number < 0)
      refuse(word.data(), "the importance {} is negative", quote(word));
    (position == 1 ? header_.importance : header_.base) = *number;
  }

  static std::string_view comma_hint(std::string_view word) {
    const bool decimal = std::ranges::count(word, ',') == 1 &&
                         word.find_first_not_of("0123456789+-eE,") == std::string_view::npos;
    return decimal ? "; write decimals with a point, and no thousands separator" : "";
  }

  // Features

  [[nodiscard]] bool ends_feature(const char* at) const {
    return is_blank(*at) || at == end_ || *at == '|';
  }

  [[nodiscard]] std::string_view word_at(const char* start) const {
    const char* at = start;
    while (!ends_feature(at))
      ++at;
    return {start, at};
  }

  /// The blank, `:`, `|` or end of line after a name.
  [[gnu::always_inline]] const char* name_end(const char* start) const {
    const char* at = find_delimiter(start);
    while (static_cast<unsigned char>(*at) < ' ' && at != end_ && *at != '\t') [[unlikely]] {
      refuse_stray_bytes({at, 1});
      at = find_delimiter(at + 1);
    }
    return at;
  }

  void parse_namespaces(const char* at) {
    while (at != end_) {
      const std::string_view name{at + 1, name_end(at + 1)};
      at = name.data() + name.size();
      float scale = 1;
      if (*at == ':') {
        const std::string_view word = word_at(at + 1);
        scale = to_number(word).value_or(no_label);
        if (name.empty())
          refuse(at, "a scale needs a namespace name before it");
        if (!std::isfinite(scale))
          refuse(word.data(), "the scale {} is not a finite number", quote(word));
        at = word.data() + word.size();
      }
      const std::uint32_t first = features_;
      const std::uint32_t seed = name.empty() ? 0 : hash(name, 0);
      at = parse_features(at, {name, scale, seed, seed});
      add_segment(static_cast<unsigned char>(name.empty() ? ' ' : name.front()), first);
    }
  }

  /// Reads up to the next `|` or the end of the line, and returns that position.
  const char* parse_features(const char* at, open_namespace space) {
    const bool scans =
        can_scan_ && space.scale == 1 && !settings_->keep_names && !settings_->hash_all;
    // Here `at` is always on the byte that ended the last word.
    while (at != end_ && *at != '|') {
      const char* const scanned = scans && at[1] != '|' ? scan_features(at, space) : at;
      at = scanned != at ? scanned : parse_feature(at + 1, space);
    }
    return at;
  }

  /// Reads any number of words after the blank at `at`, and returns their end.
  const char* scan_features(const char* at, open_namespace& space) {
    const std::size_t first = features_;
    const std::size_t count = scanner_.scan(at, end_, space.seed, &ids_[first], &values_[first]);
    if (scanner_.has_read_all())
      features_ += static_cast<std::uint32_t>(count);
    for (std::size_t word = 0; !scanner_.has_read_all() && word < count; ++word) {
      if (values_[first + word] == 0) {
        parse_feature(at + scanner_.place_before(word) + 1, space);
      } else {
        ids_[features_] = ids_[first + word];
        values_[features_++] = values_[first + word];
      }
    }
    return at + scanner_.place_before(count);
  }

  /// Reads one word, which may be empty, and returns its end.
  [[gnu::always_inline]] const char* parse_feature(const char* start, open_namespace& space) {
    const char* at = name_end(start);
    if (at == start && *at != ':')
      return at;
    const std::string_view name{start, at};
    std::string_view text;
    std::uint32_t id = at == start ? space.next_unnamed++ : hash(name, space.seed);
    float value = space.scale;
    if (*at == ':') {
      const scanned_number number = scan_number(at + 1, end_);
      if (number.end != at + 1 && ends_feature(number.end)) [[likely]] {
        value *= number.value;
        at = number.end;
      } else {
        text = text_value(start, at + 1, number);
        id = hash(text, id);
        value = 1;
        at = text.data() + text.size();
      }
    }
    if (!(std::abs(value) <= safe_to_cube)) [[unlikely]]
      value = unusual_value(value, start);
    // A branch, so that the next feature need not wait for this one's value.
    if (value != 0) [[likely]] {
      ids_[features_] = id;
      values_[features_++] = value;
      if (settings_->keep_names) [[unlikely]]
        name_feature(space.name, name, text);
    }
    return at;
  }

  /// The `text` of `name:text`, unless it is a number gone wrong.
  std::string_view text_value(const char* feature, const char* start, scanned_number number) const {
    const std::string_view word = word_at(start);
    if (word.empty())
      refuse(start, "no value after the colon in {}", quote(word_at(feature)));
    const char* const end = name_end(start);
    // The start of a word like "info" or "nancy" reads as a number.
    const bool numeric = number.end != start && (is_digit(number.end[-1]) || number.end[-1] == '.');
    if (numeric || *end == ':') {
      refuse(start, "the value {} in {} is not a number{}", quote(word), quote(word_at(feature)),
             comma_hint(word));
    }
    if (word.starts_with("\xe2\x88\x92") && is_digit(start[3]))
      refuse(start, "the value {} starts with a typographic minus sign; use '-'", quote(word));
    return word;
  }

  float unusual_value(float value, const char* feature) {
    const std::string_view word = word_at(feature);
    if (std::abs(value) > largest_value) {
      refuse(feature + (word.find(':') + 1), "the value of {} or its square is not finite",
             quote(word));
    }
    has_large_value_ = true;
    return std::isnan(value) ? 0 : value;
  }

  /// A line without `|`: `[LABEL[:IMPORTANCE]] [qid:N] INDEX:VALUE... [# comment]`, or a label and
  /// a tag.
  void parse_libsvm(std::string_view line) {
    const std::uint32_t first_feature = features_;
    std::string_view rest = line;
    for (bool first = true;; first = false) {
      const std::string_view word = take_word(rest);
      if (word.empty() || word.front() == '#')
        break;
      const std::size_t colon = word.find(':');
      if (first && weighted_labels_ && colon != std::string_view::npos &&
          to_number(word.substr(0, colon))) {
        parse_header_number(word.substr(0, colon), 0);
        parse_header_number(word.substr(colon + 1), 1);
        continue;
      }
      if (colon != std::string_view::npos && colon > 0 &&
          std::all_of(word.begin(), word.begin() + colon, is_digit))
        add_indexed(word, colon);
      else if (first && (to_number(word) || !settings_->labels.empty()))
        parse_header_number(word, 0);
      else if (rest.empty() && (word.front() == '\'' || (first && word.starts_with("save"))))
        tag_ = word.substr(word.front() == '\'' ? 1 : 0);
      else if (!word.starts_with("qid:"))
        refuse(word.data(), "the line has no '|', and {} is not LIBSVM's {}{}", quote(word),
               first ? "label" : "INDEX:VALUE", first ? table_hint(line) : "");
    }
    add_segment(' ', first_feature);
  }

  static std::string_view table_hint(std::string_view line) {
    const bool table = line.find_first_of(",;\t") != std::string_view::npos &&
                       line.find(':') == std::string_view::npos;
    return table ? "; to read a table, give --label COLUMN or --format csv" : "";
  }

  void add_indexed(std::string_view word, std::size_t colon) {
    const std::string_view text = word.substr(colon + 1);
    const std::optional<float> number = to_number(text);
    if (!number)
      refuse(text.data(), "the value {} is not a number{}", quote(text), comma_hint(text));
    const float value =
        std::abs(*number) <= safe_to_cube ? *number : unusual_value(*number, word.data());
    ids_[features_] = hash(word.substr(0, colon), 0);
    values_[features_] = value;
    features_ += value != 0 ? 1 : 0;
    if (settings_->keep_names && value != 0)
      name_feature({}, word.substr(0, colon));
  }

  const char* end_ = nullptr;  // Of the line being parsed.
  bool weighted_labels_ = false;
  feature_scanner scanner_;
  bool can_scan_ = feature_scanner::is_available();
};

}  // namespace

bool has_weighted_labels(std::string_view start) {
  start = start.substr(0, bytes_to_judge_by);
  while (!start.empty()) {
    const std::string_view line = start.substr(0, start.find('\n'));
    start.remove_prefix(std::min(line.size() + 1, start.size()));
    const std::size_t end = line.find_first_not_of("0123456789.", 1);
    if ((line.starts_with('-') || line.starts_with('+')) && end > 1 && end != line.npos &&
        line[end] == ':' && line.substr(0, line.find('#')).find('|') == line.npos)
      return true;
  }
  return false;
}

example_batch parse_examples(const text_block& block, const parse_settings& settings,
                             bool weighted_labels) {
  // Behind a pointer, or each use of a member would look up the thread's storage again.
  thread_local const auto scratch = std::make_unique<parser>();
  return scratch->parse(block, settings, weighted_labels);
}

example_batch parse_example(std::string_view line, const parse_settings& settings) {
  example_batch batch =
      parse_examples(text_block::copy_of(0, line), settings, has_weighted_labels(line));
  if (batch.notes.bad_line > 0)
    base::refuse({}, "column {}: {}", batch.notes.bad_column, batch.notes.bad_cause);
  if (batch.size() != 1)
    base::refuse({}, "expected one example, but the text has {}", batch.size());
  return batch;
}

}  // namespace troupe::formats

// NOLINTEND(bugprone-suspicious-stringview-data-usage)
