#include "actors/sort/algorithm/sorted_run.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <span>

#include <troupe/parallel.hpp>

#include "gpu/sort/key_order.hpp"

namespace troupe::sort {

namespace {

/// Small enough that the rounds of merging many runs stay in the cache.
constexpr std::size_t items_per_task = std::size_t{1} << 17;

template <class Bits>
std::span<const Bits> bits_of(const sorted_run& run) {
  return {reinterpret_cast<const Bits*>(run.keys.data()), run.size()};
}

/// How many items each run gives to the first `count` of the merged order.
template <class Bits>
std::vector<std::size_t> cut_runs(const std::vector<sorted_run>& runs, std::size_t count,
                                  gpu::key_order<Bits> order) {
  const auto ordinal = [order](Bits bits) { return order.ordinal(bits); };
  const auto up_to = [&](const sorted_run& run, Bits bound) -> std::size_t {
    const auto keys = bits_of<Bits>(run).first(std::min(count, run.size()));
    return std::ranges::upper_bound(keys, bound, {}, ordinal) - keys.begin();
  };
  Bits last = 0;  // Becomes the ordinal of the last item that is taken.
  for (Bits high = std::numeric_limits<Bits>::max(); last < high;) {
    const auto middle = static_cast<Bits>(last + (high - last) / 2);
    std::size_t taken = 0;
    for (const sorted_run& run : runs)
      taken += up_to(run, middle);
    if (taken < count)
      last = static_cast<Bits>(middle + 1);
    else
      high = middle;
  }
  std::vector<std::size_t> cuts;
  std::size_t ties = count;
  for (const sorted_run& run : runs) {
    cuts.push_back(last == 0 ? 0 : up_to(run, static_cast<Bits>(last - 1)));
    ties -= cuts.back();
  }
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const std::size_t taken = std::min(ties, up_to(runs[i], last) - cuts[i]);
    cuts[i] += taken;
    ties -= taken;
  }
  return cuts;
}

/// What to flip in the keys of both runs so that they compare as unsigned integers, if anything
/// will do. For floats it does while all are on one side of zero and none is NaN, which holds for
/// most stretches of a sorted row.
template <class Bits>
std::optional<Bits> plain_flip(std::span<const Bits> a, std::span<const Bits> b,
                               gpu::key_order<Bits> order) {
  if (!order.is_float || a.empty() || b.empty())
    return order.flip;
  const Bits sign = a.front() & gpu::key_order<Bits>::sign;
  for (const Bits end : {a.front(), a.back(), b.front(), b.back()}) {
    if (end == sign || (end ^ sign) > gpu::key_order<Bits>::infinity)
      return std::nullopt;
  }
  return static_cast<Bits>(sign != 0 ? ~order.flip : order.flip);
}

/// Each step must wait for the one before, so this merges from both ends at once, without branches.
template <bool with_indices, class Bits, class Ordinal>
void merge_two(const sorted_run& earlier, const sorted_run& later, sorted_run& out,
               Ordinal ordinal) {
  const Bits* a = bits_of<Bits>(earlier).data();
  const Bits* b = bits_of<Bits>(later).data();
  const std::int64_t* a_indices = earlier.indices.data();
  const std::int64_t* b_indices = later.indices.data();
  Bits* keys = reinterpret_cast<Bits*>(out.keys.data());
  std::int64_t* indices = out.indices.data();
  const auto put = [=](std::size_t to, std::size_t i, std::size_t j, bool from_b) {
    const std::uint64_t mask = -std::uint64_t{from_b};
    keys[to] = static_cast<Bits>(a[i] ^ ((a[i] ^ b[j]) & mask));
    if constexpr (with_indices)
      indices[to] =
          a_indices[i] ^ ((a_indices[i] ^ b_indices[j]) & static_cast<std::int64_t>(mask));
  };
  std::size_t i = 0;
  std::size_t j = 0;
  std::size_t i_end = earlier.size();
  std::size_t j_end = later.size();
  while (std::size_t steps = std::min(i_end - i, j_end - j)) {
    for (; steps > 0; --steps) {
      const bool first_is_b = ordinal(b[j]) < ordinal(a[i]);
      const bool last_is_a = ordinal(b[j_end - 1]) < ordinal(a[i_end - 1]);
      put(i + j, i, j, first_is_b);
      put(i_end + j_end - 1, i_end - 1, j_end - 1, !last_is_a);
      i += std::size_t{!first_is_b};
      j += std::size_t{first_is_b};
      i_end -= std::size_t{last_is_a};
      j_end -= std::size_t{!last_is_a};
    }
  }
  std::copy(a + i, a + i_end, keys + i + j);
  std::copy(b + j, b + j_end, keys + i + j);
  if constexpr (with_indices) {
    std::copy(a_indices + i, a_indices + i_end, indices + i + j);
    std::copy(b_indices + j, b_indices + j_end, indices + i + j);
  }
}

template <class Bits>
void merge_all(std::span<const sorted_run> runs, sorted_run out, gpu::key_order<Bits> order) {
  const bool with_indices = !out.indices.empty();
  const auto merged = [&](std::span<const sorted_run> half) {
    if (half.size() <= 1)
      return half.empty() ? sorted_run{out.type} : half.front();
    std::size_t size = 0;
    for (const sorted_run& run : half)
      size += run.size();
    sorted_run result = sorted_run::with_room(out.type, size, with_indices);
    merge_all(half, result, order);
    return result;
  };
  const sorted_run earlier = merged(runs.first(runs.size() / 2));
  const sorted_run later = merged(runs.subspan(runs.size() / 2));
  const auto merge_by = [&](auto ordinal) {
    if (with_indices)
      merge_two<true, Bits>(earlier, later, out, ordinal);
    else
      merge_two<false, Bits>(earlier, later, out, ordinal);
  };
  if (const auto flip = plain_flip(bits_of<Bits>(earlier), bits_of<Bits>(later), order))
    merge_by([mask = *flip](Bits bits) { return static_cast<Bits>(bits ^ mask); });
  else
    merge_by([order](Bits bits) { return order.ordinal(bits); });
}

template <class Bits>
void merge_front(pool& threads, std::vector<sorted_run>& runs, const sorted_run& out,
                 gpu::key_order<Bits> order) {
  std::vector<std::vector<sorted_run>> tasks;
  for (std::size_t done = 0; done < out.size(); done += items_per_task) {
    const auto cuts = cut_runs(runs, std::min(items_per_task, out.size() - done), order);
    std::vector<sorted_run>& slices = tasks.emplace_back();
    for (std::size_t i = 0; i < runs.size(); ++i) {
      if (cuts[i] > 0)
        slices.push_back(runs[i].slice(0, cuts[i]));
      runs[i] = runs[i].slice(cuts[i], runs[i].size() - cuts[i]);
    }
  }
  const auto merge_task = [&](std::size_t task) {
    const std::size_t first = task * items_per_task;
    merge_all<Bits>(tasks[task], out.slice(first, std::min(items_per_task, out.size() - first)),
                    order);
  };
  parallel_for(threads, tasks.size(), merge_task, {.min_size = 1});
}

}  // namespace

