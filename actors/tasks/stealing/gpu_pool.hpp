#pragma once

#include <atomic>
#include <span>
#include <string>
#include <vector>

#include <troupe/runtime.hpp>

#include "base/files/file.hpp"
#include "base/system/visible_gpus.hpp"

namespace troupe::stealing {

/// One scheduler's use of its host's GPUs. Amounts are in thousandths of a GPU.
///
/// A scheduler starts only as many tasks as fit its part of the GPUs, so that the rest can be
/// stolen. What keeps two tasks off one GPU is a lock in the host's kernel. That also holds where
/// the parts overlap, as when a host has fewer GPUs than ranks, and it ends with its process.
class gpu_pool {
 public:
  /// GPUs that are held until this is destroyed.
  struct lease {
    base::descriptor locks;
    std::vector<int> gpus;
  };

  /// `ranks` has the rank of each scheduler.
  gpu_pool(const runtime& host, const std::vector<int>& ranks, int self);

  /// Blocks until they are free, or gives none once `cancelled` is set. Any thread may call this
  /// and the next.
  [[nodiscard]] lease take(unsigned amount, const std::atomic<bool>& cancelled) const;

  /// The value of `CUDA_VISIBLE_DEVICES` that selects these.
  [[nodiscard]] std::string names_of(std::span<const int> gpus) const;

  /// All that a scheduler sees, or 0 if it is dead.
  [[nodiscard]] unsigned seen_by(int scheduler) const {
    return seen_.empty() ? 0 : seen_[scheduler];
  }
  [[nodiscard]] unsigned most_seen() const;

  /// The largest task that could start here now. One that runs alone may exceed this part.
  [[nodiscard]] unsigned room() const;

  /// How many tasks of this size could.
  [[nodiscard]] unsigned startable(unsigned amount) const;

  /// The living share out the part of a dead scheduler.
  void lose(int scheduler);

  unsigned in_use = 0;

 private:
  [[nodiscard]] lease try_to_take(unsigned amount) const;
  void share_out();

  std::vector<base::visible_gpu> gpus_;
  std::uint64_t identity_;
  int self_;
  std::vector<unsigned> seen_;
  std::vector<int> sharers_;  // The schedulers that see the same GPUs, this one included.
  std::atomic<unsigned> first_{0};
  std::atomic<unsigned> own_{0};  // So many GPUs from the first on are this one's part.
};

}  // namespace troupe::stealing
