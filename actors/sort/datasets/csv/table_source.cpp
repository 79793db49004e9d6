#include "actors/sort/datasets/csv/table_source.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include <troupe/error.hpp>
#include <troupe/parallel.hpp>

#include "actors/sort/algorithm/progress_meter.hpp"
#include "actors/sort/datasets/csv/row_parser.hpp"

namespace troupe::sort {

namespace {

constexpr std::size_t no_end = std::string_view::npos;
constexpr std::size_t sample_size = formats::default_block_size;
constexpr std::size_t piece_size = std::size_t{256} << 10;
constexpr run_options a_task_each{.min_size = 1};

/// The scans of no text.
constexpr both_scans no_lines{{{no_end, false}, {no_end, true}}};

std::size_t pieces_in(std::size_t size) {
  return (size + piece_size - 1) / piece_size;
}

std::string_view text_of(const buffer& bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes.data()), size};
}

/// `lines` start at `origin`. A record that starts where they end belongs to the next range.
both_scans scan_lines(std::string_view lines, formats::csv_syntax syntax, std::uint64_t origin) {
  both_scans scans;
  for (const bool inside : {false, true}) {
    formats::quote_scan& scan = scans[inside ? 1 : 0] = formats::scan_quotes(lines, syntax, inside);
    scan.first_record = scan.first_record < lines.size() ? origin + scan.first_record : no_end;
  }
  return scans;
}

/// The scans of one range and the next, as one.
both_scans chain(const both_scans& earlier, const both_scans& later) {
  both_scans both = earlier;
  for (formats::quote_scan& scan : both) {
    const formats::quote_scan& next = later[scan.ends_inside ? 1 : 0];
    scan = {std::min(scan.first_record, next.first_record), next.ends_inside};
  }
  return both;
}

}  // namespace

void exchange_line_ends(std::span<std::byte> text) {
  constexpr std::byte cr{'\r'};
  constexpr std::byte lf{'\n'};
  for (std::byte& byte : text)
    byte ^= byte == cr || byte == lf ? cr ^ lf : std::byte{};
}

table_source::opening table_source::open() {
  opening found{.sample = {}, .sequential = formats::is_stream(path_) || !encoding_.empty()};
  if (!found.sequential) {
    const formats::block_file file{path_};
    found.size = file.size();
    found.whole = found.size <= sample_size;
    found.sample.resize(std::min<std::uint64_t>(found.size, sample_size));
    file.read_at(0, std::as_writable_bytes(std::span{found.sample}));
    found.sequential = formats::is_encoded(found.sample);
  }
  if (found.sequential) {
    stream_.emplace(path_, encoding_);
    pull(sample_size + 1);
    found.size = 0;
    found.whole = pulled_.size() <= sample_size;
    found.sample = pulled_.substr(0, sample_size);
  }
  found.exchanged = formats::ends_lines_with_cr(found.sample);
  if (found.exchanged)
    exchange_line_ends(std::as_writable_bytes(std::span{found.sample}));
  return found;
}

void table_source::start(const opening& found, const table_plan& plan) {
  opening_ = &found;
  plan_ = &plan;
  if (found.sequential) {
    pulled_.erase(0, plan.heading.size());
    return;
  }
  file_.emplace(path_);
  modified_ = std::filesystem::last_write_time(path_);
  if (file_->size() != found.size)
    throw input_error{{path_}, "the file is changing, or the ranks see different files"};
}

std::uint64_t table_source::line_start(std::uint64_t position, std::uint64_t limit) const {
  if (position <= plan_->heading.size() || !file_)
    return position;
  const char newline = opening_->exchanged ? '\r' : '\n';
  buffer bytes{std::size_t{16} << 10};
  for (std::uint64_t at = position - 1; at < limit; at += bytes.size()) {
    const std::size_t count = std::min<std::uint64_t>(bytes.size(), limit - at);
    file_->read_at(at, {bytes.data(), count});
    if (const std::size_t found = text_of(bytes, count).find(newline); found != no_end)
      return at + found + 1;
  }
  return limit;
}

both_scans table_source::scan(std::uint64_t from, std::uint64_t to) {
  if (!file_)
    return no_lines;
  const auto scan_piece = [&](std::size_t piece) {
    const std::uint64_t border = std::min(to, from + (piece + 1) * piece_size);
    const std::uint64_t begin = cancelled_ ? border : line_start(from + piece * piece_size, border);
    if (begin == border)
      return no_lines;
    // A longer line is refused later, so its quotes do not matter.
    buffer bytes{line_start(border, std::min(opening_->size, border + formats::longest_line)) -
                 begin};
    file_->read_at(begin, bytes);
    if (opening_->exchanged)
      exchange_line_ends(bytes);
    return scan_lines(text_of(bytes, bytes.size()), plan_->syntax, begin);
  };
  return parallel_reduce(threads_, pieces_in(to - from), no_lines, scan_piece, chain, a_task_each);
}

void table_source::select(std::uint64_t from, std::uint64_t to) {
  begin_ = at_ = from;
  end_ = to;
}