sorted_run sorted_run::with_room(number_type type, std::size_t size, bool with_indices) {
  return {type, buffer{size * size_of(type)}, shared_array<std::int64_t>{with_indices ? size : 0}};
}

sorted_run sorted_run::slice(std::size_t first, std::size_t count) const {
  return {type, keys.slice(first * size_of(type), count * size_of(type)),
          indices.empty() ? indices : indices.slice(first, count)};
}

std::uint64_t sorted_run::ordinal(std::size_t place, bool descending) const {
  return gpu::with_bits_of(type, [&]<class Bits>(Bits) -> std::uint64_t {
    return gpu::key_order<Bits>::of(type, descending).ordinal(bits_of<Bits>(*this)[place]);
  });
}

sorted_run take_merged(pool& threads, std::vector<sorted_run>& runs, std::size_t count,
                       bool descending) {
  const number_type type = runs.front().type;
  std::size_t total = 0;
  bool with_indices = false;
  for (const sorted_run& run : runs) {
    total += run.size();
    with_indices |= !run.indices.empty();
  }
  sorted_run out = sorted_run::with_room(type, std::min(count, total), with_indices);
  gpu::with_bits_of(type, [&]<class Bits>(Bits) {
    merge_front(threads, runs, out, gpu::key_order<Bits>::of(type, descending));
  });
  return out;
}

}  // namespace troupe::sort
