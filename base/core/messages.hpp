#pragma once

// The wording of messages, and the errors that carry them.

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/error.hpp>

namespace troupe::base {

/// The end of a message about an unknown name: `; did you mean 'x'?` with the nearest valid name,
/// or the list of valid names when none is near.
std::string suggest(std::string_view unknown, const std::vector<std::string>& valid);

/// The nearest valid name, or an empty string when none is near.
std::string nearest(std::string_view unknown, const std::vector<std::string>& valid);

/// A user's text in quotes, cut short and with control characters escaped, fit for a message.
std::string quote(std::string_view text);

/// Throws `input_error` with a formatted cause. `where` is empty if the input has no place.
template <class... Args>
[[noreturn]] void refuse(const place& where, fmt::format_string<Args...> cause, Args&&... args) {
  throw input_error{where, fmt::format(cause, std::forward<Args>(args)...)};
}

/// Throws `error`, for what is not the fault of the user's input.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> cause, Args&&... args) {
  throw error{fmt::format(cause, std::forward<Args>(args)...)};
}

/// Such as "1 rank" or "3 ranks".
std::string counted(std::uint64_t count, std::string_view noun);

/// The first `most` items with commas between them, and how many more there are.
template <class Range>
std::string list_some(const Range& items, std::size_t most) {
  const std::size_t shown = std::min(items.size(), most);
  return fmt::format("{}{}", fmt::join(items.begin(), items.begin() + shown, ", "),
                     shown < items.size() ? fmt::format(" and {} more", items.size() - shown) : "");
}

template <class Range, class Projection>
std::vector<std::string> texts_of(const Range& items, Projection text_of) {
  std::vector<std::string> texts(std::size(items));
  std::ranges::transform(items, texts.begin(), text_of);
  return texts;
}

std::vector<std::string> keys_of(const auto& map) {
  return texts_of(map, [](const auto& entry) { return entry.first; });
}

/// Reads an amount such as `512M` or `1.5GiB`. Units are powers of 1024.
std::optional<std::uint64_t> parse_bytes(std::string_view text);

/// The number that all of `text` spells, if any.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  return problem == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

}  // namespace troupe::base
