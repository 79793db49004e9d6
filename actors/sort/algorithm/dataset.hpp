#pragma once

// What the one sample sort and the one top-k tree merge need to know of the data. No CAF here.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <troupe/buffer.hpp>
#include <troupe/kind.hpp>
#include <troupe/pool.hpp>
#include <troupe/settings.hpp>
#include <troupe/sort_request.hpp>
#include <troupe/wire.hpp>

namespace troupe::sort {

class dataset;

/// What a part that does not fit in memory will take.
struct spill_estimate {
  std::uint64_t memory = 0;      ///< If it did not spill.
  std::uint64_t least_disk = 0;  ///< For one copy of the part. Both are 0 if it has no known end.
  std::uint64_t likely_disk = 0;
};

/// What one instance of `sort` or `topk` is asked to do, and its means. It outlives the dataset.
struct assignment {
  const settings& parameters;
  pool& threads;
  const std::atomic<bool>& cancelled;  ///< Long loops return early once it is set.

  std::string input{};  ///< A path. Only part 0 may read a stream, such as `-`.
  std::size_t part = 0;
  std::size_t parts = 1;
  bool descending = false;           ///< For top-k, true unless `smallest` is set.
  std::optional<std::uint64_t> k{};  ///< Set for top-k alone.
  bool with_indices = false;
  bool readable =
      false;  ///< The values go to a person or a text file, so arrays are written as text.

  std::uint64_t min_share = 1;

  /// The bytes that a part may take, and those that it should if it spills. From the survey on,
  /// all parts have the same.
  std::uint64_t memory = 0;
  std::uint64_t spill_memory = 0;
  std::string temp_folder{};

  /// Runs a request on the actor's device, and blocks.
  std::function<void(const sort_request&)> sort{};

  /// Throws `input_error` with the amount if this part cannot have that many bytes. Call it with
  /// the part's expected peak, before taking the memory.
  std::function<void(std::uint64_t bytes)> require_memory{};

  /// Says that this part will go to the disk. Throws if there is too little memory or room for
  /// that.
  std::function<void(const spill_estimate&)> expect_spill{};

  /// Writes the dataset's `count` sorted items to the disk, as the run after the last one.
  std::function<void(const dataset&, std::uint64_t count)> spill{};

  /// A line for the user.
  std::function<void(std::string_view)> warn{};

  /// Takes the phase, and the share of it that is done if that is known.
  std::function<void(std::string_view, std::optional<double>)> progress{};

  /// How many of the parts should hold a sort of that many items. An exchange among a few is cheap.
  [[nodiscard]] std::size_t parts_for(std::uint64_t items) const {
    constexpr std::size_t few = 8;
    return std::clamp<std::uint64_t>(items / min_share, std::min(parts, few), parts);
  }
};

/// Items in sorted order on their way to another part, in a layout that only the dataset knows.
struct payload {
  /// From `pack` and `slice`, how many items it holds. From `best`, how many it was chosen from.
  /// The caller sets it after `better`.
  std::uint64_t count = 0;
  std::vector<buffer> blocks;  ///< Sent without a copy, and aligned for any scalar on arrival.

  void serialize(auto& archive) { archive(count, blocks); }
};

/// One payload from each part, or for each, in the order of the parts.
using payloads = std::vector<payload>;

inline std::uint64_t items_in(const payloads& runs) {
  std::uint64_t items = 0;
  for (const payload& run : runs)
    items += run.count;
  return items;
}

/// A payload of a sort's exchange.
struct parcel {
  std::uint32_t from = 0;
  std::uint32_t label = 0;  ///< The part that it is for or, if spilled, the number of its run.
  payload items;

