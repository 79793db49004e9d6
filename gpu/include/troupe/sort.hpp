#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include <troupe/device.hpp>
#include <troupe/pool.hpp>
#include <troupe/sort_request.hpp>

// Sorting and top-k with one order on every device: NumPy's stable one. Every NaN is one key above
// infinity, the two zeros are equal, and ties keep their order in both directions. Keys keep their
// bits. So the top k are the first k of the sorted row.

struct CUstream_st;  // A pointer to it is a `cudaStream_t`.

namespace troupe {

template <class T>
concept sortable_number =
    std::same_as<T, float16> || (std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8));

/// Such as a `std::vector` or a `std::span` of them.
template <class Range>
concept number_array = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                       sortable_number<std::ranges::range_value_t<Range>>;

template <sortable_number T>
constexpr number_type number_type_of() {
  using enum number_type;
  if constexpr (sizeof(T) == 2)
    return float16;
  else if constexpr (std::is_floating_point_v<T>)
    return sizeof(T) == 4 ? float32 : float64;
  else if constexpr (std::is_signed_v<T>)
    return sizeof(T) == 4 ? int32 : int64;
  else
    return sizeof(T) == 4 ? uint32 : uint64;
}

struct sort_order {
  bool descending = false;
  std::size_t rows = 1;  ///< The array is that many rows of one length, each sorted by itself.
  tie_break ties = tie_break::index;
};

struct top_order {
  bool smallest = false;
  std::size_t rows = 1;  ///< The array is that many rows of one length, each with its own top k.
  tie_break ties = tie_break::index;
};

/// The top k of each row, best first, with their indices within the row.
template <class Key>
struct top_keys {
  std::vector<Key> keys;
  std::vector<std::int64_t> indices;
};

/// The top k of each row, best first, with their values.
template <class Key, class Value>
struct top_pairs {
  std::vector<Key> keys;
  std::vector<Value> values;
};

/// Sorts on the pool or on a GPU, and keeps its scratch memory between calls. One thread at a time
/// may use it. Calls block, and may be made from a task of the pool.
class sorter {
 public:
  /// Throws `input_error` if `cuda` is asked for and there is no GPU.
  explicit sorter(pool& threads, const device_options& device = {});
  sorter(sorter&&) noexcept;
  sorter& operator=(sorter&&) noexcept;
  ~sorter();

  /// Sorts in place.
  void sort(number_array auto&& keys, const sort_order& order = {}) {
    sort_request request = describe(keys, std::ranges::size(keys), order);
    request.sorted_keys = std::ranges::data(keys);
    run(request);
  }

  /// Sorts in place, and moves each value with its key.
  template <number_array Values>
  void sort(number_array auto&& keys, Values&& values, const sort_order& order = {}) {
    sort_request request = describe(keys, std::ranges::size(values), order);
    request.value_type = number_type_of<std::ranges::range_value_t<Values>>();
    request.sorted_keys = std::ranges::data(keys);
    request.values = request.sorted_values = std::ranges::data(values);
    run(request);
  }

  /// The indices, within each row, that would sort it.
  [[nodiscard]] std::vector<std::int64_t> argsort(const number_array auto& keys,
                                                  const sort_order& order = {}) {
    sort_request request = describe(keys, std::ranges::size(keys), order);
    std::vector<std::int64_t> indices;
    request.indices = room(indices, request);
    run(request);
    return indices;
  }

  template <number_array Keys>
  [[nodiscard]] auto top_k(const Keys& keys, std::size_t k, const top_order& order = {}) {
    sort_request request =
        describe(keys, std::ranges::size(keys), {!order.smallest, order.rows, order.ties}, k);
    top_keys<std::ranges::range_value_t<Keys>> top;
    request.sorted_keys = room(top.keys, request);
    request.indices = room(top.indices, request);
    run(request);
    return top;
  }

  template <number_array Keys, number_array Values>
  [[nodiscard]] auto top_k(const Keys& keys, const Values& values, std::size_t k,
                           const top_order& order = {}) {
    sort_request request =
        describe(keys, std::ranges::size(values), {!order.smallest, order.rows, order.ties}, k);
    top_pairs<std::ranges::range_value_t<Keys>, std::ranges::range_value_t<Values>> top;
    request.value_type = number_type_of<std::ranges::range_value_t<Values>>();
    request.values = std::ranges::data(values);
    request.sorted_keys = room(top.keys, request);
    request.sorted_values = room(top.values, request);
    run(request);
    return top;
  }

  /// Runs a request on host memory. Throws `input_error` if it contradicts itself.
  void run(const sort_request& request);

  /// Runs a request whose arrays are all in the GPU's memory. It follows the work of the default
  /// stream. Other work that writes them must have finished.
  void run_on_device(const sort_request& request);

  /// The same as a step of that stream. It returns at once, unless it must first allocate more
  /// scratch memory than earlier requests needed.
  void run_on_device(const sort_request& request, CUstream_st* stream);

  /// Empty, unless `automatic` has found the GPU unusable or full, and so stays on the CPU.
  [[nodiscard]] const std::string& why_not_gpu() const;

  /// `cpu` or `cuda`: where the last request ran.
  [[nodiscard]] std::string device() const;

 private:
  /// Throws `input_error` if the sizes do not fit together. Without `k`, whole rows are kept.
  static sort_request shape(std::size_t keys, std::size_t values, std::size_t rows,
                            std::optional<std::size_t> k);

  template <class Keys>
  static sort_request describe(const Keys& keys, std::size_t values, const sort_order& order,
                               std::optional<std::size_t> k = {}) {
    sort_request request = shape(std::ranges::size(keys), values, order.rows, k);
    request.descending = order.descending;
    request.ties = order.ties;
    request.key_type = number_type_of<std::ranges::range_value_t<Keys>>();
    request.keys = std::ranges::data(keys);
    return request;
  }

  template <class T>
  static T* room(std::vector<T>& output, const sort_request& request) {
    output.resize(request.rows * request.keep);
    return output.data();
  }

  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace troupe
