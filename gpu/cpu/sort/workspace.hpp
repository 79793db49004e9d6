#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include <hwy/contrib/sort/vqsort.h>

#include <troupe/buffer.hpp>
#include <troupe/parallel.hpp>

#include "gpu/cpu/sort/kernels.hpp"

namespace troupe::gpu::cpu {

/// Memory that is kept for the next use, since fresh pages cost as much as sorting in them.
class scratch {
 public:
  /// A padded array. Asking for more than before discards the contents.
  template <class T>
  T* room_for(std::size_t count) {
    const std::size_t size = (count + padding) * sizeof(T);
    if (size > memory_.size()) [[unlikely]] {
      memory_ = {};
      memory_ = buffer{size};
    }
    return reinterpret_cast<T*>(memory_.data());
  }

 private:
  buffer memory_;
};

/// What one task needs while it sorts.
struct workspace {
  hwy::Sorter vqsort;
  scratch ordinals, words, moved;        // For a short sort.
  scratch spare_keys, spare_tags;        // For a long one.
  scratch keys, tags, gathered;          // For a row.
  scratch sample, best_keys, best_tags;  // For a selection.
};

/// The pool, the kernels of the current request, and workspaces that tasks borrow.
class context {
 public:
  explicit context(pool& threads) : threads_{threads} {}

  void choose_kernels() { kernels_ = &best_kernels(); }

  template <class Bits>
  [[nodiscard]] const kernels<Bits>& kernels_of() const {
    return kernels_->of<Bits>();
  }

  [[nodiscard]] std::size_t threads() const { return threads_.size(); }

  /// How many parts to cut `count` items into: a few for each thread, none smaller than `least`.
  [[nodiscard]] std::size_t parts_for(std::size_t count, std::size_t least = 1 << 15) const {
    return std::clamp<std::size_t>(count / least, 1, 4 * threads());
  }

  /// Calls `body(part, begin, end)` on the pool, for `parts` even ranges that cover `count` items.
  template <class Body>
  void split(std::size_t count, std::size_t parts, const Body& body) {
    if (parts == 1)
      return body(0, 0, count);
    const auto start = [&](std::size_t part) {
      return count / parts * part + std::min(part, count % parts);
    };
    parallel_for(threads_, parts,
                 [&](std::size_t part) { body(part, start(part), start(part + 1)); },
                 {.min_size = 1});
  }

  /// Calls `body(i)` for each of `count` items, on the pool if they are many.
  template <class Body>
  void for_each(std::size_t count, const Body& body) {
    parallel_for(threads_, count, body, {.min_size = 1 << 15});
  }

  /// Calls `body(workspace&)` with a workspace that no other task has.
  template <class Body>
  void borrow(const Body& body) {
    std::unique_ptr<workspace> space;
    if (const std::lock_guard lock{mutex_}; !idle_.empty()) {
      space = std::move(idle_.back());
      idle_.pop_back();
    }
    if (!space)
      space = std::make_unique<workspace>();
    body(*space);
    const std::lock_guard lock{mutex_};
    idle_.push_back(std::move(space));
  }

 private:
  pool& threads_;
  const kernel_set* kernels_ = nullptr;
  std::mutex mutex_;
  std::vector<std::unique_ptr<workspace>> idle_;
};

}  // namespace troupe::gpu::cpu
