#include "cluster/transport/in_process_transport.hpp"

#include <atomic>
#include <barrier>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "base/files/envelope.hpp"

namespace troupe::cluster {

namespace {

using steady = std::chrono::steady_clock;

struct inbox {
  std::mutex mutex;
  std::multimap<steady::time_point, std::pair<int, wire::packet>> packets;  // By when they are due.
  std::multimap<steady::time_point, int> deaths;                            // Likewise.
  std::function<void()> wake;
  std::atomic<bool> is_dead{false};
  std::multimap<int, buffer> greetings;
  std::condition_variable greeted;
};

struct hub {
  hub(const in_process_network& chosen, std::span<rank_traffic> counters)
      : network{chosen}, counts{counters}, inboxes(chosen.ranks), everyone{chosen.ranks} {}

  /// The news takes a time of its own to each rank, so it overtakes some packets.
  void kill(int victim) {
    if (inboxes[victim].is_dead.exchange(true))
      return;
    for (int rank = 0; rank < network.ranks; ++rank) {
      const std::lock_guard lock{inboxes[rank].mutex};
      const steady::time_point due = steady::now() + delay(-1 - victim, rank);
      if (rank != victim)
        inboxes[rank].deaths.emplace(due, victim);
      for (int other = 0; rank == victim && other < network.ranks; ++other) {
        if (other != victim)
          inboxes[rank].deaths.emplace(due, other);
      }
      if (inboxes[rank].wake)
        inboxes[rank].wake();
    }
  }

  [[nodiscard]] std::chrono::microseconds delay(int from, int to) const {
    const std::array<std::uint64_t, 3> pair{network.seed, static_cast<std::uint64_t>(from),
                                            static_cast<std::uint64_t>(to)};
    const auto choices = static_cast<std::uint64_t>(network.longest_delay.count()) + 1;
    return std::chrono::microseconds{base::checksum(std::as_bytes(std::span{pair})) % choices};
  }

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
    if (to != rank() && (own_.is_dead || hub_->inboxes[to].is_dead))
      return;
    // Ranks share no memory, so the receiver may write to what it gets.
    for (buffer& attached : packet.attachments)
      attached = to == rank() ? attached : buffer::copy_of(attached);
    const std::size_t bytes = size_of(packet.body.size(), packet.attachments);
    inbox& theirs = hub_->inboxes[to];
    const std::lock_guard lock{theirs.mutex};
    count(to, bytes);
    theirs.packets.emplace(steady::now() + hub_->delay(rank(), to),
                           std::pair{rank(), std::move(packet)});
    if (theirs.wake && to != rank())
      theirs.wake();
  }

  traffic poll(const receiver& deliver) override {
    std::vector<std::pair<int, wire::packet>> due;
    std::unique_lock lock{own_.mutex};
    while (!own_.packets.empty() && own_.packets.begin()->first <= steady::now())
      due.push_back(std::move(own_.packets.extract(own_.packets.begin()).mapped()));
    std::vector<int> died;
    while (lose_ && !own_.deaths.empty() && own_.deaths.begin()->first <= steady::now())
      died.push_back(own_.deaths.extract(own_.deaths.begin()).mapped());
    const bool expects_more = !own_.packets.empty() || !own_.deaths.empty();
    lock.unlock();
    for (const auto& [from, packet] : due) {
      if (!dead_.contains(from))
        deliver(from, packet.body, packet.attachments);
    }
    for (const int each : died) {
      if (dead_.insert(each).second)
        lose_(each);
    }
    if (!due.empty() || !died.empty())
      return traffic::moved;
    return expects_more ? traffic::idle : traffic::silent;
  }

  void survive(std::function<void(int)> lose) override { lose_ = std::move(lose); }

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

  std::shared_ptr<hub> hub_;
  inbox& own_;
  std::function<void(int)> lose_;
  std::set<int> dead_;
};

}  // namespace

std::vector<std::unique_ptr<transport>> make_in_process_transports(
    const in_process_network& network, std::span<rank_traffic> counts) {
  const auto shared = std::make_shared<hub>(network, counts);
  if (network.kill != nullptr)
    *network.kill = std::bind_front(&hub::kill, shared);
  std::vector<std::unique_ptr<transport>> all(network.ranks);
  for (int rank = 0; rank < network.ranks; ++rank)
    all[rank] = std::make_unique<in_process_transport>(rank, shared);
  return all;
}

}  // namespace troupe::cluster
