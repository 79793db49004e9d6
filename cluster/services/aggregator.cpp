#include <cmath>
#include <mutex>

#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <fmt/format.h>

#include <troupe/aggregator.hpp>
#include <troupe/outlet.hpp>

#include "base/core/messages.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/bridge.hpp"
#include "cluster/protocol/local_rank.hpp"
#include "cluster/services/well_known_actors.hpp"

namespace troupe::aggregation {

namespace {

constexpr std::size_t batch_bytes = std::size_t{32} << 10;

/// Up to so many ranks, every sender has a batch for each.
constexpr int most_without_relays = 64;

/// The numbers of a rank's two actors. A relay may pause for a handler, but never the reverse.
constexpr std::size_t handler_actor = 0;
constexpr std::size_t relay_actor = 1;

/// An update for a relay is followed by the place of its rank in the relay's group.
using place_in_group = std::uint16_t;

/// The one whose handler runs on this thread. That thread must not wait for any other handler.
thread_local const receiver* handling = nullptr;

}  // namespace

/// One rank's end. The ranks form groups of about √P. An update for another group goes to one of
/// its ranks, which relays it, so a sender has about 2√P batches.
class receiver {
 public:
  receiver(runtime& owner, std::size_t size, batch_handler handler)
      : host{owner},
        actors{owner},
        update_size{size},
        group_size{owner.size() <= most_without_relays
                       ? owner.size()
                       : static_cast<int>(std::ceil(std::sqrt(owner.size())))},
        handler_{std::move(handler)} {}

  void handle(std::span<const std::byte> batch) {
    const std::lock_guard lock{mutex};
    if (!further || cluster::local_rank::of(host).interrupted())
      return;
    handling = this;
    try {
      handler_(batch, further);
    } catch (...) {
      failure cause = failure::current();
      if (cause.status != exit_status::bad_input)
        cause.message =
            fmt::format("rank {}, a handler of updates: {}", host.rank(), cause.message);
      host.fail(cause);
    }
    handling = nullptr;
  }

  runtime& host;
  const cluster::well_known_actors actors;
  const std::size_t update_size;
  const int group_size;
  std::shared_ptr<void> all_ranks = cluster::local_rank::of(host).need_all_ranks("an aggregator");

  std::mutex mutex;                  // Guards the handler and this.
  std::shared_ptr<batcher> further;  // For the handler's own updates. Null once it is closed.

 private:
  batch_handler handler_;
};

class batcher : public std::enable_shared_from_this<batcher> {
 public:
  enum class role { thread, actor, relay, handler };

  batcher(std::shared_ptr<receiver> own, role part, caf::scheduled_actor* self = nullptr)
      : own_{std::move(own)},
        role_{part},
        self_{self},
        width_{own_->group_size},
        first_{own_->host.rank() / width_ * width_},
        cursors_(width_ + (own_->host.size() + width_ - 1) / width_),
        batches_(cursors_.size()) {}

  batcher(const batcher&) = delete;
  batcher& operator=(const batcher&) = delete;

  /// An actor that quits drops its planned flush, so this does it, without that actor's help.
  ~batcher() {
    if (role_ == role::actor)
      role_ = role::handler;
    else if (role_ != role::thread)
      return;
    flush();
  }

  near_ranks near() { return {first_, std::span{cursors_}.first(size_of_group(first_))}; }

  void push(int rank, const void* update) {
    if (rank < 0 || rank >= own_->host.size())
      base::fail("there is no rank {} for an update; the last is {}", rank, own_->host.size() - 1);
    if (handling == own_.get() && role_ != role::handler)
      throw error{"to push further updates, take an aggregator as the second parameter"};
    const bool is_near = rank / width_ * width_ == first_;
    const std::size_t slot = is_near ? rank - first_ : width_ + rank / width_;
    const std::size_t size = own_->update_size + (is_near ? 0 : sizeof(place_in_group));
    cursor& room = cursors_[slot];
    if (room.next == room.end) {
      send(slot);
      if (batches_[slot].empty())
        batches_[slot] = buffer{std::max<std::size_t>(1, batch_bytes / size) * size};
      room = {batches_[slot].begin(), batches_[slot].end()};
      plan_flush();
    }
    std::memcpy(room.next, update, own_->update_size);
    if (const auto place = static_cast<place_in_group>(rank % width_); !is_near)
      std::memcpy(room.next + own_->update_size, &place, sizeof place);
    room.next += size;
  }

  void flush() {
    flush_planned_ = false;
    for (std::size_t slot = 0; slot < cursors_.size(); ++slot)
      send(slot);
  }

  std::size_t held = 0;
  std::function<void()> on_room;

 private:
  [[nodiscard]] int size_of_group(int first) const {
    return std::min(width_, own_->host.size() - first);
  }

  void plan_flush() {
    if (role_ == role::thread || std::exchange(flush_planned_, true))
      return;
    if (role_ == role::handler)
      caf::anon_send(own_->actors.find(handler_actor, own_->host.rank()), caf::flush_atom_v);
    else
      cluster::defer(self_, [kept = shared_from_this()] { kept->flush(); });
  }