  void serialize(auto& archive) { archive(from, label, items); }
};

inline buffer text_buffer(std::string_view text) {
  return buffer::copy_of(std::as_bytes(std::span{text}));
}

inline std::string_view text_in(const buffer& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// A small value that a part tells the others.
template <class T>
buffer as_note(const T& small) {
  wire::writer out;
  wire::write(out, small);
  return buffer::copy_of(out.bytes());
}

template <class T>
T from_note(const buffer& note) {
  wire::reader in{note};
  T small{};
  wire::read(in, small);
  return small;
}

/// Small values travel as payloads too, so that the actor compiles for few message types.
template <class T>
payload as_payload(const T& small) {
  return {.blocks = {as_note(small)}};
}

template <class T>
T from_payload(const payload& packed) {
  return from_note<T>(packed.blocks.at(0));
}

/// One thing for each of the two outputs.
template <class T>
struct per_output {
  T values{};
  T indices{};  ///< Empty unless `with_indices`.

  void serialize(auto& archive) { archive(values, indices); }
};

/// One instance's part of the data. Parts follow one another in the input and in the outputs.
///
/// Every part gets `survey`, then the steps of sorting or of top-k, and then those of output. All
/// calls come from tasks of the pool, so they may block and use the pool. Only const ones may come
/// at the same time. An exception fails the job.
class dataset {
 public:
  virtual ~dataset() = default;

  /// One round of finding out about the input. `heard` has what each part returned in the round
  /// before, and is empty in the first. All parts must return nothing in the same round.
  virtual std::optional<buffer> survey(const std::vector<buffer>& heard) = 0;

  /// Whether the parts have nothing to tell each other, as when each has whole rows. The steps of
  /// output then follow the survey directly. All parts must agree.
  [[nodiscard]] virtual bool independent() const { return false; }

  /// Whether the first part sorts and writes everything, and the others nothing.
  [[nodiscard]] virtual bool stays_on_first_part() const { return false; }

  /// Whether a `k` above the number of items is a mistake, because the output has a fixed shape.
  [[nodiscard]] virtual bool has_shape() const { return false; }

  /// How many items an independent part has, asked before its output.
  [[nodiscard]] virtual std::uint64_t own_items() const { return 0; }

  // Sorting. With a single part, output follows `sort` directly.

  /// Loads this part and sorts it stably. Returns the number of its items that are not spilled,
  /// which follow those that are in the input.
  virtual std::uint64_t sort() = 0;

  /// The key of the item at that place of the sorted part, as bytes that compare like the items:
  /// as unsigned bytes, a prefix first. The caller breaks ties by part and place.
  [[nodiscard]] virtual std::string key_at(std::uint64_t place) const = 0;

  /// The sorted items from `first` up to `last`, which may be none.
  [[nodiscard]] virtual payload pack(std::uint64_t first, std::uint64_t last) const = 0;

  /// Replaces this part's items with those of any number of runs. Of equal items, that of the
  /// earlier run comes first. The output goes on with them.
  virtual void merge(payloads runs) = 0;

  /// Comes after `merge`, if `pack` follows and not the output.
  virtual void finish_merge() {}

  // Spilling, in which runs lie on the disk as many small payloads.

  /// As `key_at` and `pack`, within a payload.
  [[nodiscard]] virtual std::string key_in(const payload& items, std::uint64_t place) const = 0;
  [[nodiscard]] virtual payload slice(const payload& items, std::uint64_t first,
                                      std::uint64_t last) const = 0;

  /// What these items add to `output_size`.
  [[nodiscard]] virtual per_output<std::uint64_t> measure(const payload& items) const = 0;

  /// The bytes that merging takes for an item, beyond two copies of its share of a payload.
  [[nodiscard]] virtual std::uint64_t item_overhead() const { return 0; }

  // Top-k. The caller refuses a `k` above the sum of the counts, or warns of it.

  /// The first `k` items of this part, or all if it has fewer, in memory proportional to `k`.
  virtual payload best() = 0;

  /// The first `k` of both. `earlier` comes from the lower parts, and so wins ties.
  virtual payload better(const payload& earlier, const payload& later) = 0;

  /// Makes the winners this part's output. Only part 0 gets this call; the others write nothing.
  virtual void keep(payload winners) = 0;

  // Output. Part 0's includes any header.

  /// How many bytes `next_output` will give before any more `merge`. Not asked of `readable` text.
  virtual per_output<std::uint64_t> output_size() = 0;

  /// The next bytes of this part's output, a few MiB unless they are in memory anyway, or nothing
  /// at the end.
  virtual std::optional<per_output<buffer>> next_output() = 0;
};

/// Rows of CSV or TSV text, ordered by the columns of `by`. Defined in csv/. Its indices are the
/// numbers of the data rows from 0, as int64 after `formats::npy_header("<i8", {count})`.
std::unique_ptr<dataset> open_csv(const assignment& work);

/// An .npy or raw array, ordered along its last axis.
std::unique_ptr<dataset> open_array(const assignment& work, bool raw);

}  // namespace troupe::sort
