#include "base/trace/trace.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <thread>

#include <gmock/gmock.h>

#include <troupe/pool.hpp>

namespace troupe::base::trace {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

const int source = 0;

double total(const series& amounts) {
  return amounts.resampled(1, 1).front();
}

void spin(nanoseconds time) {
  for (const nanoseconds end = now() + time; now() < end;)
    std::this_thread::yield();
}

TEST(trace, a_series_keeps_amounts_in_place_as_it_grows_and_merges) {
  series early;
  early.add(10, 7);
  series late;
  late.cover(500'000'000, 1'000'000'000);
  early.merge(late);
  const auto near = [](double amount) { return DoubleNear(amount, 1e6); };
  EXPECT_THAT(early.resampled(1'000'000'000, 4),
              ElementsAre(DoubleNear(7, 1e-6), near(0), near(25e7), near(25e7)));
  EXPECT_NEAR(total(early), 500'000'007, 1e-3);
}

TEST(trace, a_full_thread_keeps_its_longest_spans_and_exact_sums) {
  recording limited{{&source}, now(), 8};
  nanoseconds inside = 0;
  for (int i = 0; i < 200; ++i) {
    const span traced{&source, activity::task, "short"};
    const nanoseconds start = now();
    spin(i % 50 * 2000);
    note_steal(enclosing, 3, 2);
    inside += now() - start;
  }
  const rank_log log = limited.finish();
  const thread_log& thread = log.threads.at(0);
  EXPECT_THAT(thread.spans.size(), testing::AllOf(testing::Ge(4), testing::Le(8)));
  EXPECT_EQ(thread.spans.size() + thread.dropped_spans, 200);
  for (const interval& kept : thread.spans)
    EXPECT_GE(kept.length, thread.longest_dropped);
  const auto is_long = [](const interval& kept) { return kept.length >= 49 * 2000; };
  EXPECT_GE(std::ranges::count_if(thread.spans, is_long), 4);
  EXPECT_EQ(thread.steals.size(), 8);
  EXPECT_EQ(thread.dropped_steals, 192);
  EXPECT_EQ(log.sums.tasks, 200);
  EXPECT_EQ(log.sums.peers.at(3).stolen_tasks, 400);
  EXPECT_GE(total(log.sums.busy), static_cast<double>(inside));
}

TEST(trace, busy_time_counts_nested_spans_once_and_leaves_out_waits) {
  recording all{{&source}, now(), 8};
  {
    const span outer{&source, activity::offload, "outer"};
    const span inner{enclosing, activity::command, "inner"};
    spin(1'000'000);
    const waiting idle;
    spin(2'000'000);
  }
  const rank_log log = all.finish();
  const interval& outer = log.threads.at(0).spans.at(1);
  EXPECT_EQ(outer.name, "outer");
  EXPECT_GE(total(log.sums.busy), 1e6);
  EXPECT_LE(total(log.sums.busy), static_cast<double>(outer.length) - 2e6);
}

TEST(trace, a_span_may_outlive_its_recording) {
  std::optional<recording> brief{std::in_place, std::vector<const void*>{&source}, now(), 8};
  const span open{&source, activity::task, "open"};
  spin(1000);
  EXPECT_GE(total(brief->finish().sums.busy), 1000);
  brief.emplace(std::vector<const void*>{&source}, now(), 8);
  note_sent(&source, 1, 10);
  note_sent(enclosing, 1, 100);
  EXPECT_EQ(brief->finish().sums.peers.at(1).bytes, 10);
}

TEST(trace, recordings_take_only_their_own_sources) {
  pool first{2};
  pool second{2};
  pool unwatched{1};
  recording of_first{{&scheduler_of(first)}, now(), 1000};
  recording of_second{{&scheduler_of(second)}, now(), 1000};
  for (int i = 0; i < 100; ++i) {
    first.post([] { const span traced{enclosing, activity::task, "first"}; });
    second.post([] { const span traced{enclosing, activity::task, "second"}; });
    unwatched.post([] { const span traced{enclosing, activity::task, "unwatched"}; });
  }
  for (pool* each : {&first, &second, &unwatched})
    each->wait_idle();
  for (const auto& [ended, name] : {std::pair{&of_first, "first"}, {&of_second, "second"}}) {
    std::vector<std::string> names;
    for (const thread_log& thread : ended->finish().threads) {
      EXPECT_EQ(thread.name, "troupe.pool");
      for (const interval& each : thread.spans)
        names.push_back(each.name);
    }
    EXPECT_EQ(names, std::vector<std::string>(100, name));
  }
  EXPECT_FALSE(any_recording());
}

TEST(trace, a_long_curve_is_thinned_but_keeps_its_ends) {
  recording all{{&source}, now(), 8};
  for (int x = 1; x <= 100'000; ++x)
    note_point(&source, "actor", "x", x, "y", 1.0 / x);
  note_point(&source, "actor", "x", 100'001, "y", std::nan(""));
  const std::vector<point> points = all.finish().curves.at(0).points;
  EXPECT_LT(points.size(), 600);
  EXPECT_EQ(points.front().x, 1);
  EXPECT_EQ(points.back().x, 100'000);
  for (std::size_t i = 1; i < points.size(); ++i)
    EXPECT_LE(points[i].x - points[i - 1].x, 1 + points[i].x / 64);
}

}  // namespace
}  // namespace troupe::base::trace
