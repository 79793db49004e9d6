#include <bit>
#include <cstdint>
#include <mutex>
#include <new>
#include <vector>

#include <sys/mman.h>

#include <troupe/buffer.hpp>

#include "base/system/pages.hpp"

namespace troupe {

namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t huge_page = std::size_t{2} << 20;
constexpr std::size_t smallest_recycled = std::size_t{32} << 10;
constexpr std::size_t most_bytes_kept = std::size_t{24} << 20;

constexpr std::size_t round_up(std::size_t size, std::size_t step) {
  return (size + step - 1) / step * step;
}

/// Keeps freed blocks for the next allocation of their size class, and drops the oldest.
class recycler {
 public:
  std::byte* take(std::size_t size) {
    {
      const std::lock_guard lock{mutex_};
      for (auto at = blocks_.rbegin(); at != blocks_.rend(); ++at) {
        if (at->size() == size) {
          std::byte* memory = at->data();
          kept_ -= size;
          blocks_.erase(std::next(at).base());
          return memory;
        }
      }
    }
    return base::map_pages(size);
  }

  void give(std::byte* memory, std::size_t size) {
    if (size > most_bytes_kept)
      return base::unmap_pages(memory, size);
    const std::lock_guard lock{mutex_};
    blocks_.emplace_back(memory, size);
    kept_ += size;
    while (kept_ > most_bytes_kept) {
      base::unmap_pages(blocks_.front().data(), blocks_.front().size());
      kept_ -= blocks_.front().size();
      blocks_.erase(blocks_.begin());
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::span<std::byte>> blocks_;
  std::size_t kept_ = 0;
};

}  // namespace

std::byte* base::map_pages(std::size_t size) {
  size = round_up(size, page);
  const std::size_t slack = size >= huge_page ? huge_page : 0;
  void* mapped =
      mmap(nullptr, size + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED)
    throw std::bad_alloc{};
  auto* memory = static_cast<std::byte*>(mapped);
  if (slack == 0)
    return memory;
  const auto address = reinterpret_cast<std::uintptr_t>(memory);
  const std::size_t skipped = round_up(address, huge_page) - address;
  if (skipped > 0)
    munmap(memory, skipped);
  munmap(memory + skipped + size, slack - skipped);
  madvise(memory + skipped, size, MADV_HUGEPAGE);
  return memory + skipped;
}

void base::unmap_pages(std::byte* memory, std::size_t size) {
  munmap(memory, round_up(size, page));
}

std::shared_ptr<std::byte> detail::allocate_shared_bytes(std::size_t size) {
  if (size < smallest_recycled) {
    const std::size_t units = size / sizeof(std::max_align_t) + 1;
    auto block = std::make_shared_for_overwrite<std::max_align_t[]>(units);
    auto* const bytes = reinterpret_cast<std::byte*>(block.get());
    return {std::move(block), bytes};
  }
  // Never destroyed, because a buffer in a static object may outlive it.
  static auto* const blocks = new recycler;
  // Four size classes for each power of two.
  size = round_up(size, std::bit_floor(size) / 4);
  return {blocks->take(size), [size](std::byte* memory) { blocks->give(memory, size); }};
}

}  // namespace troupe
