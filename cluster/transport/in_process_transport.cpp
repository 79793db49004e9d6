#include "cluster/transport/in_process_transport.hpp"

#include <barrier>
#include <condition_variable>
#include <map>
#include <mutex>
#include <utility>

#include "base/files/envelope.hpp"

namespace troupe::cluster {

namespace {

using steady = std::chrono::steady_clock;

struct inbox {
  std::mutex mutex;
  std::multimap<steady::time_point, std::pair<int, wire::packet>> packets;  // By when they are due.
  std::function<void()> wake;
  std::multimap<int, buffer> greetings;
  std::condition_variable greeted;
};

struct hub {
  hub(const in_process_network& chosen, std::span<rank_traffic> counters)
      : network{chosen}, counts{counters}, inboxes(chosen.ranks), everyone{chosen.ranks} {}

  in_process_network network;
  std::span<rank_traffic> counts;
  std::vector<inbox> inboxes;
  std::barrier<> everyone;
};

class in_process_transport final : public transport {
 public:
  in_process_transport(int rank, std::shared_ptr<hub> shared)
      : transport{rank, shared->network.ranks},
        hub_{std::move(shared)},
        own_{hub_->inboxes[rank]} {}

  void send(int to, wire::packet packet) override {
    // Ranks share no memory, so the receiver may write to what it gets.
    for (buffer& attached : packet.attachments)
      attached = to == rank() ? attached : buffer::copy_of(attached);
    const std::size_t bytes = size_of(packet.body.size(), packet.attachments);
    inbox& theirs = hub_->inboxes[to];
    const std::lock_guard lock{theirs.mutex};
    count(to, bytes);
    theirs.packets.emplace(steady::now() + delay_to(to), std::pair{rank(), std::move(packet)});
    if (theirs.wake && to != rank())
      theirs.wake();
  }

  traffic poll(const receiver& deliver) override {
    std::vector<std::pair<int, wire::packet>> due;
    std::unique_lock lock{own_.mutex};
    while (!own_.packets.empty() && own_.packets.begin()->first <= steady::now())
      due.push_back(std::move(own_.packets.extract(own_.packets.begin()).mapped()));
    const traffic otherwise = own_.packets.empty() ? traffic::silent : traffic::idle;
    lock.unlock();
    for (const auto& [from, packet] : due)
      deliver(from, packet.body, packet.attachments);
    return due.empty() ? otherwise : traffic::moved;
  }

  void on_arrival(const std::function<void()>& wake) override {
    const std::lock_guard lock{own_.mutex};
    own_.wake = wake;
  }

  void send_greeting(int to, const buffer& bytes) override {
    inbox& theirs = hub_->inboxes[to];
    const std::lock_guard lock{theirs.mutex};
    count(to, bytes.size());
    theirs.greetings.emplace(rank(), bytes);
    theirs.greeted.notify_one();
  }

  buffer receive_greeting(int from) override {
    std::unique_lock lock{own_.mutex};
    own_.greeted.wait(lock, [&] { return own_.greetings.contains(from); });
    return own_.greetings.extract(own_.greetings.lower_bound(from)).mapped();
  }

  void close(const std::function<void()>&) override {
    on_arrival({});
    hub_->everyone.arrive_and_wait();
  }

 private:
  /// The caller holds the lock of that rank's inbox.
  void count(int to, std::size_t bytes) const {
    if (hub_->counts.empty() || to == rank())
      return;
    ++hub_->counts[rank()].messages_sent;
    hub_->counts[rank()].bytes_sent += bytes;
    ++hub_->counts[to].messages_received;
    hub_->counts[to].bytes_received += bytes;
  }

  [[nodiscard]] std::chrono::microseconds delay_to(int to) const {
    const std::array<std::uint64_t, 3> pair{hub_->network.seed, static_cast<std::uint64_t>(rank()),
                                            static_cast<std::uint64_t>(to)};
    const auto choices = static_cast<std::uint64_t>(hub_->network.longest_delay.count()) + 1;
    return std::chrono::microseconds{base::checksum(std::as_bytes(std::span{pair})) % choices};
  }

  std::shared_ptr<hub> hub_;
  inbox& own_;
};

}  // namespace

std::vector<std::unique_ptr<transport>> make_in_process_transports(
    const in_process_network& network, std::span<rank_traffic> counts) {
  const auto shared = std::make_shared<hub>(network, counts);
  std::vector<std::unique_ptr<transport>> all(network.ranks);
  for (int rank = 0; rank < network.ranks; ++rank)
    all[rank] = std::make_unique<in_process_transport>(rank, shared);
  return all;
}

}  // namespace troupe::cluster
