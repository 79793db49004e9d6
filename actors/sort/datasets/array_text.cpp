#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "actors/sort/datasets/array_file.hpp"

namespace troupe::sort {

namespace {

constexpr int half_infinity = 0x7c00;

/// The value of a binary16 number without its sign. Infinity gives the next power of two.
double half_magnitude(int bits) {
  const int exponent = bits >> 10;
  const int fraction = bits & 0x3ff;
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 0x400, exponent - 25);
}

/// The number of fewest digits that rounds to these bits.
double shortest_half(int bits) {
  if (bits >= half_infinity) {
    return bits == half_infinity ? std::numeric_limits<double>::infinity()
                                 : std::numeric_limits<double>::quiet_NaN();
  }
  const double exact = half_magnitude(bits);
  for (int digits = 1; bits > 0 && digits <= 5; ++digits) {
    const double near = std::stod(fmt::format("{:.{}g}", exact, digits));
    if (2 * near > exact + half_magnitude(bits - 1) && 2 * near < exact + half_magnitude(bits + 1))
      return near;
  }
  return exact;
}

std::string key_as_text(const sorted_run& run, std::size_t place) {
  switch (run.type) {
    case number_type::float16: {
      const std::uint16_t bits = run.keys.as<std::uint16_t>()[place];
      return fmt::format("{}{}", (bits & 0x8000) != 0 ? "-" : "", shortest_half(bits & 0x7fff));
    }
    case number_type::float32:
      return fmt::format("{}", run.keys.as<float>()[place]);
    case number_type::float64:
      return fmt::format("{}", run.keys.as<double>()[place]);
    case number_type::int32:
      return std::to_string(run.keys.as<std::int32_t>()[place]);
    case number_type::uint32:
      return std::to_string(run.keys.as<std::uint32_t>()[place]);
    case number_type::int64:
      return std::to_string(run.keys.as<std::int64_t>()[place]);
    case number_type::uint64:
      break;
  }
  return std::to_string(run.keys.as<std::uint64_t>()[place]);
}

}  // namespace

std::string winners_header(bool with_rows) {
  return with_rows ? "row,index,value\n" : "index,value\n";
}

std::string winners_as_text(const sorted_run& winners, std::optional<std::uint64_t> first_row,
                            std::uint64_t k) {
  std::string text;
  for (std::size_t i = 0; i < winners.size(); ++i) {
    if (first_row)
      text += fmt::format("{},", *first_row + i / k);
    text += fmt::format("{},{}\n", winners.indices[i], key_as_text(winners, i));
  }
  return text;
}

}  // namespace troupe::sort
