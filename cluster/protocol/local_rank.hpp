#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <troupe/wire.hpp>

namespace troupe {
class runtime;
}

namespace troupe::cluster {

struct cluster_layout;
class group_roster;
class quiescence;

/// What one rank has done so far, and whether it will do more without a message from another.
struct activity {
  bool pending = false;     ///< An actor or task is busy, or there is a timer or a detached actor.
  std::uint64_t steps = 0;  ///< Activations of actors, and pool tasks.
  std::uint64_t sent = 0;   ///< Frames, as quiescence counts them.
  std::uint64_t received = 0;

  void add(const activity& other) {
    pending |= other.pending;
    steps += other.steps;
    sent += other.sent;
    received += other.received;
  }

  /// For the sum over all ranks: whether nothing is going to happen by itself.
  [[nodiscard]] bool is_still() const { return !pending && sent == received; }

  bool operator==(const activity&) const = default;

  void serialize(auto& archive) { archive(pending, steps, sent, received); }
};

/// What the lower layers and the other modules need of a runtime, beyond its public members.
class local_rank {
 public:
  using seconds = std::chrono::duration<double>;

  static local_rank& of(const runtime& host);

  /// Blocks until `done` holds, and moves messages meanwhile if this thread has to. Whoever makes
  /// it hold calls `notify`. Returns false if the time ran out.
  virtual bool wait(const std::function<bool()>& done, seconds timeout) = 0;
  void wait(const std::function<bool()>& done) { wait(done, seconds::max()); }
  virtual void notify() = 0;

  /// Calls `slow` and returns when it has. If this thread moves messages, it goes on doing so, and
  /// `slow` runs on another.
  virtual void call_aside(const std::function<void()>& slow) = 0;

  /// Collective. Calls `work`, waits for quiescence, and throws the first failure of any rank.
  virtual void quiesce_after(const std::function<void()>& work) = 0;

  /// Collective. Returns at a moment of quiescence, or throws if the run has failed. Unlike
  /// `runtime::quiesce`, the body of a run may call it.
  virtual void wait_until_quiet() = 0;

  /// Collective. What `merge(T& into, T& other)` makes of all ranks' values, which hold no handles.
  /// They are merged in no particular order, except that rank 0's is always the one merged into.
  template <class T, class Merge>
  T all_reduce(const T& mine, Merge merge) {
    const auto pack = [](const T& value) {
      wire::writer out;
      wire::write(out, value);
      return out.take();
    };
    const auto unpack = [](const wire::packet& packed) {
      wire::reader in{packed.body, packed.attachments};
      T value{};
      wire::read(in, value);
      return value;
    };
    return unpack(reduce(pack(mine), [&](const wire::packet& one, const wire::packet& other) {
      T into = unpack(one);
      T added = unpack(other);
      merge(into, added);
      return pack(into);
    }));
  }

  /// Collective. Rank 0's value.
  template <class T>
  T broadcast(const T& mine) {
    return all_reduce(mine, [](T&, T&) {});
  }

  /// The same number on all ranks that go on to meet in a collective call, and never used before.
  [[nodiscard]] virtual std::uint64_t next_collective() const = 0;

  virtual void warn(const std::string& line) = 0;

  /// Set from a failure on any rank until the ranks have thrown it.
  [[nodiscard]] virtual const std::atomic<bool>& interrupted() const = 0;

  /// A number for the call of `run` that is under way, the same on all ranks, or 0 outside one.
  [[nodiscard]] virtual std::uint64_t current_run() const = 0;

  /// Whether the runtime goes on after the death of a rank.
  [[nodiscard]] virtual bool survives() const = 0;

  /// Calls `listen` for each rank that has died or dies, until the result is destroyed. It must not
  /// block. It runs before any actor of this rank can see a consequence.
  [[nodiscard]] virtual std::shared_ptr<void> on_loss(std::function<void(int rank)> listen) = 0;

  /// Until the result is destroyed, any further death fails the run, because of `holder`.
  [[nodiscard]] virtual std::shared_ptr<void> need_all_ranks(std::string holder) = 0;

  /// Such as "rank 3 on node7 has died".
  [[nodiscard]] virtual std::string describe_loss(int rank) const = 0;

  [[nodiscard]] virtual const cluster_layout& layout() const = 0;
  [[nodiscard]] virtual bool is_idle() const = 0;
  [[nodiscard]] virtual activity activity_so_far() const = 0;
  [[nodiscard]] virtual seconds stall_timeout() const = 0;
  virtual quiescence& quiet() = 0;
  virtual group_roster& groups() = 0;

 protected:
  ~local_rank() = default;

  virtual wire::packet reduce(
      const wire::packet& mine,
      const std::function<wire::packet(const wire::packet&, const wire::packet&)>& combine) = 0;
};

/// A callback for one result, which `local_rank::wait` can wait for. Copies share the result, so
/// the call may come after the waiter has given up.
template <class T = std::monostate>
class completion {
 public:
  explicit completion(local_rank& rank) : rank_{&rank} {}

  void operator()(T result = {}) const {
    state_->result = std::move(result);
    state_->ready = true;
    rank_->notify();
  }

  [[nodiscard]] bool ready() const { return state_->ready; }
  [[nodiscard]] T& result() const { return state_->result; }

 private:
  struct state {
    T result{};
    std::atomic<bool> ready{false};
  };

  local_rank* rank_;
  std::shared_ptr<state> state_ = std::make_shared<state>();
};

}  // namespace troupe::cluster
