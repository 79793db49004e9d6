// The survey has three rounds. Part 0 shares the start of the file, from which every part makes the
// same plan. The parts then tell each other how the quotes in their ranges run, which shows where
// each one's first record starts. Last they read their rows and share what they found, so that all
// report the first bad cell of the file.

#include <algorithm>

#include <fmt/format.h>

#include <troupe/parallel.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/table_parameters.hpp"
#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/datasets/csv/row_parser.hpp"
#include "actors/sort/datasets/csv/table_source.hpp"
#include "base/formats/csv/cells.hpp"
#include "base/formats/npy/npy.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::sort {

namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr std::size_t output_step = 4 * mebibyte;

table_options wishes_from(const assignment& work) {
  const settings& given = work.parameters;
  table_options asked;
  asked.file = formats::display_name(work.input);
  asked.descending = work.descending;
  asked.needs_column = work.k.has_value();
  if (given.has("by"))
    asked.by = given.get<std::vector<std::string>>("by");
  if (std::ranges::any_of(asked.by, &std::string::empty))
    given.refuse("by", "needs a column's name or number");
  const std::string output = given.has("output") ? given.get<std::string>("output") : "";
  if (output.ends_with(".gz") || output.ends_with(".zst"))
    given.refuse("output", "a table is written unpacked; give a plain name, or - and a pipe");
  if (formats::format_extension(output) == ".npy")
    given.refuse("output", "a table is written as text, so its name cannot end in .npy");
  asked.csv = jobs::options_from(given);
  return asked;
}

/// A table is what is left when nothing shows another format, so an array may end up here.
void refuse_binary(std::string_view sample, const std::string& file) {
  if (sample.starts_with(formats::npy_magic)) {
    throw input_error{{file},
                      "it is an .npy array; give it unpacked, and on a pipe say --format npy"};
  }
  // A tenth of random bytes are such, and a table may have a stray few.
  const auto controls = std::ranges::count_if(sample, [](unsigned char byte) {
    return byte < ' ' && std::string_view{"\t\n\r\x01\x1b\x1f"}.find(static_cast<char>(byte)) ==
                             std::string_view::npos;
  });
  if (controls > std::max<std::ptrdiff_t>(8, std::ssize(sample) / 32)) {
    throw input_error{
        {file},
        "it holds binary data; say --dtype TYPE for raw numbers, or --format csv if it is a table"};
  }
}

std::string bytes_of(key_words key) {
  for (std::uint64_t& word : key)
    word = __builtin_bswap64(word);
  return {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(std::uint64_t)};
}

buffer joined(std::string_view front, const buffer& back) {
  buffer both{front.size() + back.size()};
  std::ranges::copy(back, std::ranges::copy(std::as_bytes(std::span{front}), both.data()).out);
  return both;
}

class csv_dataset : public dataset {
 public:
  explicit csv_dataset(const assignment& work)
      : work_{work},
        asked_{wishes_from(work)},
        source_{work.input, jobs::text_or_empty(work.parameters, "encoding"), work.threads,
                work.cancelled},
        table_{new_table()} {}

  std::optional<buffer> survey(const std::vector<buffer>& heard) override {
    switch (round_++) {
      case 0:
        return as_note(work_.part == 0 ? source_.open() : table_source::opening{});
      case 1:
        make_plan(from_note<table_source::opening>(heard.front()));
        return as_note(scan_own_share());
      case 2:
        select_records(heard);
        return as_note(read_rows());
      default:
        settle(heard);
        return std::nullopt;
    }
  }

  std::uint64_t sort() override {
    work_.progress("sorting", std::nullopt);
    return sort_table();
  }

  [[nodiscard]] std::string key_at(std::uint64_t place) const override {
    return bytes_of(table_.key_at(place));
  }

  /// Until the survey ends, rows are numbered within their part. One more block then names that.
  [[nodiscard]] payload pack(std::uint64_t first, std::uint64_t last) const override {
    payload rows{last - first, table_.pack(first, last)};
    if (first_rows_.empty())
      rows.blocks.push_back(as_note(work_.part));
    return rows;
  }

  void merge(payloads runs) override {
    source_.release();
    refill(runs);
    runs.clear();
    sort_table();
  }

