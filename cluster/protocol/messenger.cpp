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

std::uint64_t header_of(frame_type type, std::uint64_t size) {
  return size << 8 | static_cast<std::uint8_t>(type);
}

}  // namespace

messenger::messenger(std::unique_ptr<transport> network, hooks callbacks)
    : network_{std::move(network)},
      hooks_{std::move(callbacks)},
      deliver_{std::bind_front(&messenger::dispatch, this)},
      outboxes_(network_->size()) {}

void messenger::on(frame_type type, handler handle, wire::handle_table* handles) {
  routes_[static_cast<std::size_t>(type)] = {std::move(handle), handles};
}

void messenger::send(int to, frame& finished) {
  if (closed_.load(std::memory_order_relaxed))
    return;
  const std::span<const std::byte> bytes = finished.bytes();
  finished.patch(0, header_of(finished.type(), bytes.size() - sizeof(std::uint64_t)));
  if (is_counted(finished.type()))
    ++sent_;

  // A frame with attachments has a packet to itself, so it owns all of that packet's attachments.
  const bool alone = bytes.size() >= full_packet || !finished.attachments().empty();
  outbox& box = outboxes_[to];
  std::unique_lock lock{box.lock};
  if (box.interrupt != interrupt_ && is_counted(finished.type())) {
    box.interrupt = interrupt_;
    wire::write(box.open, header_of(frame_type::interrupt, sizeof box.interrupt), box.interrupt);
    ++sent_;
  }
  if (!alone)
    box.open.write(bytes.data(), bytes.size());
  const bool full = alone || box.open.bytes().size() >= full_packet;
  if (full && !box.open.bytes().empty())
    box.sealed.push_back(box.open.take());
  if (alone)
    box.sealed.push_back(finished.take());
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

bool messenger::flush() {
  if (!any_waiting_)
    return false;
  {
    const std::lock_guard lock{waiting_lock_};
    flushing_.swap(waiting_);
    any_waiting_ = false;
  }
  for (const int to : flushing_) {
    outbox& box = outboxes_[to];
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
  return true;
}

traffic messenger::progress() {
  if (!network_lock_.try_lock())
    return traffic::transferring;
  const std::lock_guard lock{network_lock_, std::adopt_lock};
  if (closed_)
    return traffic::silent;
  progressing = true;
  bool flushed = flush();
  traffic found = network_->poll(deliver_);
  if (step_ && step_())
    found = std::max(found, traffic::idle);
  flushed |= flush();
  progressing = false;
  return flushed ? traffic::moved : found;
}

bool messenger::is_progressing() {
  return progressing;
}

void messenger::dispatch(int from, std::span<const std::byte> body,
                         std::span<const buffer> attachments) {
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
  }
}

void messenger::close(const std::function<void()>& meanwhile) {
  const std::lock_guard lock{network_lock_};
  closed_ = true;
  flush();
  network_->close(meanwhile);
}

}  // namespace troupe::cluster
