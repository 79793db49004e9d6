#include "cluster/launch/handshake.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <link.h>

#include "base/files/envelope.hpp"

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

  void serialize(auto& archive) {
    archive(version, build, message_types, complaint, mailbox_limit, stall_timeout, in_background,
            cores);
  }
};

template <class T>
std::vector<T> exchange(transport& network, const T& mine) {
  wire::writer out;
  wire::write(out, mine);
  std::vector<T> all;
  for (const buffer& bytes : network.exchange(out.take().body)) {
    wire::reader in{bytes};
    wire::read(in, all.emplace_back());
  }
  return all;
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

/// Collective, and with the same result on every rank.
std::string find_mismatch(transport& network, const std::vector<greeting>& all,
                          const std::vector<std::string>& message_types) {
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const greeting& other = all[rank];
    if (!other.complaint.empty())
      return fmt::format("the runtime options of rank {} are wrong: {}", rank, other.complaint);
    const std::string lead = fmt::format("ranks 0 and {} run different builds", rank);
    if (other.version != all[0].version)
      return fmt::format("{}: Troupe {} and {}", lead, all[0].version, other.version);
    if (other.message_types != all[0].message_types) {
      const auto lists = exchange(network, message_types);
      std::vector<std::string> odd;
      std::ranges::set_symmetric_difference(lists[0], lists[rank], std::back_inserter(odd));
      return fmt::format("{}: only one of them has the message type {}", lead, odd.front());
    }
    if (other.build != all[0].build)
      return lead + "; start the same program everywhere, or set runtime_options::mixed_programs";
  }
  return {};
}

}  // namespace

cluster_layout perform_handshake(transport& network, const runtime_options& options,
                                 const std::vector<std::string>& message_types) {
  const std::vector<greeting> all = exchange(
      network,
      greeting{.build = options.mixed_programs ? "" : std::to_string(digest(build_notes())),
               .message_types = digest(fmt::to_string(fmt::join(message_types, "\n"))),
               .complaint = check_options(options),
               .mailbox_limit = options.mailbox_limit,
               .stall_timeout = options.stall_timeout.count(),
               .in_background = options.progress == progress_mode::background,
               .cores = base::core_claim::of_this_process()});
  if (const std::string mismatch = find_mismatch(network, all, message_types); !mismatch.empty()) {
    network.close([] {});
    throw error{mismatch};
  }

  cluster_layout layout;
  std::vector<base::core_claim> claims;
  std::map<std::string, int> first_on_host;
  std::size_t limit = options.mailbox_limit;
  for (const greeting& rank : all) {
    const auto first = first_on_host.try_emplace(rank.cores.host, static_cast<int>(claims.size()));
    layout.node_of_rank.push_back(first.first->second);
    layout.host_of_rank.push_back(rank.cores.host);
    layout.in_background.push_back(rank.in_background);
    layout.stall_timeout =
        std::max(layout.stall_timeout, runtime_options::seconds{rank.stall_timeout});
    claims.push_back(rank.cores);
    limit = std::min(limit, rank.mailbox_limit);
  }
  layout.budget = base::share_cores(claims, network.rank());
  layout.window_size = std::max<std::size_t>(1, limit / std::max(1, network.size() - 1));
  layout.binding_warning = base::unused_cores_warning(claims);
  return layout;
}

}  // namespace troupe::cluster
