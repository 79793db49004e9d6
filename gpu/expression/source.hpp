#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include <fmt/format.h>

#include <troupe/error.hpp>

#include "base/core/messages.hpp"

namespace troupe::gpu::expression {

/// An expression's text, and where the user gave it.
struct source {
  std::string_view text;
  const place& where;

  /// Throws `input_error`, showing the text around the byte at `offset` with a caret under it.
  [[noreturn]] void fail(std::size_t offset, std::string_view cause) const {
    constexpr std::size_t shown_before = 60;
    constexpr std::size_t shown_after = 30;
    const std::string_view before = text.substr(0, offset);
    const std::size_t line_start = before.rfind('\n') + 1;  // `npos + 1` is 0.
    const std::size_t line_end = std::min(text.find('\n', offset), text.size());
    const std::size_t first = offset - std::min(offset - line_start, shown_before);
    std::size_t last = std::min(line_end, offset + shown_after);
    // Half a UTF-8 character would make the message invalid in JSON.
    while (last > offset && last < line_end && (text[last] & 0xc0) == 0x80)
      --last;

    std::string shown = first > line_start ? "..." : "";
    const std::size_t caret = shown.size() + offset - first;
    for (const char c : text.substr(first, last - first))
      shown += static_cast<unsigned char>(c) < ' ' || c == 0x7f ? ' ' : c;
    if (last < line_end)
      shown += "...";

    const bool one_line = text.find('\n') == std::string_view::npos;
    const std::string line =
        one_line ? "" : fmt::format("line {}, ", std::ranges::count(before, '\n') + 1);
    base::refuse(where, "{}column {} of the expression: {}\n  {}\n  {}^", line,
                 offset - line_start + 1, cause, shown, std::string(caret, ' '));
  }
};

}  // namespace troupe::gpu::expression
