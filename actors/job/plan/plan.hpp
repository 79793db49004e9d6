#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <troupe/device.hpp>
#include <troupe/job.hpp>

namespace troupe::jobs {

/// An output port, by its positions in the plan and in the kind.
struct port_address {
  std::size_t actor = 0;
  std::size_t port = 0;
};

/// An actor whose names are resolved and whose parameters are valid.
struct planned_actor {
  std::string name;
  const kind* type = nullptr;
  settings parameters;
  std::vector<int> ranks;                         ///< One for each instance.
  std::vector<std::vector<port_address>> inputs;  ///< The sources of each of the kind's inputs.
  std::vector<std::optional<std::size_t>> uses;   ///< The actor behind each of the kind's calls.
  device_choice device = device_choice::automatic;
  std::vector<std::size_t> after{};  ///< The actors that must be done before it starts.
  std::size_t instances_before = 0;  ///< Those of the earlier actors.
};

/// Loads the job's plug-ins and checks everything, in the order of `job::actors`. `node_of_rank`
/// numbers each rank's node; if it is empty, the ranks are unknown and are not checked.
/// `survives` says that ranks may die. Throws `input_error`.
std::vector<planned_actor> make_plan(const job& wanted, std::span<const int> node_of_rank,
                                     bool survives = false);

/// An actor that cannot go on without this rank, or null. Only schedulers can, but for the first.
const planned_actor* find_dependent(const std::vector<planned_actor>& plan, int rank);

/// The part of its node's GPUs that falls to an instance, when those on all of `ranks` use GPUs.
device_options share_gpus(device_choice choice, std::span<const int> ranks, const runtime& host,
                          std::size_t instance);

/// `seen` has the identities of each rank's GPUs, or is empty if they are unknown.
device_options share_gpus(device_choice choice, std::span<const int> ranks,
                          std::span<const int> node_of_rank,
                          std::span<const std::vector<std::uint64_t>> seen, std::size_t instance);

}  // namespace troupe::jobs
