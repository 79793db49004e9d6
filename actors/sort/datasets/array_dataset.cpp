#include <algorithm>
#include <map>

#include <troupe/parallel.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/sort/actors/parameters.hpp"
#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/progress_meter.hpp"
#include "actors/sort/datasets/array_file.hpp"
#include "actors/sort/datasets/array_segments.hpp"
#include "base/files/envelope.hpp"
#include "base/formats/npy/npy.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::sort {

namespace {

constexpr std::uint64_t block_items = std::uint64_t{1} << 20;

/// A run from a pipe takes its memory before its length is known.
constexpr std::uint64_t longest_piped_run = std::uint64_t{1} << 26;

/// With this many rows for each part, whole rows divide to within 1.1 times the mean.
constexpr std::uint64_t rows_that_divide_well = 10;

/// Many rows are divided among the parts and streamed. Few rows, or rows that do not fit in memory,
/// are shared by all parts: a sort takes them as one sequence with the row as its first key, and
/// top-k divides each row.
class array_dataset final : public dataset {
 public:
  array_dataset(const assignment& work, bool raw)
      : work_{work},
        raw_{raw},
        file_{work, raw},
        key_{file_.type().key},
        kept_{work.k.value_or(file_.length())},
        with_indices_{work.with_indices || work.readable} {
    if (!file_.open_ended() && (!file_.is_stream() || work.part == 0))
      check_k(work, file_.length());
    if (independent()) {
      std::tie(next_row_, end_row_) = share_of_part(file_.rows(), work.parts);
      output_items_ = (end_row_ - next_row_) * kept_;
    }
  }

  std::optional<buffer> survey(const std::vector<buffer>& heard) override {
    if (heard.empty())
      return as_note(base::checksum(formats::npy_header(file_.type().dtype, file_.shape())));
    if (!file_.is_stream() && !std::ranges::equal(heard[work_.part], heard[0]))
      throw input_error{{file_.name()}, "the ranks see different files under this name"};
    if (work_.k)
      work_.require_memory(top_k_memory());
    return std::nullopt;
  }

  [[nodiscard]] bool independent() const override {
    const std::uint64_t rows = file_.rows();
    if (!work_.k && rows > 0 && file_.length() > work_.memory / row_item_memory())
      return false;
    return !file_.open_ended() && (file_.is_stream() || kept_ == 0 || rows % work_.parts == 0 ||
                                   rows >= rows_that_divide_well * work_.parts);
  }

  [[nodiscard]] bool stays_on_first_part() const override { return file_.is_stream(); }

  [[nodiscard]] bool has_shape() const override { return true; }

  [[nodiscard]] std::uint64_t own_items() const override {
    return (end_row_ - next_row_) * file_.length();
  }

  std::uint64_t sort() override {
    const std::uint64_t total = file_.rows() * file_.length();
    const auto [first, last] = share_of_part(total, work_.parts_for(total));
    const std::uint64_t run_size = plan_runs(last - first);
    for (std::uint64_t at = first;; at += run_size) {
      work_.progress("sorting", file_.open_ended()
                                    ? std::nullopt
                                    : std::optional{share_of(at - first, last - first)});
      const std::uint64_t count = sort_run(at, std::min(run_size, last - at));
      if (count < run_size || at + count == last || work_.cancelled)
        return count;
      if (file_.open_ended())
        work_.expect_spill({});
      work_.spill(*this, count);
    }
  }

  [[nodiscard]] std::string key_at(std::uint64_t place) const override {
    return sorted_.key_at(place, work_.descending);
  }

  [[nodiscard]] payload pack(std::uint64_t first, std::uint64_t last) const override {
    return sorted_.slice(first, last).packed();
  }

  /// Only groups the runs by row. They are merged block by block, while the output is written.
  void merge(payloads runs) override {
    sorted_ = {};
    unmerged_.clear();
    for (const payload& each : runs) {
      for (const auto& [row, run] : array_segments::of(each, key_).all)
        unmerged_[row].push_back(run);
    }
    output_items_ = items_in(runs);
  }

  void finish_merge() override {
    for (auto& [row, runs] : std::exchange(unmerged_, {}))
      sorted_.all.push_back({row, take_merged(work_.threads, runs, SIZE_MAX, work_.descending)});
  }

  [[nodiscard]] std::string key_in(const payload& items, std::uint64_t place) const override {
    return array_segments::of(items, key_).key_at(place, work_.descending);
  }

  [[nodiscard]] payload slice(const payload& items, std::uint64_t first,
                              std::uint64_t last) const override {
    return array_segments::of(items, key_).slice(first, last).packed();
  }

  [[nodiscard]] per_output<std::uint64_t> measure(const payload& items) const override {
    return {items.count * file_.type().width,
            work_.with_indices ? items.count * sizeof(std::int64_t) : 0};
  }

