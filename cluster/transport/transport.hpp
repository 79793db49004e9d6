#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <mpi.h>

#include <troupe/wire.hpp>

namespace troupe::cluster {

inline constexpr std::size_t most_attachments = 4096;

/// The bytes of a packet.
inline std::size_t size_of(std::size_t body, std::span<const buffer> attachments) {
  for (const buffer& each : attachments)
    body += each.size();
  return body;
}

/// What a poll found, from least to most urgent.
enum class traffic {
  silent,        ///< Nothing arrived, and whatever does will wake this rank.
  idle,          ///< Nothing arrived.
  transferring,  ///< A transfer is under way and needs more polls.
  moved,
};

/// Carries packets between ranks, whole and in order for each pair. One thread at a time uses it.
class transport {
 public:
  /// The body is only valid during the call.
  using receiver = std::function<void(int from, std::span<const std::byte> body,
                                      std::span<const buffer> attachments)>;

  transport(int rank, int size) : rank_{rank}, size_{size} {}
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  /// Does not block. A rank may send to itself.
  virtual void send(int to, wire::packet packet) = 0;

  /// The same for a few bytes, which it copies.
  virtual void send_copy(int to, std::span<const std::byte> body) {
    send(to, {buffer::copy_of(body), {}});
  }

  /// Does not block.
  virtual traffic poll(const receiver& deliver) = 0;

  /// A transport that can tell when a packet arrives calls `wake` then, until it is closed.
  virtual void on_arrival(const std::function<void()>& /*wake*/) {}

  /// From now on the death of a rank does not end the job. Instead `poll` calls `lose` for it,
  /// once, and delivers nothing more of it. Every living rank learns of every death, sooner or
  /// later.
  virtual void survive(std::function<void(int rank)> lose) = 0;

  /// For the handshake. These bytes do not mix with packets, and both calls may block.
  virtual void send_greeting(int to, const buffer& bytes) = 0;
  virtual buffer receive_greeting(int from) = 0;

  /// Collective. Completes all transfers, drops what arrives, and frees the network's resources.
  /// It calls `meanwhile` again and again while it waits.
  virtual void close(const std::function<void()>& meanwhile) = 0;

 private:
  int rank_;
  int size_;
};

/// The ranks that have died, in rising order.
using lost_ranks = std::vector<int>;

/// One rank's place in the tree, rooted at rank 0, that control traffic follows. The children of a
/// lost rank belong to its nearest living ancestor.
struct rank_tree {
  static constexpr int fan_out = 8;

  rank_tree(int rank, int size, const lost_ranks& lost = {}) : parent{rank} {
    const auto is_lost = [&](int other) { return std::ranges::binary_search(lost, other); };
    while (is_root && parent > 0) {
      parent = (parent - 1) / fan_out;
      is_root = is_lost(parent);
    }
    for (std::vector<int> above{rank}; !above.empty();) {
      const int first = above.back() * fan_out + 1;
      above.pop_back();
      for (int child = first; child < std::min(size, first + fan_out); ++child)
        (is_lost(child) ? above : children).push_back(child);
    }
  }

  /// If each rank passes news on to these when it first hears it, all ranks hear it.
  [[nodiscard]] std::vector<int> neighbours() const {
    std::vector<int> all = children;
    if (!is_root)
      all.push_back(parent);
    return all;
  }

  bool is_root = true;
  int parent;
  std::vector<int> children;
};

/// Collective. Duplicates the communicator. An MPI error ends the job, but see `survive`.
std::unique_ptr<transport> make_mpi_transport(MPI_Comm ranks);

/// The same network, which also counts its packets for any recording of `source`.
std::unique_ptr<transport> traced(std::unique_ptr<transport> network, const void* source);

}  // namespace troupe::cluster
