#include "gpu/cuda/sort/pieces.hpp"

#include <algorithm>
#include <cstring>
#include <functional>
#include <queue>
#include <tuple>
#include <vector>

#include "gpu/cuda/work.hpp"
#include "gpu/sort/key_order.hpp"

namespace troupe::gpu {
namespace {

const void* skip(const void* array, std::size_t items, number_type type) {
  return array == nullptr ? nullptr : static_cast<const std::byte*>(array) + items * size_of(type);
}

void* skip(void* array, std::size_t items, number_type type) {
  return array == nullptr ? nullptr : static_cast<std::byte*>(array) + items * size_of(type);
}

sort_request advanced(sort_request request, std::size_t inputs, std::size_t outputs) {
  request.keys = skip(request.keys, inputs, request.key_type);
  request.values = skip(request.values, inputs, request.value_type);
  request.sorted_keys = skip(request.sorted_keys, outputs, request.key_type);
  request.sorted_values = skip(request.sorted_values, outputs, request.value_type);
  if (request.indices != nullptr)
    request.indices += outputs;
  return request;
}

std::uint64_t ordinal_at(const std::byte* array, std::size_t at, number_type type,
                         bool descending) {
  return with_bits_of(type, [&](auto bits) -> std::uint64_t {
    std::memcpy(&bits, array + at * sizeof bits, sizeof bits);
    return key_order<decltype(bits)>::of(type, descending).ordinal(bits);
  });
}

void copy_item(void* target, std::size_t to, const void* source, std::size_t from,
               number_type type) {
  if (target == nullptr)
    return;
  with_bits_of(type, [&](auto bits) {
    std::memcpy(skip(target, to, type), skip(source, from, type), sizeof bits);
  });
}

bool merge_needs_values(const sort_request& row) {
  return row.sorted_values != nullptr || row.ties != tie_break::index;
}

}  // namespace

sort_request some_rows(const sort_request& request, std::size_t first, std::size_t count) {
  sort_request part = advanced(request, first * request.length, first * request.keep);
  part.rows = std::min(count, request.rows - first);
  return part;
}

sort_request chunked_row::chunk_shape(const sort_request& row, std::size_t length) {
  static std::byte elsewhere;
  sort_request shape = row;
  shape.rows = 1;
  shape.length = length;
  shape.keep = std::min(row.keep, length);
  shape.sorted_keys = &elsewhere;
  shape.sorted_values = merge_needs_values(row) ? &elsewhere : nullptr;
  return shape;
}

chunked_row::chunked_row(const sort_request& row, std::size_t chunk_length)
    : row_{row},
      chunk_length_{chunk_length},
      chunk_keep_{std::min(row.keep, chunk_length)},
      chunks_{divide_up(row.length, chunk_length)} {
  const std::size_t items = std::min(row.length, chunks_ * chunk_keep_);
  keys_ = std::make_unique_for_overwrite<std::byte[]>(items * size_of(row.key_type));
  if (merge_needs_values(row))
    values_ = std::make_unique_for_overwrite<std::byte[]>(items * size_of(row.value_type));
  if (row.indices != nullptr)
    indices_ = std::make_unique_for_overwrite<std::int64_t[]>(items);
}

sort_request chunked_row::chunk(std::size_t number) const {
  const std::size_t start = number * chunk_length_;
  sort_request shape = chunk_shape(row_, std::min(chunk_length_, row_.length - start));
  shape.sorted_keys = keys_.get();
  shape.sorted_values = values_.get();
  shape.indices = indices_.get();
  return advanced(shape, start, number * chunk_keep_);
}

void chunked_row::merge() const {
  // Key, value, place among the sorted chunks, and the end of that chunk.
  using head = std::tuple<std::uint64_t, std::uint64_t, std::size_t, std::size_t>;
  std::priority_queue<head, std::vector<head>, std::greater<>> heads;
  const auto offer = [&](std::size_t at, std::size_t end) {
    if (at == end)
      return;
    const std::uint64_t value = row_.ties == tie_break::index
                                    ? 0
                                    : ordinal_at(values_.get(), at, row_.value_type,
                                                 row_.ties == tie_break::values_descending);
    heads.emplace(ordinal_at(keys_.get(), at, row_.key_type, row_.descending), value, at, end);
  };
  for (std::size_t number = 0; number < chunks_; ++number)
    offer(number * chunk_keep_, number * chunk_keep_ + chunk(number).keep);
  for (std::size_t place = 0; place < row_.keep; ++place) {
    const auto [key, value, at, end] = heads.top();
    heads.pop();
    copy_item(row_.sorted_keys, place, keys_.get(), at, row_.key_type);
    copy_item(row_.sorted_values, place, values_.get(), at, row_.value_type);
    if (row_.indices != nullptr)
      row_.indices[place] =
          indices_[at] + static_cast<std::int64_t>(at / chunk_keep_ * chunk_length_);
    offer(at + 1, end);
  }
}

}  // namespace troupe::gpu
