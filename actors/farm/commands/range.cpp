#include "actors/farm/commands/range.hpp"

#include <algorithm>
#include <vector>

#include "base/core/messages.hpp"

namespace troupe::farm {

namespace {

/// Their differences then fit 64 bits.
constexpr std::size_t most_digits = 18;

struct decimal {
  bool negative = false;
  std::string whole;
  std::string fraction;
};

decimal read_decimal(std::string_view word, std::string_view range, const place& where) {
  decimal read{word.starts_with('-'), "", ""};
  word.remove_prefix(read.negative || word.starts_with('+') ? 1 : 0);
  const std::size_t point = std::min(word.find('.'), word.size());
  read.whole = word.substr(0, point);
  read.fraction = word.substr(std::min(point + 1, word.size()));
  const std::string digits = read.whole + read.fraction;
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos)
    base::refuse(where, "{} is not FROM:TO or FROM:TO:STEP, with numbers such as 5 or 0.25",
                 base::quote(range));
  return read;
}

}  // namespace

number_range::number_range(std::string_view text, const place& where) {
  std::vector<decimal> parts;
  std::string_view rest = text;
  for (std::size_t colon = 0; parts.size() < 2 && (colon = rest.find(':')) != rest.npos;) {
    parts.push_back(read_decimal(rest.substr(0, colon), text, where));
    rest.remove_prefix(colon + 1);
  }
  parts.push_back(read_decimal(parts.empty() ? "" : rest, text, where));
  if (parts.size() == 2)
    parts.push_back({false, "1", ""});
  for (const decimal& each : parts)
    decimals_ = std::max(decimals_, each.fraction.size());
  for (const decimal& end : {parts[0], parts[1]}) {
    if (end.whole.starts_with('0'))
      whole_digits_ = std::max(whole_digits_, end.whole.size());
  }
  const auto units = [&](const decimal& number) {
    if (number.whole.size() + decimals_ > most_digits)
      base::refuse(where, "a number of a range may have at most {} digits", most_digits);
    const std::int64_t size =
        std::stoll(fmt::format("0{}{:0<{}}", number.whole, number.fraction, decimals_));
    return number.negative ? -size : size;
  };
  first_ = units(parts[0]);
  step_ = units(parts[2]);
  const std::int64_t distance = units(parts[1]) - first_;
  if (step_ == 0 || (distance != 0 && (distance < 0) != (step_ < 0)))
    base::refuse(where,
                 "the step of {} does not lead from its start to its end; to count down, give a "
                 "negative one",
                 base::quote(text));
  size_ = static_cast<std::uint64_t>(distance / step_) + 1;
}

std::string number_range::operator[](std::uint64_t position) const {
  const std::int64_t number = first_ + static_cast<std::int64_t>(position) * step_;
  std::string text = fmt::format("{:0{}}", std::abs(number), whole_digits_ + decimals_);
  if (decimals_ > 0)
    text.insert(text.size() - decimals_, ".");
  return number < 0 ? '-' + text : text;
}

}  // namespace troupe::farm
