#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include <mpi.h>

#include <troupe/wire.hpp>

namespace troupe::cluster {

inline constexpr std::size_t most_attachments = 4096;

/// What a poll found, from least to most urgent.
enum class traffic {
  silent,        ///< Nothing can arrive until this rank sends something.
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

  /// Does not block.
  virtual traffic poll(const receiver& deliver) = 0;

  /// Collective. Every rank's bytes, for the handshake.
  virtual std::vector<buffer> exchange(const buffer& mine) = 0;

  /// Collective. Completes all transfers, drops what arrives, and frees the network's resources.
  /// It calls `meanwhile` again and again while it waits.
  virtual void close(const std::function<void()>& meanwhile) = 0;

 private:
  int rank_;
  int size_;
};

/// Collective. Duplicates the communicator. An MPI error ends the job.
std::unique_ptr<transport> make_mpi_transport(MPI_Comm ranks);

/// Ranks that live in one process. A run without a launcher has one of them.
std::vector<std::unique_ptr<transport>> make_in_process_transports(int ranks);

/// The same network, which also counts its packets for any recording of `source`.
std::unique_ptr<transport> traced(std::unique_ptr<transport> network, const void* source);

}  // namespace troupe::cluster
