#include "base/formats/csv/records.hpp"

#include <algorithm>
#include <array>

namespace troupe::formats {

namespace {

constexpr std::size_t none = std::string_view::npos;

/// Two no-break spaces, a zero-width space and a byte-order mark.
constexpr std::array<std::string_view, 4> wide_blanks{"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b",
                                                      "\xef\xbb\xbf"};

bool is_visible_ascii(char c) {
  return c > ' ' && c < '\x7f';
}

std::size_t skip_padding(std::string_view text, std::size_t at, char delimiter) {
  while (at < text.size() && !is_visible_ascii(text[at]) && text[at] != delimiter &&
         text[at] != '\n' && padding_size(text.substr(at)) > 0)
    at += padding_size(text.substr(at));
  return at;
}

std::size_t cell_end(std::string_view text, std::size_t at, char delimiter) {
  while (at < text.size() && text[at] != delimiter && text[at] != '\n')
    ++at;
  return at;
}

std::size_t closing_quote(std::string_view text, std::size_t from) {
  std::size_t at = text.find('"', from);
  while (at != none && at + 1 < text.size() && text[at + 1] == '"')
    at = text.find('"', at + 2);
  return at;
}

}  // namespace

std::size_t padding_size(std::string_view text) {
  if (text.empty())
    return 0;
  // Control-Z ends a file from DOS.
  if (const char c = text.front(); c == ' ' || (c >= '\t' && c <= '\r') || c == '\x1a')
    return 1;
  for (const std::string_view blank : wide_blanks) {
    if (text.starts_with(blank))
      return blank.size();
  }
  return 0;
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && !is_visible_ascii(text.front()) && padding_size(text) > 0)
    text.remove_prefix(padding_size(text));
  while (!text.empty() && !is_visible_ascii(text.back())) {
    std::size_t size = std::min<std::size_t>(text.size(), 3);
    while (size > 0 && padding_size(text.substr(text.size() - size)) != size)
      --size;
    if (size == 0)
      break;
    text.remove_suffix(size);
  }
  return text;
}

std::string csv_cell::value() const {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); at += quoted && text[at] == '"' ? 2U : 1U)
    plain += text[at];
  return plain;
}

void csv_record::take(std::string_view& rest, csv_syntax syntax) {
  const char delimiter = syntax.delimiter;
  cells.clear();
  has_quotes = false;
  fault = nullptr;
  std::size_t end = 0;
  for (std::size_t start = 0;; start = end + 1) {
    start = skip_padding(rest, start, delimiter);
    end = cell_end(rest, start, delimiter);
    csv_cell cell{rest.substr(start, end - start)};
    if (cell.text.starts_with('"') && syntax.quotes) {
      has_quotes = true;
      const std::size_t closing = closing_quote(rest, start + 1);
      const std::size_t after =
          closing == none ? rest.size() : skip_padding(rest, closing + 1, delimiter);
      const std::size_t quoted_end = cell_end(rest, after, delimiter);
      if (closing != none && after == quoted_end)
        cell = {rest.substr(start + 1, closing - start - 1), true};
      // A cell such as `"Up" again` is plain text, as long as its quotes hide no separator.
      else if (closing > end && fault == nullptr)
        fault = &rest[start];
      end = quoted_end;
    }
    cells.push_back({trimmed(cell.text), cell.quoted});
    if (end == rest.size() || rest[end] == '\n')
      break;
  }
  complete = end < rest.size();
  text = rest.substr(0, end + 1);
  rest.remove_prefix(text.size());
}

std::size_t csv_record::filled() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(cells, [](const csv_cell& cell) { return !cell.text.empty(); }));
}

std::size_t whole_records(std::string_view text, csv_syntax syntax, std::size_t enough) {
  csv_record record;
  std::size_t size = 0;
  std::size_t quote = text.find('"');
  while (size < enough) {
    const std::size_t newline = text.find('\n', size);
    if (newline == none)
      break;
    if (newline < quote) {
      size = newline + 1;
      continue;
    }
    std::string_view rest = text.substr(size);
    record.take(rest, syntax);
    if (!record.complete)
      break;
    size += record.text.size();
    quote = text.find('"', size);
  }
  return size;
}

quote_scan scan_quotes(std::string_view lines, csv_syntax syntax, bool inside) {
  if (!syntax.quotes)
    return {};
  const char delimiter = syntax.delimiter;
  quote_scan scan{inside ? none : 0};
  // Here `at` is in a quoted cell, at the start of a cell, or on the separator before one.
  for (std::size_t at = 0;; inside = false) {
    if (!inside) {
      const std::size_t quote = lines.find('"', at);
      if (scan.first_record == none) {
        if (const std::size_t newline = lines.substr(0, quote).find('\n', at); newline != none)
          scan.first_record = newline + 1;
      }
      if (quote == none)
        return scan;
      std::size_t start = quote;
      while (start > at && lines[start - 1] != delimiter && lines[start - 1] != '\n')
        --start;
      inside = skip_padding(lines, start, delimiter) == quote;
      at = quote + 1;
    }
    if (inside)
      at = closing_quote(lines, at);
    if (at == none)
      return {scan.first_record, true};
    at = cell_end(lines, at, delimiter);
  }
}

}  // namespace troupe::formats
