// What a run on one small host cannot show. tests/apps/troupe/test_tracing.py has the rest.
#include <gmock/gmock.h>

#include "actors/job/report/charts.hpp"
#include "actors/job/report/page.hpp"
#include "actors/job/report/text.hpp"
#include "actors/job/report/timeline.hpp"

namespace troupe::report {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr std::string_view markup = "<i a=\"&'\xff\x01";
constexpr std::string_view escaped = "&#60;i a=&#34;&#38;&#39;\uFFFD\uFFFD";

std::string chart_of(const std::vector<double>& levels) {
  base::trace::curve curve{"actor", "x", "y"};
  for (const double y : levels)
    curve.points.push_back({.x = static_cast<double>(curve.points.size()), .y = y});
  return curve_chart(curve);
}

TEST(report, clocks_are_aligned_to_within_the_fastest_round) {
  const std::vector<nanoseconds> first{0, 5000, 5100, 5200};
  std::vector<nanoseconds> own{4900, 5040, 5130, 5260};
  EXPECT_EQ(clock_lead(own, first), 0);
  for (nanoseconds& reading : own)
    reading -= 7'000'000'000;
  EXPECT_LT(std::abs(clock_lead(own, first) + 7'000'000'000), 100);
}

TEST(report, a_timeline_follows_the_pace_of_rank_0_and_marks_what_was_dropped) {
  base::trace::rank_log log;
  log.threads.push_back({.name = "thread",
                         .spans = {{1000, 2001, base::trace::activity::task, "work"}},
                         .dropped_spans = 5,
                         .longest_dropped = 40});
  const std::string events = timeline_events(log, 1, 4000, 2);
  EXPECT_THAT(events, HasSubstr(R"("ts":2.000,"dur":4.002,"cat":"task","name":"work")"));
  EXPECT_THAT(events, HasSubstr(R"("name":"dropped","args":{"spans":5,"longest_ns":40,)"));
}

TEST(report, text_is_escaped_and_cut_between_characters) {
  EXPECT_EQ(html_text(markup), escaped);
  EXPECT_EQ(html_text("é<é<", 3), "é&#60;é…");
  EXPECT_EQ(json_string("\"\\\n\xc3"), "\"\\\"\\\\\\n\uFFFD\"");
}

TEST(report, any_finite_curve_has_axes) {
  EXPECT_THAT(chart_of({1e3, 1e-20, 0}), HasSubstr("y (log scale)"));
  EXPECT_THAT(chart_of({1e3, 1, -1}), Not(HasSubstr("log scale")));
  for (const std::vector<double>& levels : std::vector<std::vector<double>>{
           {0}, {3, 3}, {-1.7e308, 1.7e308}, {5e-324, 1e-323}, {5e-324, 1e308}, {1, 1 + 1e-15}}) {
    EXPECT_THAT(chart_of(levels), Not(testing::ContainsRegex("nan|inf")));
    EXPECT_LT(chart_of(levels).size(), 4000);
  }
}

TEST(report, a_page_of_1000_ranks_stays_small_and_keeps_text_as_text) {
  constexpr int count = 1000;
  digest ranks{count};
  for (int rank = 0; rank < count; ++rank) {
    rank_summary summary{.threads = 4, .tasks = 10};
    for (std::size_t column = 0; column < time_columns; ++column)
      summary.busy.push_back(static_cast<double>((column * 7 + rank / 32) % 5));
    for (int peer = 0; peer < count; peer += 10)
      summary.peers[peer] = {.bytes = 1000, .packets = 1, .steals = 1, .stolen_tasks = 2};
    summary.curves.push_back({"one", std::string{markup}, std::string{markup}, {{}}});
    ranks.add(rank, summary);
  }
  EXPECT_EQ(ranks.curves.size(), 1);

  const kind type{.name = std::string{markup}, .calls = {{std::string{markup}}}};
  const std::vector<jobs::planned_actor> plan{
      {.name = "one", .type = &type, .ranks = {0}, .uses = {1}},
      {.name = "two", .type = &type, .ranks = {0, 1}, .uses = {0}}};
  job wanted;
  wanted.add("one", type.name);
  const job_result result{.actors = {{"one", {{type.name, type.name}}}, {"two", {}}},
                          .ranks = count};
  const std::string page =
      render_page({wanted, plan, result, failure{.message = type.name}, 5000}, ranks);
  EXPECT_LT(page.size(), 1'000'000);
  EXPECT_THAT(page, HasSubstr(">992–999<"));
  EXPECT_THAT(page, HasSubstr("100 MB in 100,000 packets"));
  EXPECT_THAT(page, HasSubstr("100,000 steals moved 200,000 tasks"));
  EXPECT_THAT(page, HasSubstr("<td>" + std::string{escaped} + "</td>"));
  EXPECT_THAT(page, Not(HasSubstr("<i a")));
}

}  // namespace
}  // namespace troupe::report
