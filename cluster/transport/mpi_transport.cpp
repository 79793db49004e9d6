#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <thread>
#include <utility>

#include "cluster/transport/transport.hpp"
#include "cluster/transport/ulfm.hpp"
#include "cluster/transport/wildcard_receive.hpp"

namespace troupe::cluster {

namespace {

constexpr std::size_t slot_size = std::size_t{64} << 10;
constexpr std::size_t slot_count = 8;
constexpr std::size_t largest_transfer = std::size_t{4} << 20;
/// The bytes of parts that MPI has for one rank at a time. Heartbeats queue behind these.
constexpr std::size_t send_window = 4 * largest_transfer;
static_assert((most_attachments + 1) * sizeof(std::uint64_t) <= slot_size);

enum tag : int { whole_packet, manifest, piece_tag, greeting_tag };

int ask(int (*query)(MPI_Comm, int*), MPI_Comm ranks) {
  int answer = 0;
  query(ranks, &answer);
  return answer;
}

/// A small packet is one MPI message, and lands in one of a ring of posted receives. For any other,
/// that message lists the sizes of its parts. They follow on a second communicator, straight from
/// the sender's buffers into the receiver's.
class mpi_transport final : public transport {
 public:
  explicit mpi_transport(MPI_Comm ranks)
      : transport{ask(MPI_Comm_rank, ranks), ask(MPI_Comm_size, ranks)}, under_way_(size()) {
    for (MPI_Comm* copy : {&heads_, &parts_}) {
      MPI_Comm_dup(ranks, copy);
      MPI_Comm_set_errhandler(*copy, MPI_ERRORS_ARE_FATAL);
    }
    for (slot& s : slots_)
      post_receive(s);
  }

  void survive(std::function<void(int)> lose) override {
    lose_ = std::move(lose);
    for (MPI_Comm each : {heads_, parts_})
      MPI_Comm_set_errhandler(each, MPI_ERRORS_RETURN);
  }

  void send(int to, wire::packet packet) override {
    if (dead_.contains(to))
      return;
    ++sent_;
    if (packet.attachments.empty() && packet.body.size() <= slot_size)
      return start_send(packet.body, to, whole_packet, heads_);
    std::vector<buffer>& parts = packet.attachments;
    parts.insert(parts.begin(), std::move(packet.body));
    shared_array<std::uint64_t> sizes{parts.size()};
    std::ranges::transform(parts, sizes.begin(), &buffer::size);
    start_send(sizes.as<std::byte>(), to, manifest, heads_);
    for (const buffer& part : parts)
      for (std::size_t at = 0; at < part.size(); at += largest_transfer)
        held_back_[to].push_back(part.slice(at, std::min(largest_transfer, part.size() - at)));
    send_pieces(to);
  }

  void send_copy(int to, std::span<const std::byte> body) override {
    if (body.size() > staging_.size() || dead_.contains(to))
      return transport::send_copy(to, body);
    ++sent_;
    std::ranges::copy(body, staging_.data());
    const std::size_t under_way = sends_.size();
    start_send(staging_, body.size(), to, whole_packet, heads_);
    if (sends_.size() > under_way)
      staging_ = buffer{staging_.size()};
  }

  traffic poll(const receiver& deliver) override {
    // Stops at the first packet, so that its actor runs without another trip through MPI.
    bool moved = receive_head(deliver);
    moved |= !arriving_.empty() && finish_receives(deliver);
    moved |= !sends_.empty() && finish_sends();
    if (std::exchange(someone_died_, false)) {
      drop_dead_ranks();
      moved = true;
    }
    if (moved)
      return traffic::moved;
    return sends_.empty() && arriving_.empty() ? traffic::idle : traffic::transferring;
  }

  void send_greeting(int to, const buffer& bytes) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, to, greeting_tag, parts_,
              &request);
    wait_until([&] { return is_complete(request); });
  }

  buffer receive_greeting(int from) override {
    MPI_Status status;
    wait_until([&] {
      int arrived = 0;
      MPI_Iprobe(from, greeting_tag, parts_, &arrived, &status);
      return arrived != 0;
    });
    int count = 0;
    MPI_Get_count(&status, MPI_BYTE, &count);
    buffer bytes{static_cast<std::size_t>(count)};
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(bytes.data(), count, MPI_BYTE, from, greeting_tag, parts_, &request);
    wait_until([&] { return is_complete(request); });
    return bytes;
  }

