#include "base/files/shared_part.hpp"

#include <algorithm>
#include <utility>

#include <unistd.h>

namespace troupe::base {

namespace {

std::size_t page_size() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

}  // namespace

void shared_part::append(std::span<const std::byte> bytes) {
  const auto hold = [&](std::size_t count) {
    open_page_.append(reinterpret_cast<const char*>(bytes.data()), count);
    bytes = bytes.subspan(count);
  };
  const std::size_t page = is_owner_ ? 1 : page_size();
  if (const std::size_t used = (offset_ + open_page_.size()) % page; used > 0) {
    hold(std::min(bytes.size(), page - used));
    if ((offset_ + open_page_.size()) % page != 0)
      return;
    flush_page();
  }
  const std::size_t whole = bytes.size() / page * page;
  file_->write_at(offset_, bytes.first(whole));
  offset_ += whole;
  bytes = bytes.subspan(whole);
  hold(bytes.size());
}

void shared_part::flush_page() {
  if (open_page_.size() == page_size())
    file_->write_at(offset_, std::as_bytes(std::span{open_page_}));
  else if (!open_page_.empty())
    scraps_[offset_] = open_page_;
  offset_ += std::exchange(open_page_, {}).size();
}

file_scraps shared_part::finish() && {
  flush_page();
  return std::move(scraps_);
}

void write_scraps(atomic_file& file, const file_scraps& scraps) {
  for (const auto& [offset, bytes] : scraps)
    file.write_at(offset, std::as_bytes(std::span{bytes}));
}

}  // namespace troupe::base
