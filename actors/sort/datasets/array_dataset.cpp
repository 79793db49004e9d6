#include <algorithm>
#include <deque>

#include "actors/job/spec/parameters.hpp"
#include "actors/sort/actors/parameters.hpp"
#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/sorted_run.hpp"
#include "actors/sort/algorithm/splitters.hpp"
#include "actors/sort/datasets/array_file.hpp"
#include "base/formats/npy/npy.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::sort {

namespace {

constexpr std::uint64_t block_items = std::uint64_t{1} << 20;

/// With this many rows for each part, whole rows divide to within 1.1 times the mean.
constexpr std::uint64_t rows_that_divide_well = 10;

/// Many rows are divided among the parts and streamed. Few rows are shared by all parts: a sort
/// takes them as one sequence with the row as its first key, and top-k divides each row.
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
      next_row_ = share_start(file_.rows(), work.part);
      end_row_ = share_start(file_.rows(), work.part + 1);
      output_items_ = (end_row_ - next_row_) * kept_;
    }
  }

  std::optional<buffer> survey(const std::vector<buffer>& heard) override {
    if (heard.empty())
      return text_buffer(formats::npy_header(file_.type().dtype, file_.shape()));
    if (!file_.is_stream() && !std::ranges::equal(heard[work_.part], heard[0]))
      throw input_error{{file_.name()}, "the ranks see different files under this name"};
    work_.require_memory(peak_memory());
    return std::nullopt;
  }

  [[nodiscard]] bool independent() const override {
    const std::uint64_t rows = file_.rows();
    return !file_.open_ended() && (file_.is_stream() || kept_ == 0 || rows % work_.parts == 0 ||
                                   rows >= rows_that_divide_well * work_.parts);
  }

  [[nodiscard]] bool has_shape() const override { return true; }

  [[nodiscard]] std::uint64_t own_items() const override {
    return (end_row_ - next_row_) * file_.length();
  }

  std::uint64_t sort() override {
    const std::uint64_t length = file_.length();
    first_ = share_start(file_.rows() * length, work_.part);
    const std::uint64_t size = share_start(file_.rows() * length, work_.part + 1) - first_;
    const auto [keys, room] = load(first_, size);
    sorted_ = {key_, room, shared_array<std::int64_t>{with_indices_ ? size : 0}};
    for (std::uint64_t done = 0; done < size;) {
      const std::uint64_t column = (first_ + done) % length;
      const std::uint64_t count = std::min(length - column, size - done);
      order(keys.slice(done * size_of(key_), count * size_of(key_)), 1, sorted_.slice(done, count),
            column);
      done += count;
    }
    return size;
  }

  [[nodiscard]] std::string key_at(std::uint64_t place) const override {
    std::string key;
    append_ordered(key, (first_ + place) / file_.length());
    append_ordered(key, sorted_.ordinal(place, work_.descending));
    return key;
  }

  /// The blocks are the keys, the indices, and where the first item stands among all rows.
  payload pack(std::uint64_t first, std::uint64_t last) override {
    payload packed;
    append(packed, sorted_.slice(first, last - first));
    const std::uint64_t start = first_ + first;
    packed.blocks.push_back(buffer::copy_of(std::as_bytes(std::span{&start, 1})));
    return packed;
  }

  /// Only groups the runs by row. They are merged block by block, while the output is written.
  void merge(std::vector<payload> runs) override {
    sorted_ = {};
    unmerged_.resize(file_.rows());
    for (const payload& each : runs) {
      const sorted_run run = run_of(each, 0);
      const std::uint64_t start = each.blocks.back().as<std::uint64_t>()[0];
      for (std::uint64_t done = 0; done < run.size();) {
        const std::uint64_t column = (start + done) % file_.length();
        const std::uint64_t count = std::min(file_.length() - column, run.size() - done);
        unmerged_[(start + done) / file_.length()].push_back(run.slice(done, count));
        done += count;
      }
      output_items_ += run.size();
    }
  }

  /// The blocks are the keys and the indices of each row in turn.
  payload best() override {
    const std::uint64_t first = share_start(file_.length(), work_.part);
    const std::uint64_t last = share_start(file_.length(), work_.part + 1);
    payload found;
    for (std::uint64_t row = 0; row < file_.rows(); ++row) {
      const auto [winners, seen] = scan(row, first, last);
      append(found, winners);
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
      append(found, take_merged(work_.threads, both, kept_, work_.descending));
    }
    return found;
  }

  void keep(payload winners) override {
    for (std::uint64_t row = 0; row < file_.rows(); ++row)
      unmerged_.push_back({run_of(winners, row)});
    output_items_ = file_.rows() * kept_;
  }

  per_output<std::uint64_t> output_size() override {
    const per_output<buffer> start = headers();
    return {start.values.size() + output_items_ * file_.type().width,
            start.indices.size() + (work_.with_indices ? output_items_ * sizeof(std::int64_t) : 0)};
  }

  std::optional<per_output<buffer>> next_output() override {
    if (!std::exchange(started_, true))
      return headers();
    if (next_row_ < end_row_ && file_.length() > 0 && (kept_ > 0 || file_.is_stream())) {
      const std::uint64_t row = next_row_;
      return as_output(order_next_rows(), row);
    }
    for (; !unmerged_.empty(); unmerged_.pop_front()) {
      if (unmerged_.front().empty())
        continue;
      const sorted_run block =
          take_merged(work_.threads, unmerged_.front(), block_items, work_.descending);
      if (block.size() > 0)
        return as_output(block, file_.rows() - unmerged_.size());
    }
    file_.expect_end();
    return std::nullopt;
  }

 private:
  /// Where a part's share of `total` things starts. Only the first part can read a stream.
  [[nodiscard]] std::uint64_t share_start(std::uint64_t total, std::uint64_t part) const {
    if (file_.is_stream())
      return part == 0 ? 0 : total;
    return total / work_.parts * part + std::min(part, total % work_.parts);
  }

  /// Large enough that merging with the winners so far costs little beside choosing from a block.
  [[nodiscard]] std::uint64_t scan_size() const {
    return std::max(block_items, 4 * std::min(kept_, file_.length()));
  }

  /// The sorter needs a second copy of the keys, and a sample sort one of the items that arrive.
  [[nodiscard]] std::uint64_t peak_memory() const {
    const std::uint64_t key = size_of(key_);
    const std::uint64_t item = key + (with_indices_ ? sizeof(std::int64_t) : 0);
    const std::uint64_t length = file_.length();
    if (independent() && (next_row_ == end_row_ || kept_ == 0))
      return 0;
    if (work_.k) {
      const std::uint64_t text = work_.readable ? 64 : 0;
      const std::uint64_t lists = independent() ? 3 : 3 * file_.rows();
      return std::min(scan_size(), length) * (key + item) +
             std::min(kept_, length) * (lists * item + text);
    }
    if (independent())
      return std::max(length, std::min(block_items, own_items())) * (item + key);
    return (file_.rows() * length / work_.parts + 1) * (2 * item + key);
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
    if (column > 0) {
      for (std::int64_t& index : out.indices)
        index += static_cast<std::int64_t>(column);
    }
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
        std::clamp<std::uint64_t>(block_items / length, 1, end_row_ - next_row_);
    const auto [keys, room] = load(next_row_ * length, rows * length);
    next_row_ += rows;
    sorted_run out{key_, kept_ == length ? room : buffer{rows * kept_ * size_of(key_)},
                   shared_array<std::int64_t>{with_indices_ ? rows * kept_ : 0}};
    order(keys, rows, out);
    return out;
  }

  static void append(payload& to, const sorted_run& run) {
    to.blocks.push_back(run.keys);
    to.blocks.push_back(run.indices.as<std::byte>());
  }

  [[nodiscard]] sorted_run run_of(const payload& from, std::uint64_t number) const {
    return {key_, from.blocks[2 * number], from.blocks[2 * number + 1].as<std::int64_t>()};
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

  std::uint64_t first_ = 0;  // Where this part's share of all items starts.
  sorted_run sorted_;
  std::deque<std::vector<sorted_run>> unmerged_;  // For each row that is left.

  std::uint64_t output_items_ = 0;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<dataset> open_array(const assignment& work, bool raw) {
  return std::make_unique<array_dataset>(work, raw);
}

}  // namespace troupe::sort
