#include "apps/troupe/doctor.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <troupe/sort.hpp>

#include "actors/job/plan/plan.hpp"
#include "apps/troupe/network_probe.hpp"
#include "base/system/core_budget.hpp"
#include "cluster/launch/launch_variables.hpp"
#include "cluster/launch/mpi_session.hpp"

namespace troupe::apps {

namespace {

struct findings {
  base::core_claim claim;
  unsigned threads = 0;
  std::string gpu;      // Empty without one.
  std::string verdict;  // Of the GPU's test, or why there is no GPU.
  folder_view folder;

  [[nodiscard]] bool failed() const { return !gpu.empty() && verdict != "passed"; }

  void serialize(auto& archive) { archive(claim, threads, gpu, verdict, folder); }
};

/// Gives each of the GPU's methods one request, and compares the order with the CPU's.
std::string test_gpu(pool& threads, const device_options& device) {
  constexpr std::size_t items = 1 << 15;
  std::minstd_rand random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  std::vector<float> keys(items);
  std::ranges::generate(keys, [&] { return static_cast<float>(random() % 5000) - 2500; });
  sorter on_gpu{threads, device};
  sorter on_cpu{threads, {.choice = device_choice::cpu}};
  using shape = std::pair<std::size_t, std::size_t>;
  for (const auto& [length, keep] : {shape{128, 128}, {items, 16}, {items, 1000}, {items, items}}) {
    const auto order = [&, length = length, keep = keep](sorter& engine) {
      std::vector<std::int64_t> indices(items / length * keep);
      engine.run({.rows = items / length,
                  .length = length,
                  .keep = keep,
                  .keys = keys.data(),
                  .indices = indices.data()});
      return indices;
    };
    if (order(on_gpu) != order(on_cpu))
      return fmt::format("wrong order for the first {} of {} items", keep, length);
  }
  return "passed";
}

findings examine_this_rank(const runtime& host) {
  findings found{base::core_claim::of_this_process(), host.workers().size()};
  const gpu_list& all = find_gpus();
  if (all.gpus.empty()) {
    found.verdict = all.why_none;
    return found;
  }
  std::vector<int> ranks(static_cast<std::size_t>(host.size()));
  std::iota(ranks.begin(), ranks.end(), 0);
  const device_options device = jobs::share_gpus(device_choice::cuda, ranks, host, host.rank());
  const std::size_t index = device.gpu % all.gpus.size();
  const gpu_description& gpu = all.gpus[index];
  found.gpu = fmt::format("GPU {} of {}, {}, sm_{}, {} MiB, {}", index, all.gpus.size(), gpu.name,
                          gpu.compute_capability, gpu.memory >> 20, gpu.uuid);
  try {
    found.verdict = test_gpu(host.workers(), device);
  } catch (const error& problem) {
    found.verdict = problem.what();
  }
  return found;
}

/// As in `0-3,8`.
std::string as_ranges(const std::vector<int>& cores) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < cores.size(); first = ++last) {
    while (last + 1 < cores.size() && cores[last + 1] == cores[last] + 1)
      ++last;
    ranges.push_back(first == last ? fmt::to_string(cores[first])
                                   : fmt::format("{}-{}", cores[first], cores[last]));
  }
  return fmt::to_string(fmt::join(ranges, ","));
}

bool is_bound(const base::core_claim& claim) {
  return claim.launcher_cores.size() > claim.cores.size();
}

std::string_view launcher_name() {
  const std::optional<cluster::launch_facts> launch = cluster::read_launch_variables();
  return launch ? launch->launcher : "none";
}

std::string as_text(const std::vector<findings>& ranks, const std::vector<link_speed>& links) {
  std::string text = fmt::format("MPI:      {}; thread level: {}\nlauncher: {}\n",
                                 cluster::mpi_name(), cluster::mpi_thread_level(), launcher_name());
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const auto& [claim, threads, gpu, verdict, folder] = ranks[rank];
    text += fmt::format("rank {} of {} on {}\n  threads: {}\n  cores:   {}", rank, ranks.size(),
                        claim.host, threads, as_ranges(claim.cores));
    if (is_bound(claim))
      text += fmt::format(", bound there by the launcher from {}", as_ranges(claim.launcher_cores));
    if (claim.quota > 0)
      text += fmt::format(", with a cgroup quota of {:g}", claim.quota);
    text += gpu.empty() ? fmt::format("\n  device:  cpu; no GPU: {}\n", verdict)
                        : fmt::format("\n  device:  {}; self-test: {}\n", gpu, verdict);
    text += fmt::format("  folder:  {}, on {}; shared with rank 0: {}\n", folder.path,
                        folder.file_system, folder.shared);
  }
  for (const link_speed& each : links) {
    text += fmt::format(
        "from rank 0 to rank {} on {}: a round trip takes {:.1f} us, and bulk data {:.0f} MB/s\n",
        each.rank, ranks[each.rank].claim.host, each.round_trip * 1e6, each.bytes_per_second / 1e6);
  }
  return text;
}

std::string as_object(const std::vector<findings>& ranks, const std::vector<link_speed>& links) {
  nlohmann::ordered_json all{{"ranks", ranks.size()},
                             {"mpi", cluster::mpi_name()},
                             {"thread_level", cluster::mpi_thread_level()},
                             {"launcher", launcher_name()},
                             {"links", nlohmann::ordered_json::array()}};
  for (const link_speed& each : links) {
    all["links"].push_back({{"rank", each.rank},
                            {"round_trip_seconds", each.round_trip},
                            {"bytes_per_second", each.bytes_per_second}});
  }
  for (const findings& each : ranks) {
    nlohmann::ordered_json rank{{"host", each.claim.host},
                                {"threads", each.threads},
                                {"cores", each.claim.cores},
                                {"bound", is_bound(each.claim)},
                                {"folder", each.folder.path},
                                {"file_system", each.folder.file_system},
                                {"folder_is_shared", each.folder.shared},
                                {"device", each.gpu.empty() ? "cpu" : "cuda"}};
    if (!each.gpu.empty())
      rank["gpu"] = each.gpu;
    rank[each.gpu.empty() ? "why_no_gpu" : "self_test"] = each.verdict;
    all["by_rank"].push_back(rank);
  }
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace

std::pair<std::string, std::optional<failure>> examine_ranks(runtime& host, bool as_json) {
  findings mine;
  host.agree([&] { mine = examine_this_rank(host); });
  mine.folder = view_working_folder(host);
  const std::vector<link_speed> links = measure_links(host);
  const std::vector<findings> ranks = host.all_gather(mine);
  std::optional<failure> fault;
  if (const auto bad = std::ranges::find_if(ranks, &findings::failed); bad != ranks.end()) {
    fault = {exit_status::failed, fmt::format("the GPU of rank {} failed its self-test: {}",
                                              bad - ranks.begin(), bad->verdict)};
  }
  return {as_json ? as_object(ranks, links) : as_text(ranks, links), fault};
}

}  // namespace troupe::apps
