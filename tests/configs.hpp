#pragma once

// Runs the jobs of configs/ in the current folder, on a small data set.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <ranges>
#include <set>
#include <sstream>

#include <troupe/evolve.hpp>
#include <troupe/farm.hpp>
#include <troupe/job.hpp>
#include <troupe/learning.hpp>
#include <troupe/sorting.hpp>

namespace troupe::test {

namespace fs = std::filesystem;

inline void register_all_kinds() {
  register_learning_kinds();
  register_sorting_kinds();
  register_farm_kinds();
  register_evolution_kinds();
}

inline std::vector<std::string> config_names() {
  std::vector<std::string> names;
  for (const fs::directory_entry& each : fs::directory_iterator{CONFIGS})
    names.push_back(each.path().filename());
  std::ranges::sort(names);
  return names;
}

/// Enough for several blocks.
inline void write_examples(const fs::path& path) {
  std::mt19937 random{1};
  std::ofstream file{path};
  for (int line = 0; line < 6000; ++line) {
    const auto signal = random() % 50;
    file << (signal % 2 == 0 || random() % 8 == 0 ? 1 : -1) << " 'n" << line << "|w s" << signal
         << " n" << random() % 900 << ' ' << std::string(250, 'x') << '\n';
  }
}

using named_bytes = std::map<std::string, std::string>;

inline std::set<std::string> differences(const named_bytes& one, const named_bytes& other) {
  named_bytes unequal;
  std::ranges::set_symmetric_difference(one, other, std::inserter(unequal, unequal.end()));
  const auto names = std::views::keys(unequal);
  return {names.begin(), names.end()};
}

inline void set_up_configs() {
  fs::copy(CONFIGS, "configs");
  fs::create_directories("build/data");
  write_examples("build/data/glosses.vw");
}

inline job read_config(const std::string& name) {
  job work = job::read("configs/" + name);
  work.options.quiet = true;
  if (name == "tune.toml")
    work["search"].set("evaluations", 16);
  return work;
}

/// A job's figures, and the files under build/ but for its inputs.
inline named_bytes figures_and_files(const job_result& result, const std::set<fs::path>& inputs) {
  named_bytes found;
  for (const auto& [actor, reports] : result.actors) {
    for (const char* field :
         {"average_loss", "examples", "auc", "items", "succeeded", "failed", "best_value"}) {
      if (reports.contains(field))
        found[actor + '.' + field] =
            (std::ostringstream{} << std::hexfloat << reports.at(field).as<double>()).str();
    }
  }
  for (const fs::directory_entry& each : fs::recursive_directory_iterator{"build"}) {
    if (each.is_regular_file() && !inputs.contains(each.path()))
      found[each.path()] = (std::ostringstream{} << std::ifstream{each.path()}.rdbuf()).str();
  }
  return found;
}

}  // namespace troupe::test
