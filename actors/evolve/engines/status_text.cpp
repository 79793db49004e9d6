#include "actors/evolve/engines/status_text.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace troupe::engines {

namespace {

std::string failed_text(const search_status& now) {
  return now.failed > 0 ? fmt::format(", {} failed", now.failed) : "";
}

}  // namespace

std::string failure_text(const search_space& space, std::uint64_t number,
                         std::span<const double> point, std::string_view reason) {
  constexpr std::size_t most = 8;
  std::string text;
  for (std::size_t at = 0; at < std::min(most, point.size()); ++at)
    text += fmt::format("{}{}={}", at > 0 ? ", " : "", space[at].name, space[at].format(point[at]));
  return fmt::format("evaluation {} at {}{}: {}", number, text, point.size() > most ? ", ..." : "",
                     reason);
}

std::string opening_line(const problem& spec, std::string_view algorithm, std::string_view where) {
  return fmt::format("{} over {} with {} {}: {}, seed {}\n",
                     spec.options.maximize ? "Maximizing" : "Minimizing",
                     base::counted(spec.space.size(), "parameter"), algorithm, where,
                     base::counted(spec.options.evaluations, "evaluation"), spec.options.seed);
}

std::string progress_line(const problem& spec, const search_status& now, double seconds) {
  std::string line =
      fmt::format("{}/{}{}", now.evaluations, base::counted(spec.options.evaluations, "evaluation"),
                  failed_text(now));
  if (now.best.violation > 0)
    line += fmt::format(", constraints missed by {:.6g}", now.best.violation);
  else if (!now.best.x.empty())
    line += fmt::format(", best {:.6g}", now.best.value);
  return line + fmt::format(", {:.0f} s", seconds);
}

std::string best_text(const problem& spec, const best_point& best) {
  std::string text =
      best.violation > 0
          ? fmt::format("no point met the constraints; the nearest misses them by {}\n",
                        best.violation)
          : fmt::format("{} {}\n", spec.options.maximize ? "maximum" : "minimum", best.value);
  for (std::size_t at = 0; at < best.x.size(); ++at)
    text += fmt::format("  {} = {}\n", spec.space[at].name, spec.space[at].format(best.x[at]));
  return text;
}

std::string closing_line(const problem& spec, const search_status& end, std::uint64_t pruned,
                         std::string_view stopped_by) {
  return fmt::format("{}{}{}{}, seed {}, stopped by {}\n",
                     base::counted(end.evaluations, "evaluation"),
                     spec.known.empty() ? "" : fmt::format(", {} known before", spec.known.size()),
                     failed_text(end), pruned > 0 ? fmt::format(", {} pruned", pruned) : "",
                     spec.options.seed, stopped_by);
}

}  // namespace troupe::engines
