#include "actors/job/report/page.hpp"

#include <filesystem>
#include <numeric>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "actors/job/report/charts.hpp"
#include "actors/job/report/text.hpp"
#include "actors/job/spec/parameters.hpp"
#include "actors/job/spec/toml_text.hpp"

namespace troupe::report {

namespace {

constexpr std::string_view head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { --page: #f4f5f7; --card: #fff; --ink: #1c2330; --soft: #596273; --rule: #dfe3ea;
  --main: #2460c0; --good: #1a7544; --bad: #b3261e; color-scheme: light dark }
@media (prefers-color-scheme: dark) { :root { --page: #14171d; --card: #1d222b; --ink: #e6e9ef;
  --soft: #a0a8b7; --rule: #343b48; --main: #6ea3f5; --good: #62c58e; --bad: #f2897f } }
body { margin: 0 auto; padding: 16px 20px; max-width: 1112px; background: var(--page);
  color: var(--ink); font: 14px/1.4 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 22px }
h2 { margin: 0; font-size: 15px }
p { margin: 2px 0 10px; color: var(--soft); font-size: 13px; white-space: pre-wrap }
.good { color: var(--good) }
.bad { color: var(--bad) }
main { display: grid; gap: 12px; grid-template-columns: repeat(2, minmax(0, 1fr)) }
@media (max-width: 800px) { main { grid-template-columns: minmax(0, 1fr) } }
section { padding: 12px 15px; background: var(--card); border: 1px solid var(--rule);
  border-radius: 8px; display: flex; flex-direction: column; overflow-x: auto }
.wide { grid-column: 1 / -1 }
dl { display: flex; flex-wrap: wrap; gap: 8px 32px; justify-content: space-between; margin: 0 }
dt { color: var(--soft); font-size: 13px }
dd { margin: 0; font-size: 20px; font-weight: 600 }
table { border-collapse: collapse; font-size: 13px; margin-top: 6px }
th, td { padding: 3px 14px 3px 0; text-align: left; vertical-align: top;
  border-top: 1px solid var(--rule) }
th, td.key { overflow-wrap: normal }
td.key { color: var(--soft) }
td:last-child { width: 100%; white-space: pre-wrap }
pre { margin: 6px 0 0; font-size: 12px; white-space: pre-wrap }
svg { max-width: 100%; margin: auto; flex: none }
.graph svg { max-width: none }
text { font-size: 12px; fill: var(--soft) }
.middle { text-anchor: middle }
.end { text-anchor: end }
.strong { fill: var(--ink); font-weight: 600 }
.light { fill: var(--card); font-weight: 600 }
.halo { stroke: var(--card); stroke-width: 5px; paint-order: stroke }
.rule { stroke: var(--rule) }
.cell { fill: var(--main); shape-rendering: crispEdges }
.dot { fill: var(--main) }
.dots { stroke: var(--main); stroke-width: 5; stroke-linecap: round; stroke-opacity: 0.6 }
.rows { max-height: 420px; overflow: auto }
.rows td { overflow-wrap: normal }
.line { fill: none; stroke: var(--main); stroke-width: 2; stroke-linejoin: round }
.area, .box { fill: var(--main); fill-opacity: 0.1; stroke: var(--main) }
.arrow { fill: none; stroke: var(--soft); stroke-width: 1.4; marker-end: url(#tip) }
.call { stroke-dasharray: 5 3 }
marker { fill: var(--soft) }
</style>
)";

/// `title` and `note` are plain text, and `body` is HTML.
std::string section(std::string_view style, std::string_view title, std::string_view note,
                    std::string_view body) {
  return fmt::format("<section class=\"{}\">\n<h2>{}</h2>\n{}{}</section>\n", style,
                     html_text(title), note.empty() ? "" : "<p>" + html_text(note) + "</p>\n",
                     body);
}

/// The job file's name, or else the actors'.
std::string title_of(const job& wanted) {
  if (const place& origin = wanted.actors.front().where; origin.line != 0)
    return std::filesystem::path{origin.file}.filename();
  return fmt::format("{}", fmt::join(jobs::names_of(wanted.actors), ", "));
}

std::string outcome_of(const std::optional<failure>& problem) {
  if (!problem)
    return "<p><b class=\"good\">Done</b></p>\n";
  return fmt::format("<p><b class=\"bad\">{}</b>: {}</p>\n",
                     problem->status == exit_status::stopped ? "Stopped" : "Failed",
                     html_text(problem->message, 2000));
}

std::string figures(const run_facts& run, const digest& ranks) {
  double threads = 0;
  double used = 0;
  for (const digest::group& group : ranks.groups) {
    threads += group.threads;
    used += std::reduce(group.used.begin(), group.used.end()) / time_columns;
  }
  std::string text = "<section class=\"wide\"><dl>\n";
  for (const auto& [name, figure] :
       {std::pair{"Time", time_text(run.result.seconds)},
        {"Ranks", count_text(run.result.ranks, "")},
        {"Threads", count_text(static_cast<std::uint64_t>(threads), "")},
        {"Device", run.result.device},
        {"Use", fmt::format("{:.0f}%", 100 * used / threads)},
        {"Traffic", bytes_text(static_cast<double>(ranks.total.bytes))},
        {"Steals", count_text(ranks.total.steals, "")}})
    text += fmt::format("<div><dt>{}</dt><dd>{}</dd></div>\n", name, html_text(figure));
  return text + "</dl></section>\n";
}

/// Shorter than TOML: six digits, no quotes, and the first items of a list.
std::string result_text(const value& reported) {
  constexpr std::size_t most_items = 6;
  std::vector<std::string> parts;
  if (const auto* number = std::get_if<double>(&reported.data))
    return fmt::format("{:.6g}", *number);
  if (const auto* text = std::get_if<std::string>(&reported.data))
    return *text;
  if (const auto* fields = std::get_if<value::table>(&reported.data)) {
    for (const auto& [name, field] : *fields)
      parts.push_back(name + " = " + result_text(field));
    return fmt::format("{}", fmt::join(parts, ", "));
  }
  const auto* items = std::get_if<value::list>(&reported.data);
  if (items == nullptr)
    return jobs::toml_value(reported);
  for (const value& item : std::span{*items}.first(std::min(items->size(), most_items)))
    parts.push_back(result_text(item));
  if (items->size() > most_items)
    parts.push_back("… " + count_text(items->size(), "") + " in all");
  if (!items->empty() && std::holds_alternative<value::table>(items->front().data))
    return fmt::format("{}", fmt::join(parts, "\n"));
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string results(const run_facts& run) {
  std::string rows;
  for (const jobs::planned_actor& actor : run.plan) {
    std::string_view name = actor.name;
    for (const auto& [field, reported] : run.result[actor.name]) {
      rows += fmt::format("<tr><th>{}</th><td class=\"key\">{}</td><td>{}</td></tr>\n",
                          html_text(std::exchange(name, "")), html_text(field, 40),
                          html_text(result_text(reported), 600));
    }
  }
  return rows.empty() ? section("", "Results", "No actor reported any.", "")
                      : section("", "Results", "", "<table>\n" + rows + "</table>\n");
}

std::string exhibit_section(const exhibit& shown) {
  if (shown.rows.empty())
    return section("", shown.title, shown.note, scatter_chart(shown));
  std::string table = "<div class=\"rows\"><table>\n";
  for (const std::vector<std::string>& row : shown.rows) {
    table += "<tr>";
    for (const std::string& cell : row)
      table += fmt::format("<{0}>{1}</{0}>", &row == shown.rows.data() ? "th" : "td",
                           html_text(cell, 1000));
    table += "</tr>\n";
  }
  return section("wide", shown.title, shown.note, table + "</table></div>\n");
}

std::string traffic(const digest& ranks) {
  const auto bytes = [&](std::size_t from, std::size_t to) {
    return static_cast<double>(ranks.groups[from].peers[to].bytes);
  };
  if (ranks.total.packets == 0)
    return section("", "Traffic", "Nothing went between ranks.", "");
  return section(
      "", "Traffic",
      fmt::format("{} in {} between ranks.", bytes_text(static_cast<double>(ranks.total.bytes)),
                  count_text(ranks.total.packets, "packet")),
      pair_chart(ranks, bytes, bytes_text));
}

std::string steals(const digest& ranks) {
  const auto tasks = [&](std::size_t from, std::size_t to) {
    return static_cast<double>(ranks.groups[to].peers[from].stolen_tasks);
  };
  const auto text = [](double count) {
    return count_text(static_cast<std::uint64_t>(count), "task");
  };
  if (ranks.total.steals == 0)
    return section("", "Steals", "No task moved between ranks.", "");
  return section(
      "", "Steals",
      fmt::format("{} moved {} between ranks; {} ran in all.",
                  count_text(ranks.total.steals, "steal"),
                  count_text(ranks.total.stolen_tasks, "task"), count_text(ranks.tasks, "")),
      pair_chart(ranks, tasks, text));
}

}  // namespace

std::string render_page(const run_facts& run, const digest& ranks) {
  std::string page = fmt::format(
      "{0}<title>Troupe: {1}</title>\n</head>\n<body>\n<h1>Troupe: {1}</h1>\n{2}<main>\n{3}", head,
      html_text(title_of(run.wanted), 80), outcome_of(run.problem), figures(run, ranks));
  // A graph of up to three actors fits beside a curve.
  const bool shares_row = run.plan.size() <= 3 && ranks.curves.size() % 2 == 1;
  page += section(shares_row ? "graph" : "graph wide", "Actors",
                  "Solid arrows are streams, and dashed ones are calls.", actor_chart(run.plan));
  for (const base::trace::curve& curve : ranks.curves) {
    const bool alone =
        !shares_row && ranks.curves.size() % 2 == 1 && &curve == &ranks.curves.back();
    page += section(alone ? "wide" : "",
                    fmt::format("{}: {} by {}", curve.actor, curve.y_name, curve.x_name), "",
                    curve_chart(curve));
  }
  for (const exhibit& each : ranks.exhibits)
    page += exhibit_section(each);
  page +=
      section("wide", "Use of the ranks",
              std::string{"The share of threads in a handler or a task, over all ranks and for "} +
                  (ranks.ranks_per_group == 1 ? "each." : "each group of them."),
              use_chart(ranks, run.seconds));
  return page + traffic(ranks) + steals(ranks) + results(run) +
         section("", "The job", "",
                 "<pre>" + html_text(run.wanted.to_toml(), 20'000) + "</pre>\n") +
         "</main>\n</body>\n</html>\n";
}

}  // namespace troupe::report