  void close(const std::function<void()>& meanwhile) override {
    const auto drain = [&] {
      meanwhile();
      return poll([](auto&&...) {}) == traffic::idle;
    };
    if (lose_) {
      lose_ = [](int) {};
      wait_until(drain);
      int unused = 0;
      MPI_Request request = ulfm::start_barrier(parts_, unused);
      wait_until([&] { return drain() && is_complete(request); });
    }
    // No rank sends any more, so the packets in flight can only become fewer.
    for (std::uint64_t in_flight = lose_ ? 0 : 1; in_flight != 0;) {
      wait_until(drain);
      const std::uint64_t own = sent_ - received_;
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Iallreduce(&own, &in_flight, 1, MPI_UINT64_T, MPI_SUM, parts_, &request);
      wait_until([&] { return drain() && is_complete(request); });
    }
    if (used_slot_ != nullptr)
      post_receive(*used_slot_);
    for (slot& s : slots_)
      s.receive.cancel();
    // With deaths, no count shows that all packets have arrived. A late one must not reach a new
    // communicator that has the number of a freed one.
    if (lose_)
      return;
    MPI_Comm_free(&heads_);
    MPI_Comm_free(&parts_);
  }

 private:
  struct slot {
    buffer bytes{slot_size};
    wildcard_receive receive;
  };

  struct departure {
    buffer bytes;
    int to = 0;
    std::size_t share_of_window = 0;
  };

  struct arrival {
    std::vector<buffer> parts;
    std::vector<MPI_Request> requests;
    bool is_broken = false;
  };

  /// An error gets this far only after `survive`.
  ulfm::damage check(int code) {
    if (code == MPI_SUCCESS)
      return ulfm::damage::none;
    someone_died_ = true;
    return ulfm::assess(code, heads_);
  }

  /// For a call on many requests, whose errors are in the first so many of `statuses_`.
  bool any_failed(int code, std::size_t count) {
    if (code != MPI_ERR_IN_STATUS)
      return check(code) != ulfm::damage::none;
    for (const MPI_Status& each : std::span{statuses_}.first(count))
      check(each.MPI_ERROR == MPI_ERR_PENDING ? MPI_SUCCESS : each.MPI_ERROR);
    return someone_died_ = true;
  }

  bool is_complete(MPI_Request& request) {
    int complete = 0;
    return check(MPI_Test(&request, &complete, MPI_STATUS_IGNORE)) == ulfm::damage::failed ||
           complete != 0;
  }

  void post_receive(slot& free) {
    check(free.receive.start({free.bytes.data(), slot_size}, heads_));
  }

  void drop_dead_ranks() {
    for (const int dead : ulfm::acknowledge_deaths(heads_)) {
      if (!dead_.insert(dead).second)
        continue;
      held_back_.erase(dead);
      for (std::size_t index = sends_.size(); index-- > 0;) {
        if (sending_[index].to != dead)
          continue;
        abandoned_.push_back(sending_[index].bytes);
        forget_send(index);
      }
      for (const arrival& each : arriving_[dead])
        abandoned_.insert(abandoned_.end(), each.parts.begin(), each.parts.end());
      arriving_.erase(dead);
      lose_(dead);
    }
  }

  /// MPI's own waits spin, which starves the other ranks when they outnumber the cores.
  template <class Done>
  static void wait_until(Done done) {
    for (int polls = 0; !done(); ++polls)
      if (polls > 64)
        std::this_thread::sleep_for(std::chrono::microseconds{std::min(polls, 2000)});
  }

  void start_send(const buffer& bytes, int to, int with_tag, MPI_Comm on) {
    start_send(bytes, bytes.size(), to, with_tag, on);
  }

  void start_send(const buffer& bytes, std::size_t size, int to, int with_tag, MPI_Comm on) {
    MPI_Request request = MPI_REQUEST_NULL;
    check(MPI_Isend(bytes.data(), static_cast<int>(size), MPI_BYTE, to, with_tag, on, &request));
    if (!is_complete(request)) {
      sends_.push_back(request);
      sending_.push_back({bytes, to, on == parts_ ? size : 0});
      under_way_[to] += sending_.back().share_of_window;
    }
  }

  void send_pieces(int to) {
    const auto found = held_back_.find(to);
    if (found == held_back_.end())
      return;
    std::deque<buffer>& pieces = found->second;
    for (; !pieces.empty() && under_way_[to] < send_window; pieces.pop_front())
      start_send(pieces.front(), to, piece_tag, parts_);
    if (pieces.empty())
      held_back_.erase(found);
  }

