// A payload is stored as 64-bit numbers: its count, the number of its blocks, and their sizes. The
// blocks follow, each padded to a multiple of 8 bytes.
#include "actors/sort/spill/spill_file.hpp"

#include <filesystem>

#include <fcntl.h>

#include "actors/sort/algorithm/memory.hpp"
#include "base/core/messages.hpp"

namespace troupe::sort {

namespace {

constexpr std::size_t word = sizeof(std::uint64_t);

std::size_t padded(std::size_t size) {
  return (size + word - 1) / word * word;
}

buffer flattened(const payload& items) {
  std::vector<std::uint64_t> head{items.count, items.blocks.size()};
  std::size_t size = (2 + items.blocks.size()) * word;
  for (const buffer& block : items.blocks) {
    head.push_back(block.size());
    size += padded(block.size());
  }
  buffer bytes{size};
  std::byte* at = std::ranges::copy(std::as_bytes(std::span{head}), bytes.data()).out;
  for (const buffer& block : items.blocks) {
    at = std::copy_n(block.data(), block.size(), at);
    at = std::fill_n(at, padded(block.size()) - block.size(), std::byte{});
  }
  return bytes;
}

}  // namespace

spill_file::spill_file(std::string folder)
    : folder_{std::move(folder)},
      name_{"the sort's temporary file in " + folder_},
      file_{base::create_nameless_file(folder_)} {
  if (!file_)
    throw input_error{base::describe_errno(name_, "create")};
}

void spill_file::expect(std::uint64_t least, std::uint64_t likely) {
  likely_ = likely;
  const std::filesystem::space_info disk = std::filesystem::space(folder_);
  if (disk.capacity > 0 && disk.available < least)
    fail(fmt::format("{} has only {} free", folder_, describe_bytes(disk.available)));
}

void spill_file::fail(std::string_view cause) const {
  base::fail("{}; the sort needs {} {} there for a rank, or another --temp-dir", cause,
             likely_ > end_ ? "about" : "at least", describe_bytes(std::max(likely_, end_)));
}

spill_file::extent spill_file::write(const payload& items) {
  const buffer bytes = flattened(items);
  const std::lock_guard lock{writing_};
  const extent where{std::exchange(end_, end_ + bytes.size()), bytes.size()};
  try {
    base::write_fully(file_.get(), bytes, name_);
  } catch (const error& cause) {
    fail(cause.what());
  }
  return where;
}

payload spill_file::read(extent where) const {
  buffer bytes{where.size};
  if (base::read_at(file_.get(), where.offset, bytes, name_) < where.size)
    base::fail("{} has shrunk", name_);
  const shared_array<std::uint64_t> head = bytes.as<std::uint64_t>();
  payload items{.count = head[0], .blocks = {}};
  std::size_t at = (2 + head[1]) * word;
  for (const std::uint64_t size : head.slice(2, head[1])) {
    items.blocks.push_back(bytes.slice(at, size));
    at += padded(size);
  }
  return items;
}

void spill_file::prefetch(extent where) const {
  posix_fadvise(file_.get(), static_cast<off_t>(where.offset), static_cast<off_t>(where.size),
                POSIX_FADV_WILLNEED);
}

void spill_file::discard(extent where) const {
  base::discard_range(file_.get(), where.offset, where.size);
}

}  // namespace troupe::sort
