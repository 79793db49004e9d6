#include "actors/evolve/trials/trial_table.hpp"

#include <fmt/format.h>

namespace troupe::engines {

namespace {

/// These keep the page small.
constexpr std::size_t most_shown_trials = 1000;
constexpr std::size_t most_shown_parameters = 24;

bool has_value(const trial& each) {
  return each.result->reason.empty() && !each.entry().failed() && !each.result->was_left_out();
}

void add_dot(report::exhibit& plot, double x, double y) {
  if (std::isfinite(x) && std::isfinite(y))
    plot.dots.points.push_back({.x = x, .y = y});
}

}  // namespace

trial_table::trial_table(const problem& spec, bool shown)
    : space_{spec.space},
      objectives_{spec.objective_names()},
      shown_{shown},
      front_{spec.options.maximize} {}

void trial_table::add(const trial& finished) {
  const std::lock_guard lock{mutex_};
  if (objectives_.size() > 1)
    front_.add(finished);
  if (shown_)
    latest_.push_back(finished);
  if (latest_.size() > most_shown_trials)
    latest_.pop_front();
}

std::size_t trial_table::front_size() const {
  const std::lock_guard lock{mutex_};
  return front_.members().size();
}

std::string trial_table::front_rows() const {
  const std::lock_guard lock{mutex_};
  std::string rows;
  for (const trial& each : front_.members())
    rows += fmt::format("{},{}\n", each.number, cells_of(space_, each.result->values, each.x));
  return rows;
}

report::exhibit trial_table::listing(const std::string& actor) const {
  report::exhibit table{.title = actor + ": trials"};
  if (latest_.front().number > 0)
    table.note = fmt::format("The last {} trials. ", latest_.size());
  const std::size_t width = std::min(space_.size(), most_shown_parameters);
  if (width < space_.size())
    table.note += fmt::format("The first {} parameters.", width);
  std::vector<std::string> header{"evaluation", "seconds"};
  header.insert(header.end(), objectives_.begin(), objectives_.end());
  for (std::size_t at = 0; at < width; ++at)
    header.push_back(space_[at].name);
  header.emplace_back("note");
  table.rows.push_back(std::move(header));

  for (const trial& each : latest_) {
    const trial_result& result = *each.result;
    auto& row = table.rows.emplace_back();
    row.push_back(fmt::to_string(each.number));
    row.push_back(result.progress.seconds > 0 ? fmt::format("{:.4g}", result.progress.seconds)
                                              : "");
    for (const double value : result.values)
      row.push_back(has_value(each) ? fmt::format("{:.6g}", value) : "");
    for (std::size_t at = 0; at < width; ++at) {
      const search_parameter& declared = space_[at];
      const bool is_real =
          declared.type == parameter_type::real || declared.type == parameter_type::log;
      row.push_back(is_real ? fmt::format("{:.6g}", each.x[at]) : declared.format(each.x[at]));
    }
    row.push_back(result.violation > 0
                      ? fmt::format("misses the constraints by {:.6g}", result.violation)
                      : result.reason);
  }
  return table;
}

std::vector<report::exhibit> trial_table::exhibits(const std::string& actor) const {
  const std::lock_guard lock{mutex_};
  std::vector<report::exhibit> all;
  for (std::size_t other = 1; other < objectives_.size(); ++other) {
    report::exhibit plot{
        .title = fmt::format("{}: the front, {} by value", actor, objectives_[other]),
        .dots = {actor, "value", objectives_[other]}};
    const std::vector<trial>& members = front_.members();
    for (std::size_t at = 0; at < members.size(); at += members.size() / most_shown_trials + 1)
      add_dot(plot, members[at].result->values[0], members[at].result->values[other]);
    all.push_back(std::move(plot));
  }
  for (std::size_t at = 0; at < std::min(space_.size(), most_shown_parameters); ++at) {
    const search_parameter& varied = space_[at];
    report::exhibit plot{.title = fmt::format("{}: value by {}", actor, varied.name),
                         .dots = {actor, varied.name, "value"},
                         .words = varied.choices};
    for (const trial& each : latest_) {
      if (has_value(each) && varied.low < varied.high)
        add_dot(plot, each.x[at], each.result->values[0]);
    }
    all.push_back(std::move(plot));
  }
  std::erase_if(all, [](const report::exhibit& plot) { return plot.dots.points.empty(); });
  if (!latest_.empty())
    all.push_back(listing(actor));
  return all;
}

}  // namespace troupe::engines
