#include "actors/sort/datasets/csv/row_table.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <numeric>

#include <troupe/parallel.hpp>

namespace troupe::sort {

namespace {

constexpr run_options each_a_task{.min_size = 1};
constexpr std::size_t rows_in_chunk = 4096;

/// From this size on, a tie is worth the whole pool.
constexpr std::size_t large_tie = std::size_t{1} << 15;

/// Rows are read in random order, so each is asked for this many rows ahead.
constexpr std::size_t lookahead = 24;

template <class T>
void grow(shared_array<T>& items, std::size_t used, std::size_t needed) {
  if (needed <= items.size())
    return;
  shared_array<T> larger{std::max(needed, 2 * items.size())};
  std::copy_n(items.data(), used, larger.data());
  items = std::move(larger);
}

template <class T>
std::span<const T> items_of(const buffer& block) {
  return {block.as<T>().data(), block.size() / sizeof(T)};
}

/// The sum of the first sizes, of which there may be none at all.
std::size_t sum_before(std::span<const std::uint32_t> sizes, std::size_t place) {
  sizes = sizes.first(std::min(place, sizes.size()));
  return std::reduce(sizes.begin(), sizes.end(), std::size_t{0});
}

std::size_t chunks_in(std::size_t count) {
  return (count + rows_in_chunk - 1) / rows_in_chunk;
}

/// Calls `body(chunk, begin, end)` on the pool, for ranges that cover `count` items.
template <class Body>
void for_chunks(pool& threads, std::size_t count, const Body& body) {
  const auto one = [&](std::size_t chunk) {
    body(chunk, chunk * rows_in_chunk, std::min(count, (chunk + 1) * rows_in_chunk));
  };
  parallel_for(threads, chunks_in(count), one, each_a_task);
}

/// A row of a tie, with the next word of its key.
struct tied_row {
  std::uint64_t word;
  std::uint64_t tagged_index;  ///< Twice the index, plus 1 if more words follow.

  std::strong_ordering operator<=>(const tied_row&) const = default;

