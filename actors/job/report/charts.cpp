#include "actors/job/report/charts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "actors/job/report/text.hpp"

namespace troupe::report {

namespace {

using base::trace::point;

class drawing {
 public:
  drawing(double width, double height, std::string_view title) {
    add(R"(<svg viewBox="0 0 {0:.0f} {1:.0f}" width="{0:.0f}" role="img" aria-label="{2}">)", width,
        height, html_text(title));
  }

  template <class... Ts>
  void add(fmt::format_string<const Ts&...> form, const Ts&... fields) {
    text_ += fmt::format(form, fields...);
    text_ += '\n';
  }

  /// `style` has classes of the style sheet. The text is cut short after `most` characters.
  void label(double x, double y, std::string_view style, std::string_view text,
             std::size_t most = 60) {
    add(R"(<text x="{:.1f}" y="{:.1f}" class="{}">{}</text>)", x, y, style, html_text(text, most));
  }

  void rule(double x1, double y1, double x2, double y2) {
    add(R"(<path class="rule" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", x1, y1, x2, y2);
  }

  /// `share` is from 0 to 1. A browser shows the hint under the pointer.
  void cell(double x, double y, double width, double height, double share,
            std::string_view hint = {}) {
    add(R"(<rect class="cell" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" )"
        R"(fill-opacity="{:.2f}">{}</rect>)",
        x, y, width, height, 0.05 + 0.95 * share,
        hint.empty() ? "" : "<title>" + html_text(hint) + "</title>");
  }

  std::string finish() { return std::move(text_) + "</svg>\n"; }

 private:
  std::string text_;
};

/// 1, 2 or 5 times a power of ten, such that at most `count` steps make the range.
double round_step(double range, double count) {
  const double power = std::pow(10, std::floor(std::log10(range / count)));
  for (const double factor : {1, 2, 5})
    if (factor * power * count >= range)
      return factor * power;
  return 10 * power;
}

class axis {
 public:
  axis(const std::vector<point>& points, double point::* coordinate) {
    double least_positive = HUGE_VAL;
    for (const point& each : points) {
      const double level = bounded(each.*coordinate);
      low_ = std::min(low_, level);
      high_ = std::max(high_, level);
      least_positive = level > 0 ? std::min(least_positive, level) : least_positive;
    }
    logarithmic_ = low_ >= 0 && high_ >= 100 * least_positive;
    if (logarithmic_) {
      low_ = std::log10(least_positive) - (low_ == 0 ? 1 : 0);
      high_ = std::log10(high_);
    }
    const double size = std::max(std::abs(low_), std::abs(high_));
    const double margin = std::max(0.04 * (high_ - low_), size > 1e-290 ? 1e-5 * size : 1);
    low_ -= margin;
    high_ += margin;
  }

  /// From 0 to 1 along the axis.
  [[nodiscard]] double share(double level) const {
    level = bounded(level);
    return std::clamp(((logarithmic_ ? std::log10(level) : level) - low_) / (high_ - low_), 0., 1.);
  }

  /// Each with its share of the axis.
  [[nodiscard]] std::vector<std::pair<double, std::string>> ticks() const {
    const double step = std::max(round_step(high_ - low_, 6), logarithmic_ ? 1. : 0.);
    std::vector<std::pair<double, std::string>> found;
    for (auto i = std::llround(std::ceil(low_ / step)); static_cast<double>(i) * step <= high_;
         ++i) {
      const double at = static_cast<double>(i) * step;
      found.emplace_back((at - low_) / (high_ - low_),
                         fmt::format("{:.7g}", logarithmic_ ? std::pow(10, at) : at));
    }
    return found;
  }

  [[nodiscard]] std::string title(const std::string& name) const {
    return logarithmic_ ? name + " (log scale)" : name;
  }

 private:
  /// So that no difference overflows.
  static double bounded(double level) { return std::clamp(level, -1e300, 1e300); }

  double low_ = HUGE_VAL;
  double high_ = -HUGE_VAL;
  bool logarithmic_ = false;
};

/// Two labelled axes that span a curve's points.
class plane {
 public:
  static constexpr double left = 72;
  static constexpr double right = 496;
  static constexpr double top = 24;
  static constexpr double bottom = 196;

