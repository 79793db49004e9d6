#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "base/system/waiting.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::cluster {

/// Every kind of frame that ranks exchange.
enum class frame_type : std::uint8_t {
  message,
  watch,
  down,
  link,
  unlink,
  delegated,
  release,
  credit,
  settle,
  probe,
  extra_credit,
  interrupt,
  output,
  output_ack,
  quiet_request,
  quiet_answer,
  // Quiescence does not count the types from here on: they are how ranks wait for it.
  gather_up,
  gather_down,
  wave_down,
  wave_up,
  count,
};

/// One frame being written. It starts with a word that holds its size and type.
class frame : public wire::writer {
 public:
  explicit frame(frame_type type, wire::handle_table* handles = nullptr)
      : writer{handles}, type_{type} {
    put(std::uint64_t{0});
  }

  /// Fills in that word, once the rest is written.
  void seal() { patch(0, header_of(type_, bytes().size() - sizeof(std::uint64_t))); }

  static std::uint64_t header_of(frame_type type, std::uint64_t size) {
    return size << 8 | static_cast<std::uint8_t>(type);
  }

  [[nodiscard]] frame_type type() const { return type_; }

 private:
  frame_type type_;
};

/// Packs the frames that any thread sends into few packets, and hands those that arrive to their
/// handlers. Frames between two ranks stay in order.
class messenger {
 public:
  using handler = std::function<void(int from, wire::reader& in)>;

  struct hooks {
    /// Something waits to be sent, so `progress` should be called soon.
    std::function<void()> wake;
    /// A handler threw.
    std::function<void(const failure&)> fail;
    /// Whether a sender may pass a full packet to the transport itself.
    bool any_thread_sends = true;
    /// If set, ranks may die. It is called for each, before the handlers given to `on_loss`.
    std::function<void(int rank)> lose{};
  };

  messenger(std::unique_ptr<transport> network, hooks callbacks);

  [[nodiscard]] int rank() const { return network_->rank(); }
  [[nodiscard]] int size() const { return network_->size(); }

  /// Set handlers before the first `progress`. They run one at a time, inside it.
  void on(frame_type type, handler handle, wire::handle_table* handles = nullptr);

  /// Adds a step to the end of `progress`. It returns whether it needs more calls soon.
  void on_progress(std::function<bool()> step) { steps_.push_back(std::move(step)); }

  /// Calls `handle` inside `progress` when a rank has died. `lost` has it by then.
  void on_loss(std::function<void(int rank)> handle) {
    loss_handlers_.push_back(std::move(handle));
  }

  /// Counts a rank as dead, unless it already does. Call it inside `progress`.
  void lose(int rank);

  [[nodiscard]] bool survives() const { return !exchanged_.empty(); }

  /// Any thread may ask. Until all have heard of a death, the ranks' answers differ.
  [[nodiscard]] lost_ranks lost() const;
  [[nodiscard]] bool is_lost(int rank) const { return survives() && exchanged_[rank].is_lost; }

  /// From now on, a transport that can tell when a packet arrives calls `wake`, on any thread.
  void wake_on_arrival() { network_->on_arrival(hooks_.wake); }

  /// Any thread may send. It never blocks. After `close`, frames are dropped.
  void send(int to, frame& finished);

  /// The same for a frame that was sealed and taken earlier.
  void send(int to, frame_type type, wire::packet sealed);

  template <class... Ts>
  void post(int to, frame_type type, const Ts&... fields) {
    frame out{type};
    wire::write(out, fields...);
    send(to, out);
  }

  /// Puts an `interrupt` frame with this number before the next counted frame to each rank. So no
  /// rank sees a consequence of a failure before it has heard of the failure.
  void pass_on_interrupt(std::uint64_t number) { interrupt_ = number; }

  /// Sends what waits and handles what arrived. Returns at once if another thread is doing so.
  traffic progress();

  /// Whether this thread is inside `progress`, where it must not wait for the network.
  static bool is_progressing();

  /// Counted frames so far. A frame is received once its handler has returned. Those to and from
  /// lost ranks are left out.
  [[nodiscard]] std::uint64_t sent() const;
  [[nodiscard]] std::uint64_t received() const { return received_; }

  /// Collective. Sends what waits, and closes the transport, which calls `meanwhile` as it waits.
  void close(const std::function<void()>& meanwhile);

 private:
  struct outbox {
    base::spin_lock lock;
    wire::writer open;
    std::vector<wire::packet> sealed;
    std::atomic<std::uint64_t> interrupt{0};
    bool listed = false;
  };

  struct route {
    handler handle;
    wire::handle_table* handles = nullptr;
  };

  /// The counted frames between this rank and another.
  struct exchange {
    std::atomic<std::uint64_t> sent{0};
    std::uint64_t received = 0;
    std::atomic<bool> is_lost{false};
  };

  void count_sent(int to);
  outbox& outbox_of(int rank);
  void append(int to, frame_type type, std::span<const std::byte> bytes, wire::packet* alone);
  bool try_send_at_once(int to, const outbox& box, std::span<const std::byte> bytes);
  void flush();
  void dispatch(int from, std::span<const std::byte> body, std::span<const buffer> attachments);

  std::unique_ptr<transport> network_;
  hooks hooks_;
  transport::receiver deliver_;
  std::array<route, static_cast<std::size_t>(frame_type::count)> routes_;
  std::vector<std::function<bool()>> steps_;
  std::vector<std::atomic<outbox*>> outbox_of_rank_;  // Null until it is needed.

  std::vector<std::function<void(int)>> loss_handlers_;
  std::vector<exchange> exchanged_;  // Empty unless ranks may die.
  mutable base::spin_lock lost_lock_;
  lost_ranks lost_;

  base::spin_lock waiting_lock_;  // Guards these two.
  std::deque<outbox> outboxes_;
  std::vector<int> waiting_;  // Ranks whose outbox is not empty.
  std::atomic<bool> any_waiting_{false};

  base::spin_lock network_lock_;  // Guards the transport and these four.
  std::vector<int> flushing_;
  std::vector<wire::packet> packets_;
  std::uint64_t sent_at_poll_ = 0;
  unsigned steps_put_off_ = 0;

  // A frame that came alone between two polls suggests that the next will too, and so need not
  // wait.
  std::atomic<bool> sends_at_once_{false};

  std::atomic<bool> closed_{false};
  std::atomic<std::uint64_t> interrupt_{0};
  std::atomic<std::uint64_t> sent_{0};
  std::atomic<std::uint64_t> received_{0};
};

}  // namespace troupe::cluster