  void send(std::size_t slot) {
    const cursor room = std::exchange(cursors_[slot], {});
    if (room.next == nullptr)
      return;
    const std::span<const std::byte> filled{batches_[slot].data(), room.next};
    const int number = static_cast<int>(slot);
    const int rank = own_->host.rank();
    if (number == rank - first_ && role_ != role::handler && handling == nullptr)
      return own_->handle(filled);
    const int group = (number - width_) * width_;
    const caf::actor to = number < width_
                              ? own_->actors.find(handler_actor, first_ + number)
                              : own_->actors.find(relay_actor, group + rank % size_of_group(group));
    const buffer batch =
        room.next == room.end ? std::exchange(batches_[slot], {}) : buffer::copy_of(filled);
    send_under_credit([&] { caf::anon_send(to, batch); });
  }

  void send_under_credit(const std::function<void()>& send) {
    if (role_ == role::actor) {
      const auto has_left = [kept = shared_from_this()] {
        if (--kept->held == 0 && kept->on_room)
          kept->on_room();
      };
      held += detail::send_nonblocking(self_, send, has_left) ? 0 : 1;
    } else if (role_ == role::handler || handling != nullptr) {
      // Handlers that waited for each other would never return credit.
      const std::function<cluster::flow_control::receipt()> no_receipt;
      const cluster::bridge::without_pausing scope{no_receipt};
      send();
    } else {
      send();
    }
  }

  std::shared_ptr<receiver> own_;
  role role_;
  caf::scheduled_actor* self_;
  int width_;
  int first_;
  std::vector<cursor> cursors_;  // For the ranks of its own group, and then for each group.
  std::vector<buffer> batches_;
  bool flush_planned_ = false;
};

namespace {

caf::behavior handle_batches(caf::event_based_actor* self, const std::shared_ptr<receiver>& own) {
  self->attach_functor([own] {
    const std::lock_guard lock{own->mutex};
    own->further = nullptr;
  });
  return {[own](const buffer& batch) { own->handle(batch); },
          [own](caf::flush_atom) {
            const std::lock_guard lock{own->mutex};
            if (own->further)
              own->further->flush();
          }};
}

caf::behavior relay_batches(caf::event_based_actor* self, const std::shared_ptr<receiver>& own) {
  return {[size = own->update_size, onward = std::make_shared<batcher>(own, batcher::role::relay,
                                                                       self)](const buffer& batch) {
    const int first = onward->near().first;
    for (wire::reader in{batch}; in.remaining() > 0;) {
      const std::byte* update = in.take(size).data();
      onward->push(first + in.get<place_in_group>(), update);
    }
  }};
}

}  // namespace

std::shared_ptr<receiver> open(runtime& host, std::size_t update_size, batch_handler handler) {
  auto own = std::make_shared<receiver>(host, update_size, std::move(handler));
  own->further = std::make_shared<batcher>(own, batcher::role::handler);
  host.agree([&] {
    if (!host.lost_ranks().empty())
      throw error{"an aggregator needs all ranks, and one has died"};
    own->actors.add(handler_actor, host.system().spawn(handle_batches, own));
    own->actors.add(relay_actor, host.system().spawn(relay_batches, own));
  });
  return own;
}

void close(receiver& own, bool is_unwinding) noexcept {
  try {
    if (!is_unwinding)
      cluster::local_rank::of(own.host).wait_until_quiet();
  } catch (...) {
    // A destructor cannot throw, so the runtime's next collective call does.
    if (own.host.rank() == 0)
      own.host.fail(failure::current());
  }
  own.all_ranks.reset();
  for (const std::size_t number : {handler_actor, relay_actor})
    caf::anon_send_exit(own.actors.find(number, own.host.rank()), caf::exit_reason::kill);
  const std::lock_guard lock{own.mutex};
  own.further = nullptr;
}

std::shared_ptr<batcher> make_batcher(const std::shared_ptr<receiver>& own,
                                      caf::scheduled_actor* self) {
  if (self == nullptr)
    return std::make_shared<batcher>(own, batcher::role::thread);
  auto made = std::make_shared<batcher>(own, batcher::role::actor, self);
  // The handler for room may hold the batcher.
  self->attach_functor([weak = std::weak_ptr{made}] {
    if (const auto alive = weak.lock())
      alive->on_room = nullptr;
  });
  return made;
}

near_ranks near_ranks_of(batcher& batches) {
  return batches.near();
}

void push(batcher& batches, int rank, const void* update) {
  batches.push(rank, update);
}

void flush(batcher& batches) {
  batches.flush();
}

bool has_room(const batcher& batches) {
  return batches.held == 0;
}

void on_room(batcher& batches, std::function<void()> handler) {
  batches.on_room = std::move(handler);
}

}  // namespace troupe::aggregation