  /// With `words`, x is a position among them.
  plane(const base::trace::curve& curve, const std::vector<std::string>& words)
      : chart{right + 20, bottom + 38, curve.y_name + " by " + curve.x_name},
        words_{static_cast<double>(words.size())},
        across_{curve.points, &point::x},
        up_{curve.points, &point::y} {
    constexpr std::size_t most_words = 8;
    auto marks = words.empty() ? across_.ticks() : decltype(across_.ticks()){};
    for (std::size_t at = 0; at < words.size(); at += (words.size() - 1) / most_words + 1)
      marks.emplace_back(share_across(static_cast<double>(at)), words[at]);
    for (const auto& [share, text] : marks) {
      chart.rule(x_at(share), top, x_at(share), bottom);
      chart.label(x_at(share), bottom + 15, "middle", text, words.empty() ? 60 : 64 / marks.size());
    }
    for (const auto& [share, text] : up_.ticks()) {
      chart.rule(left, y_at(share), right, y_at(share));
      chart.label(left - 6, y_at(share) + 4, "end", text);
    }
    chart.label((left + right) / 2, bottom + 33, "middle",
                words.empty() ? across_.title(curve.x_name) : curve.x_name);
    chart.label(left, top - 10, "", up_.title(curve.y_name), 40);
  }

  [[nodiscard]] double x_of(const point& at) const { return x_at(share_across(at.x)); }
  [[nodiscard]] double y_of(const point& at) const { return y_at(up_.share(at.y)); }

  drawing chart;

 private:
  static double x_at(double share) { return left + (right - left) * share; }
  static double y_at(double share) { return bottom - (bottom - top) * share; }
  [[nodiscard]] double share_across(double x) const {
    return words_ > 0 ? (x + 0.5) / words_ : across_.share(x);
  }

  double words_;
  axis across_;
  axis up_;
};

struct arrow {
  std::size_t from = 0;
  std::size_t to = 0;
  std::string name;
  bool is_call = false;
};

/// Streams come first.
std::vector<arrow> arrows_of(const std::vector<jobs::planned_actor>& plan) {
  std::vector<arrow> arrows;
  for (std::size_t actor = 0; actor < plan.size(); ++actor)
    for (const auto& sources : plan[actor].inputs)
      for (const auto& [source, port] : sources)
        arrows.push_back({source, actor, plan[source].type->outputs[port].name});
  for (std::size_t actor = 0; actor < plan.size(); ++actor)
    for (std::size_t call = 0; call < plan[actor].uses.size(); ++call)
      if (const std::optional<std::size_t> server = plan[actor].uses[call])
        arrows.push_back({actor, *server, plan[actor].type->calls[call].name, true});
  return arrows;
}

/// Each actor stands to the right of those that point to it, except where calls form a cycle.
std::vector<std::size_t> columns_of(std::size_t actors, const std::vector<arrow>& arrows) {
  std::vector<std::size_t> columns(actors);
  std::vector<bool> placed(actors);
  std::vector<std::size_t> unplaced_sources(actors);
  for (const arrow& each : arrows)
    unplaced_sources[each.to] += each.is_call ? 1 : arrows.size();
  for (std::size_t round = 0; round < actors; ++round) {
    const auto next = static_cast<std::size_t>(std::ranges::min_element(unplaced_sources) -
                                               unplaced_sources.begin());
    placed[next] = true;
    unplaced_sources[next] = SIZE_MAX;
    for (const arrow& each : arrows) {
      if (each.from == next && !placed[each.to]) {
        columns[each.to] = std::max(columns[each.to], columns[next] + 1);
        unplaced_sources[each.to] -= each.is_call ? 1 : arrows.size();
      }
    }
  }
  return columns;
}

}  // namespace

