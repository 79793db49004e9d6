// The search for splitters, the routes of the exchange, and the line of progress.

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "actors/sort/algorithm/exchange_grid.hpp"
#include "actors/sort/algorithm/progress_meter.hpp"
#include "actors/sort/algorithm/splitters.hpp"

namespace troupe::sort {
namespace {

using keys = std::vector<std::uint64_t>;

/// Runs the rounds for all parts, and checks the shares against a plain stable sort.
void expect_balance(std::vector<keys> parts) {
  std::vector<std::pair<std::uint64_t, std::size_t>> all;
  for (std::size_t part = 0; part < parts.size(); ++part) {
    std::ranges::sort(parts[part]);
    for (const std::uint64_t key : parts[part])
      all.emplace_back(key, part);
  }
  std::ranges::sort(all);
  std::vector<splitter_search> searches;
  for (const keys& own : parts) {
    const auto key_at = [&own](std::uint64_t place) {
      std::string key;
      append_ordered(key, own.at(place));
      return key;
    };
    searches.emplace_back(key_at, own.size(), all.size(), searches.size(), parts.size());
  }
  for (int round = 0; !searches.front().is_over(); ++round) {
    ASSERT_LT(round, 12);
    std::vector<sample> probes;
    for (splitter_search& each : searches)
      std::ranges::copy(each.draw_probes(), std::back_inserter(probes));
    ASSERT_LE(probes.size(), 12 * parts.size());
    keys ranks(probes.size());
    for (splitter_search& each : searches)
      std::ranges::transform(ranks, each.count_before(probes), ranks.begin(), std::plus{});
    for (splitter_search& each : searches)
      each.narrow(ranks);
  }
  const auto borders = searches.front().borders();
  for (std::size_t share = 0; share < parts.size(); ++share) {
    EXPECT_LE(borders[share + 1].rank - borders[share].rank,
              all.size() * 104 / 100 / parts.size() + 1);
    keys expected(parts.size());
    for (std::size_t at = 0; at < borders[share].rank; ++at)
      ++expected[all[at].second];
    for (std::size_t part = 0; part < parts.size(); ++part)
      ASSERT_EQ(searches[part].borders()[share].place, expected[part]);
  }
}

TEST(splitter_search, balances_any_keys_with_few_probes) {
  std::mt19937_64 random{7};
  const std::vector<std::function<std::uint64_t(std::size_t)>> shapes{
      [&](std::size_t) { return random(); }, [](std::size_t) { return 7; },
      [&](std::size_t) { return 1000 / (1 + random() % 1000); },
      [](std::size_t part) { return ~part; }};
  for (const auto& shape : shapes) {
    for (const std::size_t count : {2, 3, 24}) {
      for (const std::size_t most : {1, 3, 60, 2000}) {
        std::vector<keys> parts(count);
        for (std::size_t part = 0; part < count; ++part)
          std::generate_n(std::back_inserter(parts[part]), random() % most,
                          [&] { return shape(part); });
        expect_balance(parts);
      }
    }
  }
}

TEST(exchange_grid, every_relay_knows_its_senders_and_has_few_partners) {
  for (std::size_t parts = 1; parts < 150; ++parts) {
    const exchange_grid grid{parts, 1000};
    std::vector<std::size_t> senders(parts);
    for (std::size_t from = 0; from < parts; ++from) {
      for (std::size_t row = 0; row < parts; row += grid.width()) {
        ASSERT_EQ(grid.row_start(grid.relay(from, row)), row);
        ++senders.at(grid.relay(from, row));
      }
    }
    for (std::size_t part = 0; part < parts; ++part)
      ASSERT_EQ(grid.senders_to(part), senders[part]);
    EXPECT_LE(grid.width(), 16);
  }
}

TEST(progress_meter, gives_the_time_left_in_the_phase) {
  std::string shown;
  progress_meter meter{"order", [&](const std::string& text) { shown += text; }};
  meter.show("merging", 0);
  std::this_thread::sleep_for(std::chrono::seconds{2});
  meter.show("merging", 0.01);
  EXPECT_THAT(shown, testing::ContainsRegex("order: merging, 1%, [3-9]:[0-9]{2} left"));
}

}  // namespace
}  // namespace troupe::sort