  [[nodiscard]] std::string key_in(const payload& items, std::uint64_t place) const override {
    return bytes_of(row_run::unpack(items.blocks).key_at(place));
  }

  [[nodiscard]] payload slice(const payload& items, std::uint64_t first,
                              std::uint64_t last) const override {
    return {last - first, row_run::slice(items.blocks, first, last)};
  }

  [[nodiscard]] per_output<std::uint64_t> measure(const payload& items) const override {
    const row_run rows = row_run::unpack(items.blocks);
    return {rows.text.size(), rows.numbers.size_bytes()};
  }

  [[nodiscard]] std::uint64_t item_overhead() const override { return row_table::overhead / 4; }

  payload best() override { return {own_rows_, first_k()}; }

  payload better(const payload& earlier, const payload& later) override {
    refill({earlier, later});
    return {0, first_k()};
  }

  void keep(payload winners) override { merge({std::move(winners)}); }

  per_output<std::uint64_t> output_size() override {
    const std::uint64_t rows = outgoing_ > 0 ? table_.text_bytes() : 0;
    const std::uint64_t numbers = work_.with_indices ? outgoing_ * sizeof(std::int64_t) : 0;
    return {headers_.values.size() + rows, headers_.indices.size() + numbers};
  }

  std::optional<per_output<buffer>> next_output() override {
    if (written_ == outgoing_ && headers_.values.empty() && headers_.indices.empty()) {
      source_.check_unchanged();
      return std::nullopt;
    }
    const std::size_t step = 1 + output_step * table_.size() / (table_.text_bytes() + 1);
    const std::size_t first = std::exchange(written_, std::min(written_ + step, outgoing_));
    per_output<buffer> next{table_.text_of(first, written_), table_.numbers_of(first, written_)};
    if (!headers_.values.empty() || !headers_.indices.empty()) {
      next = {joined(headers_.values, next.values), joined(headers_.indices, next.indices)};
      headers_ = {};
    }
    if (opening_.exchanged)
      exchange_line_ends(next.values);
    return next;
  }

 private:
  [[nodiscard]] row_table new_table() const { return {work_.threads, work_.with_indices}; }

  std::size_t sort_table() {
    table_.sort(work_.sort, table_.size());
    written_ = 0;
    return outgoing_ = table_.size();
  }

  void make_plan(table_source::opening start) {
    opening_ = std::move(start);
    if (!work_.parameters.has("format"))
      refuse_binary(opening_.sample, asked_.file);
    if (asked_.csv.delimiter == 0 && formats::format_extension(work_.input) == ".tsv" &&
        opening_.sample.find('\t') != std::string::npos)
      asked_.csv.delimiter = '\t';
    plan_ = plan_table(opening_.sample, opening_.whole, asked_);
    source_.start(opening_, plan_);
    for (const std::string& warning : plan_.warnings)
      warn_once(warning);
    const auto all_rows = static_cast<double>(opening_.size) / plan_.row_bytes;
    readers_ = work_.k ? work_.parts : work_.parts_for(static_cast<std::uint64_t>(all_rows));
    const auto bytes = static_cast<double>(boundary(work_.part + 1) - boundary(work_.part));
    expected_rows_ = bytes / plan_.row_bytes;
    plan_memory(expected_rows_, bytes + expected_rows_ * plan_.key_bytes);
  }

  void warn_once(std::string_view text) const {
    if (work_.part == 0)
      work_.warn(text);
  }

  void warn_of(const odd_rows& odd, std::string text) const {
    if (odd.count > 1)
      text += fmt::format(" (and {} more)", odd.count - 1);
    if (odd.count > 0)
      warn_once(place{asked_.file, odd.first_line}.describe(text));
  }

  /// The first parts have equal shares of the bytes, and own the records that start in them.
  [[nodiscard]] std::uint64_t boundary(std::size_t part) const {
    if (opening_.sequential)
      return 0;
    const std::uint64_t start = plan_.heading.size();
    return start + (opening_.size - start) * std::min(part, readers_) / readers_;
  }