std::string use_chart(const digest& ranks, double seconds) {
  constexpr double left = 72;
  constexpr double step = 8;
  constexpr double right = left + step * time_columns;
  constexpr double top = 8;
  constexpr double base = 68;
  constexpr double shades = 10;
  const double row = ranks.groups.size() > 8 ? 14 : 22;
  const double bottom = base + 10 + row * static_cast<double>(ranks.groups.size());
  drawing chart{right + 48, bottom + 20, "The use of each rank over time"};

  std::vector<double> used(time_columns);
  double threads = 0;
  double y = base + 10;
  for (const digest::group& group : ranks.groups) {
    const auto shade = [&](std::size_t column) {
      return std::round(group.used[column] / group.threads * shades) / shades;
    };
    for (std::size_t from = 0, to = 1; from < time_columns; ++to) {
      if (to < time_columns && shade(to) == shade(from))
        continue;
      chart.cell(left + step * static_cast<double>(from), y, step * static_cast<double>(to - from),
                 row - 2, shade(from));
      from = to;
    }
    const double mean = std::reduce(group.used.begin(), group.used.end()) / time_columns;
    chart.label(left - 8, y + row / 2 + 3, "end",
                ranks.ranks_per_group == 1 ? "rank " + group.name : group.name);
    chart.label(right + 44, y + row / 2 + 3, "end",
                fmt::format("{:.0f}%", 100 * mean / group.threads));
    std::ranges::transform(used, group.used, used.begin(), std::plus{});
    threads += group.threads;
    y += row;
  }

  for (const auto& [level, name] : {std::pair{top, "100%"}, {base, "0%"}}) {
    chart.rule(left, level, right, level);
    chart.label(left - 8, level + 4, "end", name);
  }
  chart.label(right + 44, base + 4, "end", "mean");
  std::string outline;
  for (const double each : used)
    outline += fmt::format("V{:.1f}h{}", base - (base - top) * each / threads, step);
  chart.add(R"(<path class="area" d="M{} {}{}V{}"/>)", left, base, outline, base);

  const double unit = seconds >= 4 * 3600 ? 3600 : seconds >= 600 ? 60 : 1;
  const double tick = round_step(seconds / unit, 10) * unit;
  for (int i = 0; i * tick < seconds; ++i) {
    const double x = left + (right - left) * i * tick / seconds;
    chart.rule(x, bottom, x, bottom + 4);
    chart.label(x, bottom + 16, "middle",
                unit == 1 ? time_text(i * tick)
                          : fmt::format("{:g} {}", i * tick / unit, unit == 60 ? "min" : "h"));
  }
  return chart.finish();
}

std::string curve_chart(const base::trace::curve& curve) {
  plane plot{curve, {}};
  const point& last = curve.points.back();
  plot.chart.label(plane::right, plane::top - 10, "end strong",
                   fmt::format("last: {:.6g}", last.y));
  std::string line;
  for (const point& each : curve.points)
    line += fmt::format("{:.1f},{:.1f} ", plot.x_of(each), plot.y_of(each));
  plot.chart.add(R"(<polyline class="line" points="{}"/>)", line);
  plot.chart.add(R"(<circle class="dot" cx="{:.1f}" cy="{:.1f}" r="3.5"/>)", plot.x_of(last),
                 plot.y_of(last));
  return plot.chart.finish();
}

std::string scatter_chart(const exhibit& shown) {
  plane plot{shown.dots, shown.words};
  std::string dots;
  for (const point& each : shown.dots.points)
    dots += fmt::format("M{:.1f} {:.1f}h0", plot.x_of(each), plot.y_of(each));
  plot.chart.add(R"(<path class="dots" d="{}"/>)", dots);
  return plot.chart.finish();
}

std::string pair_chart(const digest& ranks,
                       const std::function<double(std::size_t from, std::size_t to)>& amount,
                       const std::function<std::string(double)>& text) {
  constexpr double left = 84;
  constexpr double top = 20;
  const std::size_t count = ranks.groups.size();
  const bool few = count <= 6;
  const double width = std::min(416 / static_cast<double>(count), 120.);
  const double height = std::clamp(240 / static_cast<double>(count), 10., 30.);
  const double bottom = top + height * static_cast<double>(count);
  double most = 0;
  for (std::size_t pair = 0; pair < count * count; ++pair)
    most = std::max(most, amount(pair / count, pair % count));

  drawing chart{516, bottom + (few ? 2 : 22), "Amounts between ranks"};
  for (std::size_t from = 0; from < count; ++from) {
    const std::string& name = ranks.groups[from].name;
    const double y = top + height * static_cast<double>(from);
    if (from % (count > 16 ? 2 : 1) == 0)
      chart.label(left - 8, y + height / 2 + 3, "end", count <= 16 ? "from " + name : name);
    if (from % ((count + 7) / (ranks.ranks_per_group > 1 ? 5 : 8)) == 0)
      chart.label(left + width * (static_cast<double>(from) + 0.5), top - 7, "middle",
                  "to " + name);
    for (std::size_t to = 0; to < count; ++to) {
      const double x = left + width * static_cast<double>(to);
      const double here = amount(from, to);
      // The root keeps small amounts visible beside large ones.
      const double share = here > 0 ? 0.1 + 0.9 * std::sqrt(here / most) : 0;
      chart.cell(
          x, y, width - 1, height - 1, share,
          here > 0 ? fmt::format("{} to {}: {}", name, ranks.groups[to].name, text(here)) : "");
      if (few && here > 0)
        chart.label(x + width / 2, y + height / 2 + 4,
                    share > 0.6 ? "middle light" : "middle strong", text(here));
    }
  }
  if (!few)
    chart.label(left, bottom + 16, "", "The strongest shade is " + text(most));
  return chart.finish();
}

