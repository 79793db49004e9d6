// Runs a job file on many ranks of this process, and prints their traffic as JSON.
#include <algorithm>
#include <string>

#include <fmt/core.h>

#include <troupe/evolve.hpp>
#include <troupe/farm.hpp>
#include <troupe/job.hpp>
#include <troupe/learning.hpp>
#include <troupe/sorting.hpp>

#include "base/files/file.hpp"
#include "cluster/runtime/simulation.hpp"

int main(int count, char** arguments) {
  using namespace troupe;
  if (count != 3) {
    fmt::print(stderr, "usage: bench_scale RANKS JOB_FILE\n");
    return 2;
  }
  register_learning_kinds();
  register_sorting_kinds();
  register_farm_kinds();
  register_evolution_kinds();
  job work = job::read(arguments[2]);
  work.options.quiet = true;
  const runtime_options crowded{.threads = 1, .slow_handler = std::chrono::minutes{10}};
  cluster::rank_traffic all;
  cluster::rank_traffic busiest;
  std::int64_t largest_share = 0;  // Of a sort.
  const auto run = [&](runtime& host) {
    for (const auto& [actor, fields] : host.run(work).actors) {
      if (host.rank() == 0 && fields.contains("largest_share"))
        largest_share = fields.at("largest_share").as<std::int64_t>();
    }
  };
  for (const cluster::rank_traffic& rank :
       cluster::run_in_process({.ranks = std::stoi(arguments[1])}, crowded, run)) {
    all.messages_sent += rank.messages_sent;
    all.bytes_sent += rank.bytes_sent;
    busiest.messages_sent = std::max(busiest.messages_sent, rank.messages_sent);
    busiest.bytes_sent = std::max(busiest.bytes_sent, rank.bytes_sent);
  }
  // Unlike getrusage's, this peak does not start from that of the parent process.
  const std::string status = base::try_read_text("/proc/self/status").value();
  const std::string_view peak = "VmHWM:";
  fmt::print(R"({{"messages": {}, "bytes": {}, "most_messages": {}, "most_bytes": {}, )"
             R"("largest_share": {}, "kib": {}}})"
             "\n",
             all.messages_sent, all.bytes_sent, busiest.messages_sent, busiest.bytes_sent,
             largest_share, std::stoul(status.substr(status.find(peak) + peak.size())));
}
