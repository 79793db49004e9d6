#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <troupe/sort_request.hpp>

// A plain stable sort that compares numbers as numbers, and seeded cases to hold devices against
// it. It shares no code with the devices, and needs only the standard library.

namespace troupe::reference {

using bytes = std::vector<unsigned char>;

inline constexpr std::array all_types{
    number_type::float16, number_type::float32, number_type::float64, number_type::int32,
    number_type::uint32,  number_type::int64,   number_type::uint64};

enum class operation {
  sort,
  argsort,
  key_value,
  values_ascending,
  values_descending,
  top_keys,
  top_indices,
  top_values,
};

inline constexpr std::array all_operations{
    operation::sort,        operation::argsort,          operation::key_value,
    operation::top_keys,    operation::values_ascending, operation::values_descending,
    operation::top_indices, operation::top_values};

enum class pattern {
  random_bits,
  special,  ///< Zeros, infinities, NaNs and the ends of the range, among random bits.
  only_special,
  few_distinct,
  boolean,
  equal,  ///< One special number, which may be the one that a kernel pads with.
  rising,
  falling,
  heavy_tail,
};

inline constexpr std::array all_patterns{
    pattern::random_bits,  pattern::special, pattern::only_special,
    pattern::few_distinct, pattern::boolean, pattern::equal,
    pattern::rising,       pattern::falling, pattern::heavy_tail};

template <class T>
T item_at(const void* array, std::size_t index) {
  T item;
  std::memcpy(&item, static_cast<const unsigned char*>(array) + index * sizeof(T), sizeof(T));
  return item;
}

inline double value_of(float16 number) {
  const int exponent = number.bits >> 10 & 31;
  const int fraction = number.bits & 1023;
  double size = fraction == 0 ? HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
  if (exponent < 31)
    size = exponent == 0 ? fraction / 0x1p24 : (1024 + fraction) / 0x1p25 * (1 << exponent);
  return number.bits >> 15 != 0 ? -size : size;
}

/// Sorts `order`, a list of indices into `array`, stably by the items that they name.
template <class Stored, class Number = Stored>
void stable_order(std::vector<std::size_t>& order, const void* array, bool descending) {
  std::vector<Number> numbers(order.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if constexpr (std::is_same_v<Stored, float16>)
      numbers[i] = value_of(item_at<float16>(array, i));
    else
      numbers[i] = item_at<Stored>(array, i);
  }
  std::stable_sort(order.begin(), order.end(), [&](std::size_t first, std::size_t second) {
    const Number low = numbers[descending ? second : first];
    const Number high = numbers[descending ? first : second];
    if constexpr (std::is_floating_point_v<Number>)
      return low < high || (std::isnan(high) && !std::isnan(low));
    else
      return low < high;
  });
}

inline void stable_order(std::vector<std::size_t>& order, number_type type, const void* array,
                         bool descending) {
  switch (type) {
    case number_type::float16:
      return stable_order<float16, double>(order, array, descending);
    case number_type::float32:
      return stable_order<float>(order, array, descending);
    case number_type::float64:
      return stable_order<double>(order, array, descending);
    case number_type::int32:
      return stable_order<std::int32_t>(order, array, descending);
    case number_type::uint32:
      return stable_order<std::uint32_t>(order, array, descending);
    case number_type::int64:
      return stable_order<std::int64_t>(order, array, descending);
    case number_type::uint64:
      return stable_order<std::uint64_t>(order, array, descending);
  }
}

/// Does what a request asks, on host memory.
inline void run(const sort_request& request) {
  std::vector<std::size_t> order(request.length);
  for (std::size_t row = 0; row < request.rows && request.keep > 0; ++row) {
    const auto row_of = [&](const void* array, number_type type) {
      return static_cast<const unsigned char*>(array) + row * request.length * size_of(type);
    };
    std::iota(order.begin(), order.end(), std::size_t{0});
    if (request.ties != tie_break::index) {
      stable_order(order, request.value_type, row_of(request.values, request.value_type),
                   request.ties == tie_break::values_descending);
    }
    stable_order(order, request.key_type, row_of(request.keys, request.key_type),
                 request.descending);
    const auto gather = [&](const void* from, void* to, number_type type) {
      if (to == nullptr)
        return;
      const std::size_t size = size_of(type);
      const bytes before(row_of(from, type), row_of(from, type) + request.length * size);
      for (std::size_t i = 0; i < request.keep; ++i) {
        std::memcpy(static_cast<unsigned char*>(to) + (row * request.keep + i) * size,
                    &before[order[i] * size], size);
      }
    };
    gather(request.keys, request.sorted_keys, request.key_type);
    gather(request.values, request.sorted_values, request.value_type);
    for (std::size_t i = 0; request.indices != nullptr && i < request.keep; ++i)
      request.indices[row * request.keep + i] = static_cast<std::int64_t>(order[i]);
  }
}

/// `count` numbers of a type, as bytes.
inline bytes make_numbers(number_type type, std::size_t count, pattern shape,
                          std::mt19937_64& random) {
  const std::size_t size = size_of(type);
  const std::uint64_t sign = std::uint64_t{1} << (size * 8 - 1);
  const std::uint64_t infinity = size == 2 ? 0x7c00 : size == 4 ? 0x7f800000 : 0x7ff0000000000000;
  const auto special = [&] {
    const std::array<std::uint64_t, 7> sizes{
        0, 1, infinity - 1, infinity, infinity + 1, sign - 1, infinity | (random() & (sign - 1))};
    const std::uint64_t draw = random();
    return sizes[draw / 2 % sizes.size()] | (draw % 2 == 0 ? 0 : sign);
  };
  const std::array<std::uint64_t, 5> few{special(), special(), random(), random(), random()};
  const auto step = [&](std::size_t i) { return count < infinity ? i : i * infinity / count; };
  const auto make = [&](std::size_t i) -> std::uint64_t {
    switch (shape) {
      case pattern::random_bits:
        return random();
      case pattern::special:
        return random() % 4 == 0 ? special() : random();
      case pattern::only_special:
        return special();
      case pattern::few_distinct:
        return few[random() % few.size()];
      case pattern::boolean:
        return random() % 2;
      case pattern::equal:
        return few[0];
      case pattern::rising:
        return step(i);
      case pattern::falling:
        return step(count - 1 - i);
      case pattern::heavy_tail:
        return (std::uint64_t{1} << 40) / (random() % (std::uint64_t{1} << 40) + 1);
    }
    return 0;
  };
  static_assert(std::endian::native == std::endian::little);
  bytes numbers(count * size);
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t bits = make(i);
    std::memcpy(&numbers[i * size], &bits, size);
  }
  return numbers;
}

