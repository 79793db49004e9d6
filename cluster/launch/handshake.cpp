#include "cluster/launch/handshake.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include "base/files/envelope.hpp"
#include "base/system/visible_gpus.hpp"

namespace troupe::cluster {

namespace {

struct greeting {
  std::string version = TROUPE_VERSION;
  std::string build;  ///< Empty if any program will do.
  std::uint64_t message_types = 0;
  std::string complaint;
  std::size_t mailbox_limit = 0;
  double stall_timeout = 0;
  bool in_background = false;
  base::core_claim cores;
  unsigned survive = 0;
  gpu_view gpus;

  void serialize(auto& archive) {
    archive(version, build, message_types, complaint, mailbox_limit, stall_timeout, in_background,
            cores, survive, gpus);
  }
};

template <class T>
void send_value(transport& network, int to, const T& value) {
  wire::writer out;
  wire::write(out, value);
  network.send_greeting(to, out.take().body);
}

template <class T>
T receive_value(transport& network, int from) {
  const buffer bytes = network.receive_greeting(from);
  wire::reader in{bytes};
  T value{};
  wire::read(in, value);
  return value;
}

/// Collective. Sends the values up the tree, lets rank 0 decide on all of them, in rank order, and
/// sends its decision back down.
template <class T, class Decide>
auto decide_on_all(transport& network, const T& mine, Decide decide) {
  const rank_tree tree{network.rank(), network.size()};
  std::map<int, T> by_rank{{network.rank(), mine}};
  for (const int child : tree.children)
    by_rank.merge(receive_value<std::map<int, T>>(network, child));
  std::invoke_result_t<Decide, std::vector<T>> decision;
  if (tree.is_root) {
    const auto values = std::views::values(by_rank);
    decision = decide(std::vector<T>(values.begin(), values.end()));
  } else {
    send_value(network, tree.parent, by_rank);
    decision = receive_value<decltype(decision)>(network, tree.parent);
  }
  for (const int child : tree.children)
    send_value(network, child, decision);
  return decision;
}

/// The ELF notes of the program and of Troupe's libraries. They hold the linker's build ids.
std::string build_notes() {
  std::string notes;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* into) {
        const std::string_view name = object->dlpi_name;
        if (!name.empty() && name.find("libtroupe_") == std::string_view::npos)
          return 0;
        for (const auto& segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
          // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
          const auto* start = reinterpret_cast<const char*>(object->dlpi_addr + segment.p_vaddr);
          if (segment.p_type == PT_NOTE)
            static_cast<std::string*>(into)->append(start, segment.p_memsz);
        }
        return 0;
      },
      &notes);
  return notes;
}

std::uint64_t digest(const std::string& bytes) {
  return base::checksum(std::as_bytes(std::span{bytes}));
}

gpu_view own_gpus() {
  gpu_view view;
  for (const base::visible_gpu& each : base::visible_gpus())
    view.push_back(each.identity);
  return view;
}

std::string check_options(const runtime_options& options) {
  if (options.threads > 4096)
    return "threads must be at most 4096";
  if (options.mailbox_limit == 0 || options.max_throughput == 0)
    return "mailbox_limit and max_throughput must be above 0";
  if (!(options.slow_handler.count() > 0 && options.drain_timeout.count() > 0))
    return "slow_handler and drain_timeout must be above 0";
  if (!(options.stall_timeout.count() >= 0.1))
    return "stall_timeout must be at least 0.1 s";
  return {};
}

/// Why the ranks cannot work together.
struct mismatch {
  std::string text;
  std::optional<int> other_types{};  ///< The rank whose message types are not those of rank 0.

  void serialize(auto& archive) { archive(text, other_types); }
};

std::optional<mismatch> find_mismatch(const std::vector<greeting>& all) {
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const greeting& other = all[rank];
    if (!other.complaint.empty())
      return {{fmt::format("the runtime options of rank {} are wrong: {}", rank, other.complaint)}};
    const std::string lead = fmt::format("ranks 0 and {} run different builds", rank);
    if (other.version != all[0].version)
      return {{fmt::format("{}: Troupe {} and {}", lead, all[0].version, other.version)}};
    if (other.message_types != all[0].message_types)
      return {{lead + ": only one of them has the message type ", static_cast<int>(rank)}};
    if (other.build != all[0].build)
      return {
          {lead + "; start the same program everywhere, or set runtime_options::mixed_programs"}};
  }
  return std::nullopt;
}

/// Collective. A type that only one of rank 0 and `other` has.
std::string find_odd_type(transport& network, int other, const std::vector<std::string>& own) {
  using names = std::vector<std::string>;
  return decide_on_all(
      network, network.rank() == other ? own : names{}, [&](const std::vector<names>& lists) {
        names odd;
        std::ranges::set_symmetric_difference(own, lists[other], std::back_inserter(odd));
        return odd.front();
      });
}

cluster_layout lay_out(const std::vector<greeting>& all) {
  std::random_device entropy;
  cluster_layout layout{.mailbox_limit = all.front().mailbox_limit,
                        .survive = std::ranges::min(all, {}, &greeting::survive).survive,
                        .identity = std::uniform_int_distribution<std::uint64_t>{}(entropy)};
  std::vector<base::core_claim> claims;
  std::map<std::string, int> first_on_host;
  for (const greeting& rank : all) {
    const int node =
        first_on_host.try_emplace(rank.cores.host, static_cast<int>(claims.size())).first->second;
    layout.node_of_rank.push_back(node);
    layout.host_of_node[node] = rank.cores.host;
    layout.in_background.push_back(rank.in_background);
    layout.stall_timeout =
        std::max(layout.stall_timeout, runtime_options::seconds{rank.stall_timeout});
    layout.mailbox_limit = std::min(layout.mailbox_limit, rank.mailbox_limit);
    claims.push_back(rank.cores);
    layout.gpus.push_back(rank.gpus);
  }
  if (std::ranges::all_of(layout.gpus, &gpu_view::empty))
    layout.gpus = {};
  layout.budgets = base::share_cores(claims);
  layout.binding_warning = base::unused_cores_warning(claims);
  return layout;
}

}  // namespace

cluster_layout perform_handshake(transport& network, const runtime_options& options,
                                 const std::vector<std::string>& message_types) {
  const greeting mine{.build = options.mixed_programs ? "" : std::to_string(digest(build_notes())),
                      .message_types = digest(fmt::to_string(fmt::join(message_types, "\n"))),
                      .complaint = check_options(options),
                      .mailbox_limit = options.mailbox_limit,
                      .stall_timeout = options.stall_timeout.count(),
                      .in_background = options.progress == progress_mode::background,
                      .cores = base::core_claim::of_this_process(),
                      .survive = options.survive,
                      .gpus = own_gpus()};
  auto [problem, layout] = decide_on_all(network, mine, [](const std::vector<greeting>& all) {
    return std::pair{find_mismatch(all), lay_out(all)};
  });
  if (!problem)
    return std::move(layout);
  if (problem->other_types)
    problem->text += find_odd_type(network, *problem->other_types, message_types);
  network.close([] {});
  throw error{problem->text};
}

}  // namespace troupe::cluster
