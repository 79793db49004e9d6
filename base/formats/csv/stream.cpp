#include "base/formats/csv/stream.hpp"

#include <algorithm>

#include "base/formats/csv/records.hpp"

namespace troupe::formats {

csv_stream::csv_stream(byte_source source, csv_options options, std::size_t block_size)
    : source_{std::move(source)}, options_{std::move(options)}, block_size_{block_size} {}

std::optional<text_block> csv_stream::next(std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!finished()) {
    if (const auto cut = find_cut()) {
      auto block = text_block::copy_of(index_++, std::string_view{pending_}.substr(0, *cut));
      pending_.erase(0, *cut);
      whole_ = 0;
      return block;
    }
    const auto known = static_cast<std::ptrdiff_t>(pending_.size());
    if (!source_.read_more(pending_, deadline))
      break;
    if (ends_lines_with_cr_)
      std::replace(pending_.begin() + known, pending_.end(), '\r', '\n');
  }
  return std::nullopt;
}

void csv_stream::detect() {
  const std::string_view sample = std::string_view{pending_}.substr(0, block_size_);
  ends_lines_with_cr_ = ends_lines_with_cr(sample);
  if (ends_lines_with_cr_)
    std::ranges::replace(pending_, '\r', '\n');
  dialect_ = detect_dialect(sample, pending_.size() <= block_size_, options_, source_.name());
  whole_ = dialect_.data_start;
  detected_ = true;
}

std::optional<std::size_t> csv_stream::find_cut() {
  if (pending_.size() <= block_size_ && !ended())
    return std::nullopt;
  if (!detected_)
    detect();
  if (whole_ < block_size_) {
    whole_ += whole_records(std::string_view{pending_}.substr(whole_), dialect_.syntax(),
                            block_size_ - whole_);
  }
  if (whole_ >= block_size_)
    return whole_;
  given_up_ = pending_.size() - whole_ > longest_line;
  return ended() ? std::optional{pending_.size()} : std::nullopt;
}

}  // namespace troupe::formats
