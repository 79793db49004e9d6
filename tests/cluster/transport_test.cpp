#include <future>
#include <random>

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "cluster/protocol/gatherer.hpp"
#include "cluster/protocol/quiescence.hpp"
#include "cluster/transport/in_process_transport.hpp"

namespace troupe::cluster {
namespace {

/// Ranks in one process, whose polls the test makes one at a time.
struct network {
  explicit network(int size) {
    for (auto& each : make_in_process_transports({size}))
      ranks.emplace_back(
          std::move(each),
          messenger::hooks{[] {}, [this](const failure& f) { failures.push_back(f); }});
  }

  std::deque<messenger> ranks;
  std::vector<failure> failures;
};

RC_GTEST_PROP(wire_format, gives_back_what_was_written,
              (const std::map<std::string, std::vector<std::int64_t>>& table, std::uint16_t size)) {
  buffer bytes{size};
  std::ranges::fill(bytes, std::byte{7});
  wire::writer out;
  wire::write(out, table, bytes, size);
  const wire::packet sent = out.take();

  std::map<std::string, std::vector<std::int64_t>> table_back;
  buffer bytes_back;
  std::uint16_t size_back = 0;
  wire::reader in{sent.body, sent.attachments};
  wire::read(in, table_back, bytes_back, size_back);
  RC_ASSERT(table_back == table && size_back == size && in.remaining() == 0U);
  RC_ASSERT(std::ranges::equal(bytes, bytes_back));
}

TEST(wire_format, a_large_buffer_is_not_copied) {
  const buffer large{1 << 20};
  wire::writer out;
  wire::write(out, large);
  const wire::packet sent = out.take();
  EXPECT_LT(sent.body.size(), 100);
  ASSERT_EQ(sent.attachments.size(), 1);
  EXPECT_EQ(sent.attachments[0].data(), large.data());
}

TEST(messenger, packs_small_frames_into_few_packets) {
  auto ends = make_in_process_transports({2});
  messenger sender{std::move(ends[0]), {[] {}, {}}};
  for (int i = 0; i < 10'000; ++i)
    sender.post(1, frame_type::message, i);
  sender.progress();
  int packets = 0;
  ends[1]->poll([&](auto&&...) { ++packets; });
  EXPECT_THAT(packets, testing::AllOf(testing::Gt(0), testing::Lt(20)));
}

TEST(messenger, keeps_each_threads_frames_in_order) {
  network net{2};
  std::array<int, 4> seen{};
  net.ranks[1].on(frame_type::message, [&](int, wire::reader& in) {
    int& next = seen.at(in.get<int>());
    EXPECT_EQ(in.get<int>(), next++);
  });
  std::vector<std::jthread> senders;
  senders.reserve(seen.size());
  for (int thread = 0; thread < 4; ++thread)
    senders.emplace_back([&, thread] {
      for (int i = 0; i < 5000; ++i)
        net.ranks[0].post(1, frame_type::message, thread, i, buffer{i % 500 == 0 ? 20'000U : 0U});
    });
  while (net.ranks[1].received() < 20'000)
    for (messenger& rank : net.ranks)
      rank.progress();
  EXPECT_THAT(seen, testing::Each(5000));
}

TEST(messenger, reports_a_damaged_packet_and_goes_on) {
  auto ends = make_in_process_transports({2});
  std::vector<std::string> reports;
  messenger receiver{std::move(ends[1]),
                     {[] {}, [&](const failure& f) { reports.push_back(f.message); }}};
  buffer noise{11};
  std::ranges::fill(noise, std::byte{0xff});
  ends[0]->send(1, {noise, {}});
  ends[0]->send(1, {noise, {}});
  receiver.progress();
  EXPECT_THAT(reports,
              testing::AllOf(testing::SizeIs(2),
                             testing::Each(testing::HasSubstr("rank 1 cannot read a message"))));
}

RC_GTEST_PROP(gatherer, gives_every_rank_all_shares_in_any_schedule, (std::uint32_t seed)) {
  const int size = *rc::gen::inRange(1, 80);
  network net{size};
  std::deque<gatherer> all(net.ranks.begin(), net.ranks.end());
  std::vector<bool> started(size);
  int finished = 0;
  for (std::mt19937 random{seed}; finished < size;) {
    const int rank = static_cast<int>(random() % size);
    if (!started[rank])
      all[rank].start(collective::gather, {buffer{static_cast<std::size_t>(rank)}, {}}, {},
                      [&](const std::vector<gatherer::share>& shares) {
                        EXPECT_EQ(shares.size(), size);
                        for (std::size_t i = 0; i < shares.size(); ++i)
                          EXPECT_EQ(shares[i].data.body.size(), i);
                        ++finished;
                      });
    started[rank] = true;
    net.ranks[rank].progress();
  }
  RC_ASSERT(net.failures.empty());
}

RC_GTEST_PROP(quiescence, is_never_declared_while_work_remains, (std::uint32_t seed)) {
  const int size = *rc::gen::inRange(1, 20);
  network net{size};
  std::mt19937 random{seed};
  // Each item of work may cause more on other ranks, until a budget is spent.
  std::vector<int> queued(size);
  int unfinished = queued[0] = 1;
  int budget = 200;
  std::deque<quiescence> detectors;
  for (int rank = 0; rank < size; ++rank) {
    detectors.emplace_back(
        net.ranks[rank], [&, rank] { return queued[rank] == 0; }, [] { return false; });
    net.ranks[rank].on(frame_type::message, [&, rank](int, wire::reader&) { ++queued[rank]; });
  }
  std::optional<int> left_when_declared;
  detectors.back().await(quiescence::purpose::end, [&] { left_when_declared = unfinished; });
  while (!left_when_declared) {
    const auto rank = random() % size;
    net.ranks[rank].progress();
    if (queued[rank] == 0 || random() % 4 != 0)
      continue;
    for (auto more = 1 + random() % 8 / 7; more > 0 && budget-- > 0; --more, ++unfinished)
      net.ranks[rank].post(static_cast<int>(random() % size), frame_type::message);
    --queued[rank];
    --unfinished;
  }
  RC_ASSERT(*left_when_declared == 0);
}

}  // namespace
}  // namespace troupe::cluster
