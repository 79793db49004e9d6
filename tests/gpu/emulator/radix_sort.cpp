#include "tests/gpu/emulator/radix_sort.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>
#include <vector>

#include "tests/gpu/emulator/control.hpp"

namespace emulator {
namespace {

std::uint64_t digits_of(const radix_sort_call& call, std::size_t index) {
  const std::size_t width = call.keys.width;
  const std::uint64_t sign = std::uint64_t{1} << (8 * width - 1);
  std::uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(call.keys.input) + index * width, width);
  if (call.kind == key_kind::signed_integer)
    bits ^= sign;
  if (call.kind == key_kind::floating)
    bits = bits > sign ? ~bits : bits | sign;
  if (call.descending)
    bits = ~bits;
  return bits << (64 - call.end_bit) >> (64 - call.end_bit + call.begin_bit);
}

void sort(const radix_sort_call& call) {
  std::vector<std::pair<std::uint64_t, std::size_t>> order(call.count);
  for (std::size_t i = 0; i < call.count; ++i)
    order[i] = {digits_of(call, i), i};
  if (call.segments == 0)
    std::sort(order.begin(), order.end());
  for (int segment = 0; segment < call.segments; ++segment)
    std::sort(order.begin() + call.begins[segment], order.begin() + call.ends[segment]);
  for (const auto& [width, input, output, spoiled] : {call.keys, call.values}) {
    if (width == 0)
      continue;
    const auto* first = static_cast<const char*>(input);
    const std::vector<char> before(first, first + call.count * width);
    for (std::size_t i = 0; i < call.count; ++i)
      std::memcpy(static_cast<char*>(output) + i * width, &before[order[i].second * width], width);
    if (spoiled != nullptr)
      std::memset(spoiled, 0xcd, before.size());
  }
}

}  // namespace

cudaError_t radix_sort(const radix_sort_call& call, std::size_t& temporary_bytes,
                       cudaStream_t stream) {
  const std::size_t needed = 100 + call.count / 4 + call.end_bit;
  if (call.temporary == nullptr) {
    temporary_bytes = needed;
    return cudaSuccess;
  }
  if (temporary_bytes < needed || call.begin_bit >= call.end_bit ||
      std::cmp_greater(call.end_bit, 8 * call.keys.width))
    return cudaErrorInvalidValue;
  usage().sorted_bits += call.end_bit - call.begin_bit;
  return queue_work(stream, [=] {
    std::memset(call.temporary, 0xcd, needed);
    sort(call);
  });
}

}  // namespace emulator
