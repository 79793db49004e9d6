#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <type_traits>

#include <troupe/runtime.hpp>

/// Tiny updates for other ranks, such as the increments of a histogram, sent in batches.
namespace troupe {

/// What the templates below are made of. Programs do not use this namespace.
namespace aggregation {

class receiver;
class batcher;

/// The free part of a batch.
struct cursor {
  std::byte* next = nullptr;
  std::byte* end = nullptr;
};

/// The batches of the ranks that are reached without a relay.
struct near_ranks {
  int first = 0;
  std::span<cursor> cursors;
};

using batch_handler =
    std::function<void(std::span<const std::byte> batch, const std::shared_ptr<batcher>& more)>;

std::shared_ptr<receiver> open(runtime& host, std::size_t update_size, batch_handler handler);
void close(receiver& own, bool is_unwinding) noexcept;
std::shared_ptr<batcher> make_batcher(const std::shared_ptr<receiver>& own,
                                      caf::scheduled_actor* self);
near_ranks near_ranks_of(batcher& batches);
void push(batcher& batches, int rank, const void* update);
void flush(batcher& batches);
bool has_room(const batcher& batches);
void on_room(batcher& batches, std::function<void()> handler);

}  // namespace aggregation

template <class Update>
class aggregator;

/// A handler on every rank, for the updates that aggregators push to that rank.
template <class Update>
  requires std::is_trivially_copyable_v<Update> && std::is_default_constructible_v<Update>
class update_receivers {
 public:
  /// Collective. `handler(update)` runs for one update at a time, but on any thread, also inside a
  /// `push` on its own rank. To push further updates it takes an `aggregator<Update>&` as well, and
  /// must use that one. If it throws, the run fails.
  template <class Handler>
  update_receivers(runtime& host, Handler handler)
      : own_{aggregation::open(
            host, sizeof(Update),
            [handler = std::move(handler)](
                std::span<const std::byte> batch,
                const std::shared_ptr<aggregation::batcher>& batches) mutable {
              aggregator<Update> more{batches};
              for (std::size_t at = 0; at < batch.size(); at += sizeof(Update)) {
                Update update;
                std::memcpy(&update, batch.data() + at, sizeof update);
                if constexpr (std::invocable<Handler&, Update, aggregator<Update>&>)
                  handler(update, more);
                else
                  handler(update);
              }
            })} {}

  update_receivers(const update_receivers&) = delete;
  update_receivers& operator=(const update_receivers&) = delete;

  /// Collective. Waits for the remaining updates, unless an exception is unwinding.
  ~update_receivers() {
    aggregation::close(*own_, std::uncaught_exceptions() > exceptions_at_start_);
  }

 private:
  friend class aggregator<Update>;

  std::shared_ptr<aggregation::receiver> own_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

/// Collects one sender's updates into batches. Updates for one rank keep their order. Copies share
/// the batches, and one thread at a time may use them.
template <class Update>
class aggregator {
 public:
  /// For an event-based actor's handlers. It never pauses, and unfinished batches leave by
  /// themselves once the actor has handled the messages that were waiting.
  aggregator(caf::scheduled_actor* self, const update_receivers<Update>& to)
      : aggregator{aggregation::make_batcher(to.own_, self)} {}

  /// For the body of `runtime::run`, a task or an element's handler. It pauses without credit, and
  /// unfinished batches leave when its last copy is destroyed.
  explicit aggregator(const update_receivers<Update>& to)
      : aggregator{aggregation::make_batcher(to.own_, nullptr)} {}

  /// A rank that does not exist throws `error`.
  void push(int rank, const Update& update) {
    const auto at = static_cast<std::size_t>(rank) - static_cast<std::size_t>(near_.first);
    if (at < near_.cursors.size() && near_.cursors[at].next != near_.cursors[at].end) [[likely]] {
      std::byte* const next = near_.cursors[at].next;
      near_.cursors[at].next = next + sizeof update;
      std::memcpy(next, &update, sizeof update);
    } else {
      const Update copy = update;  // Only this path needs it in memory.
      aggregation::push(*batches_, rank, &copy);
    }
  }

  /// Sends the unfinished batches now.
  void flush() { aggregation::flush(*batches_); }

  /// Whether no batch waits for credit. An actor that pushes without end should stop when it does,
  /// and go on from `on_room`.
  [[nodiscard]] bool has_room() const { return aggregation::has_room(*batches_); }
  void on_room(std::function<void()> handler) {
    aggregation::on_room(*batches_, std::move(handler));
  }

 private:
  friend class update_receivers<Update>;

  explicit aggregator(std::shared_ptr<aggregation::batcher> batches)
      : batches_{std::move(batches)}, near_{aggregation::near_ranks_of(*batches_)} {}

  std::shared_ptr<aggregation::batcher> batches_;
  aggregation::near_ranks near_;
};

}  // namespace troupe