  [[nodiscard]] std::uint64_t index() const { return tagged_index / 2; }
  [[nodiscard]] bool goes_on() const { return tagged_index % 2 != 0; }
};

/// The rows come by rising index. Many get a radix sort by the bytes in which they differ.
void sort_by_word(std::vector<tied_row>& items) {
  if (items.size() < 128)
    return std::sort(items.begin(), items.end());
  std::uint64_t differing = 0;
  for (const tied_row& each : items)
    differing |= each.word ^ items.front().word;
  thread_local std::vector<tied_row> dealt;
  dealt.resize(items.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if ((differing >> shift & 0xff) == 0)
      continue;
    std::array<std::uint32_t, 256> starts{};
    for (const tied_row& each : items)
      ++starts[each.word >> shift & 0xff];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    tied_row* const to = dealt.data();
    for (const tied_row& each : items)
      to[starts[each.word >> shift & 0xff]++] = each;
    items.swap(dealt);
  }
}

}  // namespace

row_run row_run::unpack(const std::vector<buffer>& blocks) {
  return {.heads = items_of<std::uint64_t>(blocks.at(0)),
          .sizes = items_of<std::uint32_t>(blocks.at(1)),
          .tail_sizes = items_of<std::uint32_t>(blocks.at(2)),
          .tails = items_of<std::uint64_t>(blocks.at(3)),
          .numbers = items_of<std::int64_t>(blocks.at(4)),
          .text = blocks.at(5)};
}

std::vector<buffer> row_run::slice(std::vector<buffer> blocks, std::size_t first,
                                   std::size_t last) {
  const row_run all = unpack(blocks);
  const auto keep = [&](std::size_t block, std::size_t begin, std::size_t end, std::size_t size) {
    if (!blocks[block].empty())
      blocks[block] = blocks[block].slice(begin * size, (end - begin) * size);
  };
  keep(0, first, last, sizeof(std::uint64_t));
  keep(1, first, last, sizeof(std::uint32_t));
  keep(2, first, last, sizeof(std::uint32_t));
  keep(3, sum_before(all.tail_sizes, first), sum_before(all.tail_sizes, last),
       sizeof(std::uint64_t));
  keep(4, first, last, sizeof(std::int64_t));
  keep(5, sum_before(all.sizes, first), sum_before(all.sizes, last), 1);
  return blocks;
}

key_words row_run::key_at(std::size_t place) const {
  key_words key{heads[place]};
  if (!tail_sizes.empty()) {
    std::ranges::copy(tails.subspan(sum_before(tail_sizes, place), tail_sizes[place]),
                      std::back_inserter(key));
  }
  return key;
}

void row_table::reserve(std::size_t rows) {
  grow(rows_, size_, rows);
  grow(heads_, size_, rows);
  if (keeps_numbers_)
    grow(numbers_, size_, rows);
}

void row_table::append(std::span<const row_run> runs) {
  std::vector<std::pair<std::size_t, std::size_t>> starts{{size_, words_}};
  for (const row_run& run : runs) {
    const auto [rows, words] = starts.back();
    starts.emplace_back(rows + run.heads.size(), words + run.tails.size());
    text_bytes_ += run.text.size();
    if (!run.text.empty())
      texts_.push_back(run.text);
  }
  reserve(starts.back().first);
  grow(tails_, words_, starts.back().second);
  const auto copy_run = [&](std::size_t which) {
    const row_run& run = runs[which];
    auto [index, tail] = starts[which];
    std::ranges::copy(run.heads, heads_.data() + index);
    std::ranges::copy(run.tails, tails_.data() + tail);
    for (std::size_t at = 0; at < run.numbers.size(); ++at)
      numbers_[index + at] = run.first_number + run.numbers[at];
    const std::byte* text = run.text.data();
    for (std::size_t at = 0; at < run.sizes.size(); ++at) {
      rows_[index + at] = {text, run.sizes[at] & 0xffffffU, tail & 0xffffffffffU};
      text += run.sizes[at];
      tail += run.tail_sizes.empty() ? 0 : run.tail_sizes[at];
    }
  };
  parallel_for(*threads_, runs.size(), copy_run, each_a_task);
  std::tie(size_, words_) = starts.back();
}

void row_table::add_to_numbers(std::int64_t amount) {
  if (keeps_numbers_ && amount != 0)
    parallel_for(*threads_, size_, [&](std::size_t index) { numbers_[index] += amount; });
}

std::span<const std::uint64_t> row_table::tail_of(std::size_t index) const {
  const std::size_t start = rows_[index].tail;
  const std::size_t end = index + 1 < size_ ? std::size_t{rows_[index + 1].tail} : words_;
  return {tails_.data() + start, end - start};
}

void row_table::sort(const std::function<void(const sort_request&)>& engine, std::size_t keep) {
  order_ = shared_array<std::int64_t>{size_};
  if (size_ == 0)
    return;
  engine({.length = size_,
          .keep = size_,
          .key_type = number_type::uint64,
          .keys = heads_.data(),
          .sorted_keys = heads_.data(),
          .indices = order_.data()});
  if (words_ == 0)
    return;
  std::vector<tie> large;
  find_ties({0, size_, 0}, heads_.data(), keep, large);
  while (!large.empty()) {
    const tie range = large.back();
    large.pop_back();
    shared_array<std::uint64_t> words{range.last - range.first};
    parallel_for(*threads_, words.size(), [&](std::size_t at) {
      words[at] = tails_[rows_[index_at(range.first + at)].tail + range.depth];
    });
    if (!std::ranges::is_sorted(words)) {
      engine({.length = words.size(),
              .keep = words.size(),
              .key_type = number_type::uint64,
              .keys = words.data(),
              .values = order_.data() + range.first,
              .sorted_keys = words.data(),
              .sorted_values = order_.data() + range.first});
    }
    find_ties({range.first, range.last, range.depth + 1}, words.data(), keep, large);
  }
}

/// `words` are sorted, one for each place of `range`. Breaks the small ties among them, and leaves
/// the others in `large`.
void row_table::find_ties(tie range, const std::uint64_t* words, std::size_t keep,
                          std::vector<tie>& large) {
  const std::size_t count = range.last - range.first;
  std::mutex mutex;
  for_chunks(*threads_, count, [&](std::size_t, std::size_t at, std::size_t end) {
    // A tie belongs to the chunk that it starts in.
    while (at > 0 && at < end && words[at] == words[at - 1])
      ++at;
    for (std::size_t next = at; at < end && range.first + at < keep; at = next) {
      while (next < count && words[next] == words[at])
        ++next;
      const tie found{range.first + at, range.first + next, range.depth};
      if (next - at < 2 || tail_of(index_at(found.first)).size() == range.depth)
        continue;
      if (next - at < large_tie) {
        break_small_tie(found);
      } else {
        const std::lock_guard lock{mutex};
        large.push_back(found);
      }
    }
  });
}

void row_table::break_small_tie(tie whole) {
  thread_local std::vector<tie> open;
  thread_local std::vector<tied_row> items;
  open.assign(1, whole);
  while (!open.empty()) {
    const tie range = open.back();
    open.pop_back();
    items.resize(range.last - range.first);
    // Two loops, so that the processor fetches for many rows at once.
    for (std::size_t at = 0; at < items.size(); ++at) {
      __builtin_prefetch(&rows_[index_at(std::min(range.first + at + lookahead, range.last - 1))]);
      const std::size_t index = index_at(range.first + at);
      const auto tail = tail_of(index).subspan(range.depth);
      __builtin_prefetch(tail.data());
      items[at] = {static_cast<std::uint64_t>(tail.data() - tails_.data()),
                   2 * index + (tail.size() > 1 ? 1 : 0)};
    }
    for (tied_row& each : items)
      each.word = tails_[each.word];
    sort_by_word(items);
    for (std::size_t at = 0, first = 0; at < items.size(); ++at) {
      order_[range.first + at] = static_cast<std::int64_t>(items[at].index());
      if (at + 1 < items.size() && items[at + 1].word == items[at].word)
        continue;
      if (items[at].goes_on() && at > first)
        open.push_back({range.first + first, range.first + at + 1, range.depth + 1});
      first = at + 1;
    }
  }
}

key_words row_table::key_at(std::size_t place) const {
  const auto tail = tail_of(index_at(place));
  key_words key(1 + tail.size(), heads_[place]);
  std::ranges::copy(tail, key.begin() + 1);
  return key;
}

buffer row_table::text_of(std::size_t first, std::size_t last) const {
  shared_array<row> sorted{last - first};
  std::vector<std::size_t> starts(chunks_in(sorted.size()) + 1);
  for_chunks(*threads_, sorted.size(), [&](std::size_t chunk, std::size_t at, std::size_t end) {
    std::size_t bytes = 0;
    for (; at < end; ++at) {
      __builtin_prefetch(&rows_[index_at(first + std::min(at + 2 * lookahead, end - 1))]);
      sorted[at] = rows_[index_at(first + at)];
      bytes += sorted[at].size;
    }
    starts[chunk + 1] = bytes;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  buffer text{starts.back()};
  for_chunks(*threads_, sorted.size(), [&](std::size_t chunk, std::size_t at, std::size_t end) {
    for (std::byte* into = text.data() + starts[chunk]; at < end; ++at) {
      const row& ahead = sorted[std::min(at + lookahead, end - 1)];
      __builtin_prefetch(ahead.text);
      __builtin_prefetch(ahead.text + ahead.size - 1);
      std::memcpy(into, sorted[at].text, sorted[at].size);
      into += sorted[at].size;
    }
  });
  return text;
}

buffer row_table::numbers_of(std::size_t first, std::size_t last) const {
  shared_array<std::int64_t> numbers{keeps_numbers_ ? last - first : 0};
  parallel_for(*threads_, numbers.size(),
               [&](std::size_t at) { numbers[at] = numbers_[index_at(first + at)]; });
  return numbers.as<std::byte>();
}

std::vector<buffer> row_table::pack(std::size_t first, std::size_t last) const {
  const std::size_t count = last - first;
  shared_array<std::uint32_t> sizes{count};
  shared_array<std::uint32_t> tail_sizes{words_ > 0 ? count : 0};
  std::vector<std::size_t> starts(chunks_in(count) + 1);
  for_chunks(*threads_, count, [&](std::size_t chunk, std::size_t at, std::size_t end) {
    for (; at < end; ++at) {
      sizes[at] = rows_[index_at(first + at)].size;
      if (words_ > 0) {
        tail_sizes[at] = static_cast<std::uint32_t>(tail_of(index_at(first + at)).size());
        starts[chunk + 1] += tail_sizes[at];
      }
    }
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  shared_array<std::uint64_t> tails{starts.back()};
  for_chunks(*threads_, tail_sizes.size(), [&](std::size_t chunk, std::size_t at, std::size_t end) {
    for (std::uint64_t* into = tails.data() + starts[chunk]; at < end; ++at)
      into = std::ranges::copy(tail_of(index_at(first + at)), into).out;
  });
  const auto heads = shared_array<std::uint64_t>::copy_of({heads_.data() + first, count});
  return {heads.as<std::byte>(), sizes.as<std::byte>(),   tail_sizes.as<std::byte>(),
          tails.as<std::byte>(), numbers_of(first, last), text_of(first, last)};
}

}  // namespace troupe::sort
