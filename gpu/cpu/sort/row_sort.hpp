#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "gpu/cpu/sort/long_sort.hpp"

namespace troupe::gpu::cpu {

/// Does what a request asks for one of its rows. An item's tag is its index in the row.
template <class Bits>
class row_sort {
  using ordinal = ordinal_of<Bits>;

 public:
  row_sort(context& shared, const sort_request& request, std::size_t row)
      : shared_{shared},
        code_{shared.kernels_of<Bits>()},
        request_{request},
        order_{key_order<Bits>::of(request.key_type, request.descending)},
        row_{row},
        keys_{static_cast<const Bits*>(request.keys) + row * request.length} {}

  void operator()(workspace& space) {
    const std::size_t length = request_.length;
    const std::size_t keep = request_.keep;
    const columns<Bits> out{output<Bits>(request_.sorted_keys),
                            output<std::int64_t>(request_.indices)};
    columns<Bits> sorted = keep == length ? out : columns<Bits>{};
    if (length >= 32 && keep <= length / 8) {
      sorted = select(space);
    } else {
      if (sorted.keys == nullptr)
        sorted.keys = space.keys.room_for<Bits>(length);
      if (sorted.tags == nullptr && (out.tags != nullptr || request_.values != nullptr))
        sorted.tags = space.tags.room_for<std::int64_t>(length);
      sort(space, {keys_, nullptr}, sorted, length);
    }
    copy(sorted.keys, out.keys);
    copy(sorted.tags, out.tags);
    if (request_.sorted_values == nullptr)
      return;
    with_bits_of(request_.value_type, [&]<class Value>(Value) {
      auto* const to = output<Value>(request_.sorted_values);
      Value* const gathered = to == values<Value>() ? space.gathered.room_for<Value>(keep) : to;
      gather(values<Value>(), sorted.tags, gathered, keep);
      copy(gathered, to);
    });
  }

 private:
  static constexpr std::size_t block = 4096;

  template <class T>
  T* output(void* array) const {
    return array != nullptr ? static_cast<T*>(array) + row_ * request_.keep : nullptr;
  }

  template <class Value>
  [[nodiscard]] const Value* values() const {
    return static_cast<const Value*>(request_.values) + row_ * request_.length;
  }

  template <class T>
  void copy(const T* from, T* to) {
    if (to != nullptr && to != from)
      shared_.for_each(request_.keep, [=](std::size_t i) { to[i] = from[i]; });
  }

  template <class T>
  void gather(const T* from, const std::int64_t* tags, T* to, std::size_t count) {
    shared_.for_each(count, [=](std::size_t i) { to[i] = from[tags[i]]; });
  }

  /// Where values break ties, it sorts by them first. The stable sort by key keeps that order.
  void sort(workspace& space, source<Bits> from, columns<Bits> to, std::size_t count) {
    if (request_.ties != tie_break::index) {
      with_bits_of(request_.value_type, [&]<class Value>(Value) {
        const bool descending = request_.ties == tie_break::values_descending;
        auto* const moved = space.gathered.room_for<Value>(count);
        if (from.tags != nullptr)
          gather(values<Value>(), from.tags, moved, count);
        sort_columns<Value>(shared_, space, key_order<Value>::of(request_.value_type, descending),
                            {from.tags != nullptr ? moved : values<Value>(), from.tags},
                            {moved, to.tags}, count);
      });
      auto* const moved = space.gathered.room_for<Bits>(count);
      gather(keys_, to.tags, moved, count);
      from = {moved, to.tags};
    }
    sort_columns(shared_, space, order_, from, to, count);
  }