  /// The blocks are the keys and the indices of each row in turn.
  payload best() override {
    const auto [first, last] = share_of_part(file_.length(), work_.parts);
    payload found;
    for (std::uint64_t row = 0; row < file_.rows(); ++row) {
      const auto [winners, seen] = scan(row, first, last);
      winners.append_to(found.blocks);
      found.count = seen;
    }
    return found;
  }

  payload better(const payload& earlier, const payload& later) override {
    if (later.blocks.empty())
      return earlier;
    payload found;
    for (std::uint64_t row = 0; row < file_.rows(); ++row) {
      std::vector both{run_of(earlier, row), run_of(later, row)};
      take_merged(work_.threads, both, kept_, work_.descending).append_to(found.blocks);
    }
    return found;
  }

  void keep(payload winners) override {
    for (std::uint64_t row = 0; row < file_.rows(); ++row)
      unmerged_[row] = {run_of(winners, row)};
    output_items_ = file_.rows() * kept_;
  }

  per_output<std::uint64_t> output_size() override {
    const per_output<buffer> start = headers();
    const per_output<std::uint64_t> rest = measure({output_items_, {}});
    return {start.values.size() + rest.values, start.indices.size() + rest.indices};
  }

  std::optional<per_output<buffer>> next_output() override {
    if (!std::exchange(started_, true))
      return headers();
    if (next_row_ < end_row_ && file_.length() > 0 && (kept_ > 0 || file_.is_stream())) {
      const std::uint64_t row = next_row_;
      return as_output(order_next_rows(), row);
    }
    for (const auto& [row, run] : std::exchange(sorted_, {}).all)
      unmerged_[row] = {run};
    for (; !unmerged_.empty(); unmerged_.erase(unmerged_.begin())) {
      auto& [row, runs] = *unmerged_.begin();
      const sorted_run block = take_merged(work_.threads, runs, block_size(), work_.descending);
      if (block.size() > 0)
        return as_output(block, row);
    }
    file_.expect_end();
    return std::nullopt;
  }

 private:
  /// This part's range, if that many parts share `total` things. Only the first can read a stream.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> share_of_part(std::uint64_t total,
                                                                      std::size_t parts) const {
    parts = file_.is_stream() ? 1 : parts;
    const auto start = [&](std::uint64_t part) {
      return part < parts ? total / parts * part + std::min(part, total % parts) : total;
    };
    return {start(work_.part), start(work_.part + 1)};
  }

  [[nodiscard]] std::uint64_t item_size() const {
    return size_of(key_) + (with_indices_ ? sizeof(std::int64_t) : 0);
  }

  /// For each item of whole rows. The sorter needs a second copy of the keys, and earlier rows are
  /// written meanwhile.
  [[nodiscard]] std::uint64_t row_item_memory() const {
    return size_of(key_) + item_size() * (file_.rows() > 1 ? 2 : 1);
  }

  [[nodiscard]] std::uint64_t block_size() const {
    return std::clamp<std::uint64_t>(work_.memory / 8 / item_size(), 1, block_items);
  }

  /// Large enough that merging with the winners so far costs little beside choosing from a block.
  [[nodiscard]] std::uint64_t scan_size() const {
    return std::max(block_items, 4 * std::min(kept_, file_.length()));
  }

  [[nodiscard]] std::uint64_t top_k_memory() const {
    if (independent() && (next_row_ == end_row_ || kept_ == 0))
      return 0;
    const std::uint64_t text = work_.readable ? 64 : 0;
    const std::uint64_t lists = independent() ? 3 : 3 * file_.rows();
    return std::min(scan_size(), file_.length()) * (size_of(key_) + item_size()) +
           std::min(kept_, file_.length()) * (lists * item_size() + text);
  }

  /// How many of this part's `size` items to sort at a time.
  [[nodiscard]] std::uint64_t plan_runs(std::uint64_t size) const {
    const std::uint64_t run_size = std::max<std::uint64_t>(1, work_.spill_memory / 2 / item_size());
    if (file_.open_ended())
      return std::min(run_size, longest_piped_run);
    // The items that arrive in the exchange, or the merged ones, are one more copy.
    const std::uint64_t needed = size * (2 * item_size() + size_of(key_));
    if (needed <= work_.memory)
      return size + 1;
    work_.expect_spill({needed, size * item_size(), size * item_size()});
    return run_size;
  }

  /// Sorts up to `most` items from `first` on, and returns how many there were.
  std::uint64_t sort_run(std::uint64_t first, std::uint64_t most) {
    sorted_ = {};
    const auto [keys, room] = load(first, most);
    const std::uint64_t size = keys.size() / size_of(key_);
    const sorted_run all{key_, room, shared_array<std::int64_t>{with_indices_ ? size : 0}};
    for (std::uint64_t done = 0; done < size;) {
      const std::uint64_t column = (first + done) % file_.length();
      const std::uint64_t count = std::min(file_.length() - column, size - done);
      sorted_.all.push_back({(first + done) / file_.length(), all.slice(done, count)});
      order(keys.slice(done * size_of(key_), count * size_of(key_)), 1, sorted_.all.back().run,
            column);
      done += count;
    }
    return output_items_ = size;
  }