  [[nodiscard]] std::size_t read_step() const {
    const std::size_t usual =
        std::max<std::size_t>(work_.k ? 2 : 16, work_.threads.size() / 2) * mebibyte;
    // A window's rows and keys should take at most an eighth of the memory.
    const double growth = 1 + (row_table::overhead + plan_.key_bytes) / plan_.row_bytes;
    const double fitting = static_cast<double>(work_.spill_memory) / 8 / growth;
    return std::clamp(static_cast<std::size_t>(fitting), mebibyte / 32, usual);
  }

  /// For a part of that many rows, which have `bytes` of text and keys.
  [[nodiscard]] std::uint64_t memory_for(double rows, double bytes) const {
    const auto step = static_cast<double>(read_step());
    const double per_row = row_table::overhead + (work_.with_indices ? 16.0 : 0.0);
    const double each = per_row + bytes / std::max(rows, 1.0);
    const double in_step = std::min(rows, step / plan_.row_bytes);
    if (work_.k)
      rows = std::min(rows, 3 * static_cast<double>(*work_.k) + in_step);
    // While parts exchange rows, they have their own, a sorted copy and those that arrive.
    const double copies = work_.parts > 1 && !work_.k ? 2 * (bytes + 16 * rows) : 0;
    return static_cast<std::uint64_t>(rows * each + copies + in_step * each +
                                      4 * std::min<double>(bytes, output_step));
  }

  /// A sort that needs too much spills, and a top-k is refused.
  void plan_memory(double rows, double bytes) {
    const std::uint64_t needed = memory_for(rows, bytes);
    if (work_.k)
      return work_.require_memory(needed);
    if (needed <= work_.memory || std::exchange(spills_, true))
      return;
    const std::uint64_t text = boundary(work_.part + 1) - boundary(work_.part);
    const double keys = expected_rows_ * (plan_.key_bytes + (work_.with_indices ? 16 : 8));
    work_.expect_spill({needed, text, text + static_cast<std::uint64_t>(keys)});
    // Mapped pages would stay in this process's memory.
    source_.release();
  }

  void spill_if_full() {
    // Keys are copied as their arrays grow.
    const std::uint64_t used =
        table_.text_bytes() + 2 * table_.key_bytes() +
        table_.size() * (row_table::overhead - 16 + (work_.with_indices ? 16 : 0));
    if (!spills_ || used < work_.spill_memory / 4 * 3)
      return;
    const std::size_t rows = sort_table();
    work_.spill(*this, rows);
    table_ = new_table();
    table_.reserve(rows + rows / 4);
  }

  both_scans scan_own_share() {
    if (work_.parts == 1 || opening_.sequential)
      return {};
    return source_.scan(boundary(work_.part), boundary(work_.part + 1));
  }

  void select_records(const std::vector<buffer>& scans) {
    if (opening_.sequential)
      return;
    std::vector<std::uint64_t> starts(work_.parts + 1, opening_.size);
    bool inside = false;
    for (std::size_t part = 0; part < work_.parts; ++part) {
      const formats::quote_scan scan = from_note<both_scans>(scans[part])[inside ? 1 : 0];
      starts[part] = scan.first_record;
      inside = scan.ends_inside;
    }
    // A part in which no record starts is empty.
    for (std::size_t part = work_.parts; part-- > 0;)
      starts[part] = std::min(starts[part], starts[part + 1]);
    starts.front() = plan_.heading.size();
    source_.select(starts[work_.part], starts[work_.part + 1]);
    if (!work_.k && !spills_)
      source_.map();
  }