  /// An ordinal that at least `keep` keys reach: the one of that rank among the minima of twice as
  /// many groups. A long row is only sampled. The sample has both ends, where the best keys of
  /// sorted input are. Otherwise each key of such input could beat all before it.
  ordinal first_limit(workspace& space) {
    constexpr std::size_t strips = 256;
    const std::size_t groups = (2 * request_.keep + padding - 1) / padding * padding;
    const std::size_t sample_size = 2 * groups + strips * padding;
    const Bits* keys = keys_;
    std::size_t count = request_.length;
    if (count / 16 > sample_size) {
      Bits* const sample = space.sample.room_for<Bits>(sample_size);
      Bits* end = std::copy_n(keys + count - groups, groups, std::copy_n(keys, groups, sample));
      for (std::size_t i = 0; i < strips; ++i)
        end = std::copy_n(keys + groups + (count - 2 * groups) / strips * i, padding, end);
      keys = sample;
      count = sample_size;
    }
    auto* const minima = space.ordinals.room_for<ordinal>(groups);
    code_.group_minima(order_, keys, count, groups, minima);
    sort_ordinals(shared_, space, minima, groups);
    return minima[request_.keep - 1];
  }

  /// Sorts the first `keep` of the keys from `at` to `end` that reach the limit, and returns them
  /// with their number. Whenever candidates pile up, it drops the worst and lowers the limit.
  std::pair<columns<Bits>, std::size_t> scan(workspace& space, std::size_t at, std::size_t end,
                                             ordinal limit) {
    const std::size_t keep = request_.keep;
    const std::size_t pile = 2 * keep + 256;
    const columns<Bits> best{space.keys.room_for<Bits>(pile + block),
                             space.tags.room_for<std::int64_t>(pile + block)};
    std::size_t count = 0;
    std::array<std::uint32_t, block + padding> positions;
    for (; at < end; at += block) {
      if (count >= pile) {
        sort(space, best, best, count);
        count = keep;
        limit = order_.ordinal(best.keys[keep - 1]);
        // An equal key comes later, so it loses unless its value has a say.
        if (request_.ties == tie_break::index && limit-- == 0)
          break;
      }
      const std::size_t found =
          code_.filter(order_, keys_ + at, std::min(block, end - at), limit, positions.data());
      for (std::size_t i = 0; i < found; ++i, ++count) {
        best.keys[count] = keys_[at + positions[i]];
        best.tags[count] = static_cast<std::int64_t>(at + positions[i]);
      }
    }
    if (count > 0)
      sort(space, best, best, count);
    return {best, std::min(count, keep)};
  }

  /// The first `keep` items, from one read of the row.
  columns<Bits> select(workspace& space) {
    const std::size_t keep = request_.keep;
    const std::size_t length = request_.length;
    const ordinal limit = first_limit(space);
    const std::size_t least = std::max(short_limit, 8 * keep);
    if (length < 2 * least)
      return scan(space, 0, length, limit).first;

    std::vector<std::size_t> counts(shared_.parts_for(length, least));
    const columns<Bits> best{space.best_keys.room_for<Bits>(counts.size() * keep),
                             space.best_tags.room_for<std::int64_t>(counts.size() * keep)};
    const auto place = [&](source<Bits> from, std::size_t count, std::size_t at) {
      std::memmove(best.keys + at, from.keys, count * sizeof(Bits));
      std::memmove(best.tags + at, from.tags, count * sizeof(std::int64_t));
    };
    shared_.split(length, counts.size(), [&](std::size_t part, std::size_t begin, std::size_t end) {
      shared_.borrow([&](workspace& own) {
        const auto [found, count] = scan(own, begin, end, limit);
        place(found, count, part * keep);
        counts[part] = count;
      });
    });
    std::size_t total = 0;
    for (std::size_t part = 0; part < counts.size(); total += counts[part++])
      place(best + part * keep, counts[part], total);
    sort(space, best, best, total);
    return best;
  }

  context& shared_;
  const kernels<Bits>& code_;
  const sort_request& request_;
  key_order<Bits> order_;
  std::size_t row_;
  const Bits* keys_;
};

}  // namespace troupe::gpu::cpu