void table_source::map() {
  if (opening_->exchanged || at_ == end_)
    return;
  // A file that cannot be mapped is read instead.
  if (auto memory = base::map_file(base::open_for_reading(path_).get(), 0, end_))
    mapped_ = {std::move(memory), end_};
}

void table_source::check_unchanged() const {
  std::error_code gone;
  if (file_ && std::filesystem::last_write_time(path_, gone) != modified_ && !gone)
    throw input_error{{path_}, "the file changed while it was being read"};
}

std::optional<double> table_source::done() const {
  return file_ ? std::optional{share_of(at_ - begin_, end_ - begin_)} : std::nullopt;
}

bool table_source::ended() const {
  return stream_ ? stream_->ended() && pulled_.empty() : at_ == end_;
}

void table_source::pull(std::size_t wanted) {
  // Short waits, so that a silent writer never keeps a failed job alive.
  constexpr std::chrono::milliseconds patience{20};
  while (stream_ && pulled_.size() < wanted && !stream_->ended() && !cancelled_)
    stream_->read_more(pulled_, std::chrono::steady_clock::now() + patience);
}

std::size_t table_source::read(std::span<std::byte> into) {
  if (file_) {
    into = into.first(std::min<std::uint64_t>(into.size(), end_ - at_));
    const auto read_piece = [&, &file = *file_](std::size_t piece) {
      const std::span rest = into.subspan(piece * piece_size);
      file.read_at(at_ + piece * piece_size, rest.first(std::min(rest.size(), piece_size)));
    };
    // Neighbouring pieces stay on one thread, so that two do not clear the same huge page.
    parallel_for(threads_, pieces_in(into.size()), read_piece, {.min_size = 8});
    at_ += into.size();
  } else {
    pull(into.size());
    into = into.first(std::min(into.size(), pulled_.size()));
    std::memcpy(into.data(), pulled_.data(), into.size());
    pulled_.erase(0, into.size());
  }
  if (opening_->exchanged)
    exchange_line_ends(into);
  return into.size();
}

std::vector<both_scans> table_source::scan_pieces(std::string_view lines) {
  const auto start_of = [lines](std::size_t piece) {
    return piece == 0 ? 0 : std::min(lines.find('\n', piece * piece_size), lines.size() - 1) + 1;
  };
  std::vector<both_scans> scans(pieces_in(lines.size()));
  const auto scan_piece = [&](std::size_t piece) {
    const std::size_t begin = start_of(piece);
    scans[piece] =
        scan_lines(lines.substr(begin, start_of(piece + 1) - begin), plan_->syntax, begin);
  };
  parallel_for(threads_, scans.size(), scan_piece, a_task_each);
  return scans;
}

/// The carried text and what follows it. Newlines come after its end.
buffer table_source::next_window(std::size_t step) {
  constexpr std::size_t slack = 2 + row_parser::padding;
  const std::size_t room = std::max(step - slack, 2 * carried_.size());
  if (!mapped_.empty() && at_ + room + slack < end_) {
    const std::size_t start = at_ - carried_.size();
    at_ = start + room;
    return mapped_.slice(start, room);
  }
  buffer window{(stream_ ? room : std::min(room, carried_.size() + end_ - at_)) + slack};
  auto* const text = reinterpret_cast<char*>(window.data());
  std::size_t size = carried_.copy(text, no_end);
  size += read(std::span{window}.subspan(size, window.size() - slack - size));
  std::memset(text + size, '\n', slack);
  if (size > 0 && ended() && text[size - 1] != '\n')
    size += text[size - 1] == '\r' ? 1 : plan_->line_end.copy(text + size, no_end);
  return window.slice(0, size);
}

std::vector<buffer> table_source::next(std::size_t step) {
  std::vector<buffer> pieces;
  while (pieces.empty() && !given_up_ && !cancelled_ && !(ended() && carried_.empty())) {
    const buffer window = next_window(step);
    const std::size_t size = window.size();
    if (size == 0)
      break;
    const std::string_view lines = text_of(window, text_of(window, size).rfind('\n') + 1);
    std::vector<std::size_t> cuts{0};
    bool inside = false;
    for (const both_scans& scans : scan_pieces(lines)) {
      const formats::quote_scan& scan = scans[inside ? 1 : 0];
      if (scan.first_record != no_end && scan.first_record > 0)
        cuts.push_back(scan.first_record);
      inside = scan.ends_inside;
    }
    std::size_t whole = lines.size();
    if (inside && !ended())
      whole =
          cuts.back() + formats::whole_records(lines.substr(cuts.back()), plan_->syntax, no_end);
    given_up_ = size - whole > formats::longest_line;
    carried_ = text_of(window, size).substr(whole);
    cuts.push_back(given_up_ ? size : whole);
    for (std::size_t cut = 1; cut < cuts.size(); ++cut) {
      if (cuts[cut] > cuts[cut - 1])
        pieces.push_back(window.slice(cuts[cut - 1], cuts[cut] - cuts[cut - 1]));
    }
  }
  return pieces;
}

}  // namespace troupe::sort
