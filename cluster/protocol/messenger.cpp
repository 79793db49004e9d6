#include "cluster/protocol/messenger.hpp"

#include <utility>

#include <fmt/format.h>

namespace troupe::cluster {

namespace {

/// A packet is sent once it has this many bytes, or when its rank next polls.
constexpr std::size_t full_packet = std::size_t{15} << 10;

thread_local bool progressing = false;

bool is_counted(frame_type type) {
  return type < frame_type::gather_up;
}

/// A frame with attachments has a packet to itself, so it owns all of that packet's attachments.
bool travels_alone(std::span<const std::byte> bytes, const std::vector<buffer>& attachments) {
  return bytes.size() >= full_packet || !attachments.empty();
}

}  // namespace

messenger::messenger(std::unique_ptr<transport> network, hooks callbacks)
    : network_{std::move(network)},
      hooks_{std::move(callbacks)},
      deliver_{std::bind_front(&messenger::dispatch, this)},
      outbox_of_rank_(network_->size()),
      exchanged_(hooks_.lose ? network_->size() : 0) {
  if (survives())
    network_->survive(std::bind_front(&messenger::lose, this));
}

void messenger::lose(int rank) {
  {
    const std::lock_guard lock{lost_lock_};
    if (exchanged_[rank].is_lost.exchange(true))
      return;
    lost_.insert(std::ranges::upper_bound(lost_, rank), rank);
  }
  received_ -= exchanged_[rank].received;
  hooks_.lose(rank);
  for (const auto& handle : loss_handlers_)
    handle(rank);
}

lost_ranks messenger::lost() const {
  const std::lock_guard lock{lost_lock_};
  return lost_;
}

std::uint64_t messenger::sent() const {
  const std::lock_guard lock{lost_lock_};
  std::uint64_t count = sent_;
  for (const int rank : lost_)
    count -= exchanged_[rank].sent;
  return count;
}

void messenger::count_sent(int to) {
  ++sent_;
  if (survives())
    ++exchanged_[to].sent;
}

void messenger::on(frame_type type, handler handle, wire::handle_table* handles) {
  routes_[static_cast<std::size_t>(type)] = {std::move(handle), handles};
}

void messenger::send(int to, frame& finished) {
  finished.seal();
  if (travels_alone(finished.bytes(), finished.attachments()))
    send(to, finished.type(), finished.take());
  else
    append(to, finished.type(), finished.bytes(), nullptr);
}

void messenger::send(int to, frame_type type, wire::packet sealed) {
  append(to, type, sealed.body, travels_alone(sealed.body, sealed.attachments) ? &sealed : nullptr);
}

messenger::outbox& messenger::outbox_of(int rank) {
  std::atomic<outbox*>& slot = outbox_of_rank_[rank];
  if (slot == nullptr) {
    const std::lock_guard lock{waiting_lock_};
    if (slot == nullptr)
      slot = &outboxes_.emplace_back();
  }
  return *slot;
}

bool messenger::try_send_at_once(int to, const outbox& box, std::span<const std::byte> bytes) {
  if (!sends_at_once_.load(std::memory_order_relaxed) || !network_lock_.try_lock())
    return false;
  {
    const std::lock_guard lock{network_lock_, std::adopt_lock};
    sends_at_once_.store(false, std::memory_order_relaxed);
    if (closed_ || any_waiting_ || box.interrupt != interrupt_)
      return false;
    network_->send_copy(to, bytes);
  }
  hooks_.wake();
  return true;
}

void messenger::append(int to, frame_type type, std::span<const std::byte> bytes,
                       wire::packet* alone) {
  if (closed_.load(std::memory_order_relaxed))
    return;
  if (is_counted(type))
    count_sent(to);
  outbox& box = outbox_of(to);
  if (alone == nullptr && try_send_at_once(to, box, bytes))
    return;
  std::unique_lock lock{box.lock};
  if (box.interrupt != interrupt_ && is_counted(type)) {
    const std::uint64_t number = box.interrupt = interrupt_.load();
    wire::write(box.open, frame::header_of(frame_type::interrupt, sizeof number), number);
    count_sent(to);
  }
  if (alone == nullptr)
    box.open.write(bytes.data(), bytes.size());
  const bool full = alone != nullptr || box.open.bytes().size() >= full_packet;
  if (full && !box.open.bytes().empty())
    box.sealed.push_back(box.open.take());
  if (alone != nullptr)
    box.sealed.push_back(std::move(*alone));
  const bool newly_waiting = !std::exchange(box.listed, true);
  if (newly_waiting) {
    const std::lock_guard listing{waiting_lock_};
    waiting_.push_back(to);
    any_waiting_ = true;
  }
  lock.unlock();

  if (full && hooks_.any_thread_sends && network_lock_.try_lock()) {
    const std::lock_guard sending{network_lock_, std::adopt_lock};
    if (!closed_)
      flush();
  }
  if (newly_waiting)
    hooks_.wake();
}

void messenger::flush() {
  {
    const std::lock_guard lock{waiting_lock_};
    flushing_.swap(waiting_);
    any_waiting_ = false;
  }
  for (const int to : flushing_) {
    outbox& box = *outbox_of_rank_[to];
    {
      const std::lock_guard lock{box.lock};
      packets_.swap(box.sealed);
      if (!box.open.bytes().empty())
        packets_.push_back(box.open.take());
      box.listed = false;
    }
    for (wire::packet& packet : packets_)
      network_->send(to, std::move(packet));
    packets_.clear();
  }
  flushing_.clear();
}

traffic messenger::progress() {
  if (!network_lock_.try_lock())
    return traffic::transferring;
  const std::lock_guard lock{network_lock_, std::adopt_lock};
  if (closed_)
    return traffic::silent;
  if (const std::uint64_t sent = sent_; sent != sent_at_poll_) {
    const bool lone = sent - std::exchange(sent_at_poll_, sent) == 1;
    sends_at_once_.store(lone && hooks_.any_thread_sends, std::memory_order_relaxed);
  }
  progressing = true;
  const bool flushed = any_waiting_;
  if (flushed)
    flush();
  traffic found = network_->poll(deliver_);
  // The actor that a packet has woken goes first, and the next call follows at once.
  if (found != traffic::moved || ++steps_put_off_ % 16 == 0) {
    for (const auto& step : steps_)
      found = std::max(found, step() ? traffic::idle : traffic::silent);
  }
  if (any_waiting_) {
    flush();
    found = traffic::moved;
  }
  progressing = false;
  return flushed ? traffic::moved : found;
}

bool messenger::is_progressing() {
  return progressing;
}

void messenger::dispatch(int from, std::span<const std::byte> body,
                         std::span<const buffer> attachments) {
  if (is_lost(from))
    return;
  for (wire::reader frames{body}; frames.remaining() > 0;) {
    bool counted = false;
    try {
      // Nothing after a damaged header can be trusted.
      wire::reader rest = std::exchange(frames, wire::reader{{}});
      const auto header = rest.get<std::uint64_t>();
      const auto payload = rest.take(header >> 8);
      frames = rest;
      const route& target = routes_.at(header & 0xff);
      counted = is_counted(static_cast<frame_type>(header & 0xff));
      wire::reader in{payload, attachments, target.handles};
      target.handle(from, in);
    } catch (...) {
      hooks_.fail(
          {exit_status::failed, fmt::format("rank {} cannot read a message from rank {}: {}",
                                            rank(), from, failure::current().message)});
    }
    if (counted)
      base::count_up(received_);
    if (counted && survives())
      ++exchanged_[from].received;
  }
}

void messenger::close(const std::function<void()>& meanwhile) {
  const std::lock_guard lock{network_lock_};
  closed_ = true;
  flush();
  network_->close(meanwhile);
}

}  // namespace troupe::cluster
