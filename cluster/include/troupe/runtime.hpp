#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <caf/fwd.hpp>
#include <mpi.h>

#include <troupe/error.hpp>
#include <troupe/message.hpp>
#include <troupe/pool.hpp>
#include <troupe/runtime_options.hpp>

namespace troupe {

namespace cluster {
class node;
class transport;
}  // namespace cluster

/// A CAF actor system on every rank of a communicator, whose actor handles work on all of them.
///
/// Members marked *collective* block, and every rank must call them in the same order, from the
/// thread that created the runtime or, within `run`, from its body. The others are safe on any
/// thread. Actor handles must not outlive their runtime.
class runtime {
 public:
  /// Collective. Spans `MPI_COMM_WORLD` if a launcher started the program or MPI is running.
  /// Otherwise it has one rank, and never starts MPI.
  explicit runtime(const runtime_options& options = {});

  /// Collective. Works on a duplicate of `ranks`. If MPI is not running, this starts it, and it is
  /// finalized when the program exits. MPI that the host started is left to the host.
  explicit runtime(MPI_Comm ranks, const runtime_options& options = {});

  runtime(const runtime&) = delete;
  runtime& operator=(const runtime&) = delete;

  /// Collective. Waits until no message is in flight, and then stops the remaining actors.
  /// If the host calls `MPI_Finalize` first, that call does this.
  ~runtime();

  /// The runtime that an actor belongs to: `runtime::of(self->system())`.
  static runtime& of(caf::actor_system& system);

  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

  /// For each rank, the lowest rank on the same host.
  [[nodiscard]] const std::vector<int>& node_of_rank() const;

  /// The ranks that this one knows to have died, in rising order. See `runtime_options::survive`.
  [[nodiscard]] std::vector<int> lost_ranks() const;

  [[nodiscard]] caf::actor_system& system() const;

  /// The threads for heavy work. An actor's handlers should only coordinate.
  [[nodiscard]] pool& workers() const;

  /// Collective. Calls `body` with an actor that can send and receive, and then does `quiesce`.
  /// If the body or an actor throws on any rank, waiting bodies are interrupted, and every rank
  /// gets the same exception. In `blocking` mode the body has a thread of its own, while the caller
  /// moves messages, so the body must not call MPI.
  void run(const std::function<void(caf::blocking_actor* self)>& body);

  /// Collective. Runs a `job`. Every rank gets the same result or the same exception.
  template <class Job>
  auto run(const Job& work) -> decltype(work.run_on(*this)) {
    return work.run_on(*this);
  }

  /// Collective. Returns when no rank has a message in flight, a busy actor or a pool task, and
  /// the actors without a handle have ended. Timers and detached actors are not waited for. Throws
  /// on every rank if an actor threw on any.
  void quiesce();

  /// Collective. Every rank's value, in rank order. `T` is any type that Cereal can serialize, and
  /// may hold actor handles. Meant for small values. A lost rank gives `T{}`.
  template <class T>
  std::vector<T> all_gather(const T& mine) {
    std::vector<T> all;
    gather([&](wire::writer& out) { wire::write(out, mine); },
           [&](wire::reader* in) {
             T theirs{};
             if (in != nullptr)
               wire::read(*in, theirs);
             all.push_back(std::move(theirs));
           });
    return all;
  }

  /// Collective. Calls `step`; if it throws on any rank, every rank gets the same exception.
  void agree(const std::function<void()>& step);

  /// Makes `run` or `quiesce` throw on every rank. The first failure wins.
  void fail(const failure& cause) const;

  /// Writes to rank 0's standard output or standard error. `print` blocks while the output is
  /// full, and a closed output is a failure.
  void print(std::string_view text) const;
  void log(std::string_view text) const;

 private:
  friend class cluster::node;

  runtime(std::unique_ptr<cluster::transport> network, const runtime_options& options);

  void gather(const std::function<void(wire::writer&)>& write,
              const std::function<void(wire::reader*)>& read);

  std::unique_ptr<cluster::node> node_;
};

}  // namespace troupe