  void forget_send(std::size_t index) {
    under_way_[sending_[index].to] -= sending_[index].share_of_window;
    sends_[index] = sends_.back();
    sends_.pop_back();
    std::swap(sending_[index], sending_.back());
    sending_.pop_back();
  }

  bool finish_sends() {
    int finished = 0;
    indices_.resize(sends_.size());
    statuses_.resize(sends_.size());
    const int code = MPI_Testsome(static_cast<int>(sends_.size()), sends_.data(), &finished,
                                  indices_.data(), statuses_.data());
    any_failed(code, finished);
    std::sort(indices_.begin(), indices_.begin() + finished, std::greater{});
    for (const int index : std::span{indices_}.first(finished))
      forget_send(index);
    for (auto at = held_back_.begin(); finished > 0 && at != held_back_.end();)
      send_pieces((at++)->first);
    return finished > 0;
  }

  /// MPI fills the receives in the order they were posted, so only the oldest needs a test.
  bool receive_head(const receiver& deliver) {
    if (used_slot_ != nullptr)
      post_receive(*std::exchange(used_slot_, nullptr));
    slot& next = slots_[received_ % slot_count];
    MPI_Status status;
    int complete = 0;
    const bool failed = check(next.receive.test(complete, status)) == ulfm::damage::failed;
    if (complete == 0 && !failed)
      return false;
    ++received_;
    used_slot_ = &next;
    if (failed || dead_.contains(status.MPI_SOURCE)) {
      drop_dead_ranks();  // Before a later packet of that rank can be delivered.
      return true;
    }
    int count = 0;
    MPI_Get_count(&status, MPI_BYTE, &count);
    const std::span<const std::byte> bytes{next.bytes.data(), static_cast<std::size_t>(count)};
    const int from = status.MPI_SOURCE;
    if (status.MPI_TAG == manifest)
      start_receives(from, wire::reader{bytes});
    else if (const auto earlier = arriving_.find(from); earlier != arriving_.end())
      earlier->second.push_back({{buffer::copy_of(bytes)}, {}});
    else
      deliver(from, bytes, {});
    return true;
  }

  void start_receives(int from, wire::reader sizes) {
    arrival& next = arriving_[from].emplace_back();
    while (sizes.remaining() > 0) {
      buffer& part = next.parts.emplace_back(sizes.get<std::uint64_t>());
      for (std::size_t at = 0; at < part.size(); at += largest_transfer)
        check(MPI_Irecv(part.data() + at,
                        static_cast<int>(std::min(largest_transfer, part.size() - at)), MPI_BYTE,
                        from, piece_tag, parts_, &next.requests.emplace_back(MPI_REQUEST_NULL)));
    }
  }

  bool finish_receives(const receiver& deliver) {
    bool moved = false;
    for (auto at = arriving_.begin(); at != arriving_.end();) {
      auto& [from, queue] = *at;
      for (; !queue.empty(); queue.pop_front()) {
        arrival& first = queue.front();
        int complete = 0;
        statuses_.assign(first.requests.size(), {});
        const int code = MPI_Testall(static_cast<int>(first.requests.size()), first.requests.data(),
                                     &complete, statuses_.data());
        first.is_broken |= any_failed(code, first.requests.size());
        if (complete == 0 || first.is_broken)
          break;
        deliver(from, first.parts.front(), std::span{first.parts}.subspan(1));
        moved = true;
      }
      at = queue.empty() ? arriving_.erase(at) : std::next(at);
    }
    return moved;
  }

  MPI_Comm heads_ = MPI_COMM_NULL;
  MPI_Comm parts_ = MPI_COMM_NULL;
  std::array<slot, slot_count> slots_;
  std::map<int, std::deque<arrival>> arriving_;
  std::vector<MPI_Request> sends_;
  std::vector<departure> sending_;  // Keeps the memory of each request in `sends_` alive.
  std::vector<int> indices_;
  std::vector<MPI_Status> statuses_;
  buffer staging_{1024};                // Used again for as long as MPI is done with it at once.
  std::vector<std::size_t> under_way_;  // For each rank, the used part of its window.
  std::map<int, std::deque<buffer>> held_back_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
  slot* used_slot_ = nullptr;  // Its receive is posted again once its actor has run.

  std::function<void(int)> lose_;
  bool someone_died_ = false;
  std::set<int> dead_;
  std::vector<buffer> abandoned_;  // Of transfers with dead ranks, which MPI may still refer to.
};

}  // namespace

std::unique_ptr<transport> make_mpi_transport(MPI_Comm ranks) {
  return std::make_unique<mpi_transport>(ranks);
}

}  // namespace troupe::cluster