  /// Keys, and room for them once sorted, which may be the same memory.
  std::pair<buffer, buffer> load(std::uint64_t first, std::uint64_t count) {
    if (const std::optional<buffer> keys = file_.view(first, count))
      return {*keys, buffer{keys->size()}};
    const buffer keys = file_.read(first, count);
    return {keys, keys};
  }

  /// Fills `out` with the first items of each of `rows` rows that start at `column`.
  void order(const buffer& keys, std::uint64_t rows, sorted_run out, std::uint64_t column = 0) {
    work_.sort({.rows = rows,
                .length = keys.size() / size_of(key_) / rows,
                .keep = out.size() / rows,
                .descending = work_.descending,
                .key_type = key_,
                .keys = keys.data(),
                .sorted_keys = out.keys.data(),
                .indices = with_indices_ ? out.indices.data() : nullptr});
    parallel_for(work_.threads, column > 0 ? out.indices.size() : 0,
                 [&](std::size_t at) { out.indices[at] += static_cast<std::int64_t>(column); });
  }

  /// The winners among some columns of a row, and how many columns there were.
  std::pair<sorted_run, std::uint64_t> scan(std::uint64_t row, std::uint64_t first,
                                            std::uint64_t last) {
    sorted_run winners{key_};
    std::uint64_t column = first;
    while (column < last && !work_.cancelled) {
      const buffer keys =
          file_.read(row * file_.length() + column, std::min(scan_size(), last - column));
      const std::uint64_t count = keys.size() / size_of(key_);
      if (count == 0)
        break;
      std::vector both{winners, sorted_run::with_room(key_, std::min(kept_, count), with_indices_)};
      order(keys, 1, both[1], column);
      winners = take_merged(work_.threads, both, kept_, work_.descending);
      column += count;
    }
    return {winners, column - first};
  }

  sorted_run order_next_rows() {
    const std::uint64_t length = file_.length();
    if (kept_ < length && length > scan_size())
      return scan(next_row_++, 0, length).first;
    const std::uint64_t rows =
        std::clamp<std::uint64_t>(block_size() / length, 1, end_row_ - next_row_);
    const auto [keys, room] = load(next_row_ * length, rows * length);
    next_row_ += rows;
    sorted_run out{key_, kept_ == length ? room : buffer{rows * kept_ * size_of(key_)},
                   shared_array<std::int64_t>{with_indices_ ? rows * kept_ : 0}};
    order(keys, rows, out);
    return out;
  }

  [[nodiscard]] sorted_run run_of(const payload& from, std::uint64_t number) const {
    return sorted_run::among(from.blocks, number, key_);
  }

  [[nodiscard]] bool has_rows() const { return file_.shape().size() > 1; }

  [[nodiscard]] buffer delimited(std::string lines) const {
    if (formats::format_extension(jobs::text_or_empty(work_.parameters, "output")) == ".tsv")
      std::ranges::replace(lines, ',', '\t');
    return text_buffer(lines);
  }

  [[nodiscard]] per_output<buffer> headers() const {
    per_output<buffer> start;
    if (work_.part != 0)
      return start;
    std::vector<std::uint64_t> shape = file_.shape();
    shape.back() = kept_;
    if (work_.readable)
      start.values = delimited(winners_header(has_rows()));
    else if (!raw_)
      start.values = text_buffer(formats::npy_header(file_.type().dtype, shape));
    if (work_.with_indices && !raw_)
      start.indices = text_buffer(formats::npy_header("<i8", shape));
    return start;
  }

  [[nodiscard]] per_output<buffer> as_output(const sorted_run& run, std::uint64_t row) const {
    const buffer indices = work_.with_indices ? run.indices.as<std::byte>() : buffer{};
    if (!work_.readable)
      return {file_.type().encode(run.keys), indices};
    const auto first_row = has_rows() ? std::optional{row} : std::nullopt;
    return {delimited(winners_as_text(run, first_row, kept_)), indices};
  }

  const assignment& work_;
  bool raw_;
  array_file file_;
  number_type key_;
  std::uint64_t kept_;  // Of each row.
  bool with_indices_;

  std::uint64_t next_row_ = 0;  // The whole rows that this part has yet to write.
  std::uint64_t end_row_ = 0;

  array_segments sorted_;
  std::map<std::uint64_t, std::vector<sorted_run>> unmerged_;  // For each row that is left.

  std::uint64_t output_items_ = 0;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<dataset> open_array(const assignment& work, bool raw) {
  return std::make_unique<array_dataset>(work, raw);
}

}  // namespace troupe::sort