  findings read_rows() {
    findings found;
    row_filter filter{.with_numbers = work_.with_indices, .copies_text = work_.k.has_value()};
    if (work_.k == 0U)
      filter.before.emplace();
    if (!work_.k && !spills_)
      table_.reserve(static_cast<std::size_t>(1.05 * expected_rows_));
    std::vector<row_parser> parsers;
    while (found.bad_line == 0) {
      work_.progress("reading", source_.done());
      spill_if_full();
      const std::vector<buffer> pieces = source_.next(read_step());
      if (pieces.empty())
        break;
      parsers.resize(std::max(parsers.size(), pieces.size()));
      parallel_for(work_.threads, pieces.size(),
                   [&](std::size_t piece) { parsers[piece].parse(pieces[piece], plan_, filter); },
                   {.min_size = 1});
      std::vector<row_run> runs;
      for (row_parser& parser : std::span{parsers}.first(pieces.size())) {
        runs.push_back(parser.take_run());
        runs.back().first_number = static_cast<std::int64_t>(found.rows);
        found.add(parser.found());
      }
      if (found.bad_line > 0)
        break;
      table_.append(runs);
      // A stream's size was not known, and the rest of a file may be unlike its start.
      if (!work_.k || opening_.sequential ||
          static_cast<double>(table_.size()) > 1.05 * expected_rows_) {
        plan_memory(static_cast<double>(table_.size()),
                    static_cast<double>(table_.text_bytes() + table_.key_bytes()));
      }
      if (const std::uint64_t k = work_.k.value_or(0); k > 0 && table_.size() / 2 >= k) {
        const payload leaders{k, first_k()};
        filter.before = table_.key_at(k - 1);
        refill({leaders});
      }
    }
    own_rows_ = found.rows;
    return found;
  }

  void settle(const std::vector<buffer>& notes) {
    findings all;
    all.lines = static_cast<std::uint64_t>(std::ranges::count(plan_.heading, '\n'));
    for (std::size_t part = 0; part < work_.parts; ++part) {
      first_rows_.push_back(static_cast<std::int64_t>(all.rows));
      all.add(from_note<findings>(notes[part]));
    }
    table_.add_to_numbers(first_rows_[work_.part]);
    if (all.bad_line > 0)
      throw input_error{{asked_.file, all.bad_line, all.bad_column}, all.bad_cause};
    warn_of(all.ragged,
            fmt::format(
                "this row does not have the table's {} cells, so they are counted from the left",
                plan_.width));
    warn_of(all.empty, "this empty row counts as a row, and comes last");
    if (const std::uint64_t count = all.missing.count; count > 0) {
      warn_once(place{asked_.file, all.missing.first_line}.describe(
          count == 1
              ? "1 cell is a missing value, and comes last"
              : fmt::format("{} cells from here on are missing values, and come last", count)));
    }
    warn_of(all.undated,
            "this cell is no date like the others of its column, so it comes after the dates");
    warn_of(all.not_utf8,
            fmt::format("this row is ordered by bytes, since its key {}", formats::not_utf8));
    warn_of(
        {all.ends_with_totals ? 1U : 0U, all.last_filled_line},
        "this row seems to hold totals, but is ordered like any other; remove it if it is no data");
    if (work_.part != 0)
      return;
    headers_.values = plan_.heading;
    if (plan_.width > 0 && all.rows == 0 && !plan_.heading.ends_with('\n'))
      headers_.values += plan_.line_end;
    if (work_.with_indices)
      headers_.indices =
          formats::npy_header("<i8", {std::min(work_.k.value_or(all.rows), all.rows)});
  }

  std::vector<buffer> first_k() {
    const std::size_t count = std::min<std::uint64_t>(work_.k.value_or(0), table_.size());
    table_.sort(work_.sort, count);
    return table_.pack(0, count);
  }

  void refill(const payloads& packed) {
    std::vector<row_run> runs;
    for (const payload& each : packed) {
      runs.push_back(row_run::unpack(each.blocks));
      if (each.blocks.size() > row_run::packed_blocks)
        runs.back().first_number = first_rows_[from_note<std::size_t>(each.blocks.back())];
    }
    table_ = new_table();
    table_.append(runs);
  }

  const assignment& work_;
  table_options asked_;
  table_source::opening opening_;
  table_plan plan_;
  table_source source_;
  row_table table_;
  per_output<std::string> headers_;
  unsigned round_ = 0;
  std::size_t readers_ = 1;
  bool spills_ = false;
  std::vector<std::int64_t> first_rows_;  // Of each part, after the survey.
  double expected_rows_ = 0;
  std::uint64_t own_rows_ = 0;
  std::size_t outgoing_ = 0;  // The rows of the output.
  std::size_t written_ = 0;
};

}  // namespace

std::unique_ptr<dataset> open_csv(const assignment& work) {
  return std::make_unique<csv_dataset>(work);
}

}  // namespace troupe::sort