/// A request's outputs. Each has spare bytes at its end, which must stay as they are.
struct outputs {
  bytes keys;
  bytes values;
  bytes indices;

  bool operator==(const outputs&) const = default;
};

/// A request with the arrays that it reads.
struct sort_case {
  sort_request shape;  ///< Without pointers.
  bytes keys;
  bytes values;
  bool wants_keys = false;
  bool wants_values = false;
  bool wants_indices = false;
  bool in_place = false;
  std::string name;

  /// Hands `device` the request on host memory, and returns what it wrote.
  template <class Device>
  outputs run_with(Device&& device) const {
    constexpr std::size_t spare = 64;
    outputs result;
    sort_request request = shape;
    const auto room = [&](bytes& array, std::size_t size) {
      array.assign(shape.rows * shape.keep * size + spare, 0xa5);
      return array.data();
    };
    const auto output = [&](const bytes& from, const void*& input, bytes& to, number_type type) {
      void* memory = room(to, size_of(type));
      if (in_place && shape.keep == shape.length) {
        std::copy(from.begin(), from.end(), to.begin());
        input = memory;
      }
      return memory;
    };
    request.keys = keys.data();
    request.values = values.empty() ? nullptr : values.data();
    if (wants_keys)
      request.sorted_keys = output(keys, request.keys, result.keys, shape.key_type);
    if (wants_values)
      request.sorted_values = output(values, request.values, result.values, shape.value_type);
    if (wants_indices)
      request.indices = reinterpret_cast<std::int64_t*>(room(result.indices, 8));
    device(request);
    return result;
  }

  [[nodiscard]] outputs expected() const { return run_with(run); }
};

/// The seed picks all that the arguments leave open: the direction, k, the values' type, which
/// further outputs are wanted, and whether they overwrite the inputs. `shape.keep` may be changed.
inline sort_case make_case(operation what, number_type type, std::size_t rows, std::size_t length,
                           pattern keys, std::uint64_t seed) {
  using enum operation;
  std::mt19937_64 random{seed};
  const auto coin = [&] { return random() % 2 == 0; };
  sort_case result;
  sort_request& shape = result.shape;
  shape.rows = rows;
  shape.length = shape.keep = length;
  shape.key_type = type;
  shape.value_type = all_types[random() % all_types.size()];
  shape.descending = coin();
  if (what == top_keys || what == top_indices || what == top_values) {
    const std::array<std::size_t, 4> most{8, 40, 300, length};
    shape.keep = random() % (std::min(length, most[random() % most.size()]) + 1);
  }
  if (what == values_ascending || what == values_descending)
    shape.ties =
        what == values_ascending ? tie_break::values_ascending : tie_break::values_descending;
  else if (what == top_values && coin())
    shape.ties = coin() ? tie_break::values_ascending : tie_break::values_descending;

  const bool keys_only = what == sort || what == top_keys;
  const bool by_index = what == argsort || what == top_indices;
  result.wants_values = !keys_only && !by_index;
  result.wants_keys = !by_index || coin();
  result.wants_indices = by_index || (!keys_only && coin());
  result.in_place = coin();
  result.keys = make_numbers(type, rows * length, keys, random);
  if (result.wants_values) {
    const pattern values = coin() ? pattern::special : all_patterns[random() % all_patterns.size()];
    result.values = make_numbers(shape.value_type, rows * length, values, random);
  }
  const auto text = [](auto number) { return std::to_string(static_cast<std::uint64_t>(number)); };
  result.name = "operation " + text(what) + ", type " + text(type) + ", " + text(rows) +
                " rows of " + text(length) + ", pattern " + text(keys) + ", seed " + text(seed);
  return result;
}

/// The same, with a pattern that the seed picks too.
inline sort_case make_case(operation what, number_type type, std::size_t rows, std::size_t length,
                           std::uint64_t seed) {
  const pattern keys = all_patterns[std::minstd_rand(seed % 1000003 + 1)() % all_patterns.size()];
  return make_case(what, type, rows, length, keys, seed);
}

}  // namespace troupe::reference