std::string actor_chart(const std::vector<jobs::planned_actor>& plan) {
  constexpr double width = 112;
  constexpr double height = 60;
  constexpr double gap = 72;
  constexpr double row = height + 32;
  constexpr double margin = 16;
  constexpr double lane_height = 16;
  const std::vector<arrow> arrows = arrows_of(plan);
  const std::vector<std::size_t> columns = columns_of(plan.size(), arrows);
  std::vector<double> rows(std::ranges::max(columns) + 1);
  std::vector<point> corners;
  corners.reserve(columns.size());
  for (const std::size_t column : columns)
    corners.push_back(
        {.x = margin + (width + gap) * static_cast<double>(column), .y = rows[column]++});
  const double most_rows = std::ranges::max(rows);
  for (std::size_t actor = 0; actor < plan.size(); ++actor)
    corners[actor].y = 4 + row * (corners[actor].y + (most_rows - rows[columns[actor]]) / 2);

  const auto detours = [&](const arrow& each) {
    return columns[each.to] != columns[each.from] + 1;
  };
  double lane = row * (most_rows - 1) + height + 20;
  drawing chart{(width + gap) * static_cast<double>(rows.size()) - gap + 2 * margin,
                lane + lane_height * static_cast<double>(std::ranges::count_if(arrows, detours)),
                "The actors and their wiring"};
  chart.add(R"(<marker id="tip" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="6" )"
            R"(markerHeight="6" orient="auto"><path d="M0 0L8 4L0 8z"/></marker>)");
  std::map<std::pair<std::size_t, std::size_t>, double> drawn;
  for (const arrow& each : arrows) {
    const point& from = corners[each.from];
    const point& to = corners[each.to];
    const double shift = 16 * drawn[{each.from, each.to}]++;
    const char* const style = each.is_call ? "arrow call" : "arrow";
    if (!detours(each)) {
      const double y1 = from.y + height / 2 + shift;
      const double y2 = to.y + height / 2 + shift;
      const double middle = to.x - gap / 2;
      chart.add(R"(<path class="{0}" d="M{1} {2}C{3} {2} {3} {4} {5} {4}"/>)", style,
                from.x + width, y1, middle, y2, to.x);
      chart.label(middle, (y1 + y2) / 2 - (y1 == y2 ? 6 : -4), "middle halo", each.name, 11);
    } else {
      // It goes down one gap, along a lane of its own beneath all boxes, and up another gap.
      const double down = from.x + width + 8;
      const double up = to.x - 14;
      chart.add(R"(<path class="{}" d="M{} {}H{}V{}H{}V{}H{}"/>)", style, from.x + width,
                from.y + height - 6, down, lane, up, to.y + height - 6, to.x);
      chart.label((down + up) / 2, lane + 4, "middle halo", each.name, 11);
      lane += lane_height;
    }
  }
  for (std::size_t actor = 0; actor < plan.size(); ++actor) {
    const jobs::planned_actor& each = plan[actor];
    const double middle = corners[actor].x + width / 2;
    const double y = corners[actor].y;
    chart.add(R"(<rect class="box" x="{}" y="{}" width="{}" height="{}" rx="6">)"
              "<title>{}</title></rect>",
              corners[actor].x, y, width, height, html_text(each.name + ": " + each.type->name));
    chart.label(middle, y + 19, "middle strong", each.name, 12);
    chart.label(middle, y + 35, "middle", each.type->name, 16);
    const std::size_t ranks = std::set<int>(each.ranks.begin(), each.ranks.end()).size();
    chart.label(
        middle, y + 50, "middle",
        ranks == 1 ? fmt::format("rank {}", each.ranks.front()) : count_text(ranks, "rank"));
  }
  return chart.finish();
}

}  // namespace troupe::report
