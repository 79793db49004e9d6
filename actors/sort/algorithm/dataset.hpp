#pragma once

// What the one sample sort and the one top-k tree merge need to know of the data. No CAF here.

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

  /// Runs a request on the actor's device, and blocks.
  std::function<void(const sort_request&)> sort{};

  /// Throws `input_error` with the amount if this part cannot have that many bytes. Call it with
  /// the part's expected peak, before taking the memory.
  std::function<void(std::uint64_t bytes)> require_memory{};

  /// A line for the user.
  std::function<void(std::string_view)> warn{};
};

/// Items in sorted order on their way to another part, in a layout that only the dataset knows.
struct payload {
  /// From `pack`, how many items it holds. From `best`, how many it was chosen from. The caller
  /// sets it after `pack` and `better`.
  std::uint64_t count = 0;
  std::vector<buffer> blocks;  ///< Sent without a copy, and aligned for any scalar on arrival.

  void serialize(auto& archive) { archive(count, blocks); }
};

inline buffer text_buffer(std::string_view text) {
  return buffer::copy_of(std::as_bytes(std::span{text}));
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
/// calls come one at a time from tasks of the pool, so they may block and use the pool. An
/// exception fails the job.
class dataset {
 public:
  virtual ~dataset() = default;

  /// One round of finding out about the input. `heard` has what each part returned in the round
  /// before, and is empty in the first. All parts must return nothing in the same round.
  virtual std::optional<buffer> survey(const std::vector<buffer>& heard) = 0;

  /// Whether the parts have nothing to tell each other, as when each has whole rows. The steps of
  /// output then follow the survey directly. All parts must agree.
  [[nodiscard]] virtual bool independent() const { return false; }

  /// Whether a `k` above the number of items is a mistake, because the output has a fixed shape.
  [[nodiscard]] virtual bool has_shape() const { return false; }

  /// How many items an independent part has, asked before its output.
  [[nodiscard]] virtual std::uint64_t own_items() const { return 0; }

  // Sorting. With a single part, output follows `sort` directly.

  /// Loads this part, sorts it stably, and returns its number of items.
  virtual std::uint64_t sort() = 0;

  /// The key of the item at that place of the sorted part, as bytes that compare like the items:
  /// as unsigned bytes, a prefix first. The caller breaks ties by part and place.
  [[nodiscard]] virtual std::string key_at(std::uint64_t place) const = 0;

  /// The sorted items from `first` up to `last`, which may be none.
  virtual payload pack(std::uint64_t first, std::uint64_t last) = 0;

  /// Replaces this part's items with those of the runs, one from each part in order. Of equal
  /// items, that of the earlier run comes first.
  virtual void merge(std::vector<payload> runs) = 0;

  // Top-k. The caller refuses a `k` above the sum of the counts, or warns of it.

  /// The first `k` items of this part, or all if it has fewer, in memory proportional to `k`.
  virtual payload best() = 0;

  /// The first `k` of both. `earlier` comes from the lower parts, and so wins ties.
  virtual payload better(const payload& earlier, const payload& later) = 0;

  /// Makes the winners this part's output. Only part 0 gets this call; the others write nothing.
  virtual void keep(payload winners) = 0;

  // Output. Part 0's includes any header.

  /// How many bytes `next_output` will give in all. Not asked of `readable` text.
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
