#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>

namespace troupe::cluster {

/// An actor anywhere in the runtime.
struct address {
  std::uint64_t id = 0;
  int rank = 0;

  auto operator<=>(const address&) const = default;

  void serialize(auto& archive) { archive(id, rank); }
};

struct address_hash {
  std::size_t operator()(const address& where) const noexcept {
    return where.id + static_cast<std::uint64_t>(where.rank) * 0x9e3779b1;
  }
};

/// A handle on the wire. One that the actor's own rank wrote is of generation 0, and one that
/// another rank passed on is of the generation after the one that it got.
struct reference {
  /// Stands for a generation in a handle that keeps nothing alive.
  static constexpr std::uint32_t uncounted = std::numeric_limits<std::uint32_t>::max();

  std::uint64_t id = 0;
  int rank = -1;  ///< Negative for an empty handle.
  std::uint32_t generation = uncounted;

  bool operator==(const reference&) const = default;
};

/// For each generation, the references to one actor that were written less those that were read.
///
/// Every rank keeps such counts, and sends them to the actor's rank when it has no handle left.
/// Their sum there is zero exactly when no reference remains, in whatever order they arrive, and
/// passing a handle on costs no message (Goldberg's generational reference counting).
class reference_counts {
 public:
  void add(std::uint32_t generation, std::int64_t change) {
    std::int64_t& count = generation == 0 ? first_ : later_[generation];
    count += change;
    if (generation != 0 && count == 0)
      later_.erase(generation);
  }

  void add(const reference_counts& other) {
    first_ += other.first_;
    for (const auto& [generation, change] : other.later_)
      add(generation, change);
  }

  [[nodiscard]] bool is_zero() const { return first_ == 0 && later_.empty(); }

  void serialize(auto& archive) { archive(first_, later_); }

 private:
  std::int64_t first_ = 0;
  std::map<std::uint32_t, std::int64_t> later_;
};

}  // namespace troupe::cluster
