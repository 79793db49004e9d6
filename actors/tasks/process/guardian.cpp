#include "actors/tasks/process/guardian.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "actors/tasks/process/shell_text.hpp"
#include "base/core/resources.hpp"
#include "base/system/helpers.hpp"

namespace troupe::process {

namespace {

/// With these, an MPI program that a command starts would try to join the farm's own job, or take
/// its placement.
constexpr std::array launcher_prefixes{
    // Open MPI
    "OMPI_APP_CTX_", "OMPI_ARGV", "OMPI_COMMAND", "OMPI_COMM_WORLD_", "OMPI_FILE_LOCATION",
    "OMPI_FIRST_RANKS", "OMPI_LIBDIR_LOC", "OMPI_NUM_APP_CTX", "OMPI_TOOL_NAME",
    "OMPI_UNIVERSE_SIZE", "OMPI_VERSION", "OMPI_WORLD_", "OPAL_USER_PARAMS_GIVEN", "ORTE_", "PRTE_",
    // The launcher's own among Open MPI's settings
    "OMPI_MCA_PREFIXES", "OMPI_MCA_cpu_type", "OMPI_MCA_ess", "OMPI_MCA_hwloc_base_",
    "OMPI_MCA_initial_wdir", "OMPI_MCA_mpi_ft_enable", "OMPI_MCA_mpi_oversubscribe",
    "OMPI_MCA_num_procs", "OMPI_MCA_orte_", "OMPI_MCA_plm", "OMPI_MCA_pmix",
    "OMPI_MCA_rmaps_base_mapping_policy", "OMPI_MCA_rmaps_ppr_", "OMPI_MCA_shmem_RUNTIME_",
    // The other launchers
    "HYDI_", "MPI_LOCAL", "MV2_COMM_", "PALS_", "PMI_", "PMIX_", "SLURM_STEP"};

/// These are a user's settings, though they begin like a launcher's.
constexpr std::array setting_prefixes{"PMIX_MCA_", "PRTE_MCA_"};

std::vector<std::string> environment_of_commands() {
  std::vector<std::string> kept;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const auto begins = [text = std::string_view{*entry}](const char* prefix) {
      return text.starts_with(prefix);
    };
    if (std::ranges::none_of(launcher_prefixes, begins) ||
        std::ranges::any_of(setting_prefixes, begins))
      kept.emplace_back(*entry);
  }
  return kept;
}

}  // namespace

guardian::guardian() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error{errno, std::generic_category()};
  socket_ = base::descriptor{ends[0]};
  const base::descriptor theirs{ends[1]};
  const auto program = base::library_folder() / "troupe/farm-guardian";
  if (access(program.c_str(), X_OK) != 0)
    throw base::machine_error{base::describe_errno(program.string(), "run Troupe's helper")};
  process_ = base::start_helper({program}, environment_of_commands(), theirs.get());
}

guardian::~guardian() {
  socket_ = base::descriptor{};
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void guardian::start(const process_order& order, int output, int errors, int notices,
                     int input) const {
  const std::string& shell = order.shell;
  const std::string& run = order.run;
  std::string request;
  for (const std::string& variable : order.variables)
    request.append(variable.c_str(), variable.size() + 1);
  if (run.size() > longest_command || shell.size() >= PATH_MAX ||
      request.size() >= longest_variables)
    throw std::system_error{E2BIG, std::generic_category()};
  request.append(1, '\0').append(shell).append(1, '\0').append(run).append(1, '\0');
  if (shell.empty() && run.size() <= longest_simple) {
    for (const std::string& word : simple_words(run))
      request.append(word.c_str(), word.size() + 1);
  }
  envelope out{request.data(), request.size()};
  const pipe_ends ends{output, errors, notices, input};
  const std::size_t size = sizeof ends - (input < 0 ? sizeof input : 0);
  out.header.msg_controllen = CMSG_SPACE(size);
  cmsghdr* passed = CMSG_FIRSTHDR(&out.header);
  passed->cmsg_level = SOL_SOCKET;
  passed->cmsg_type = SCM_RIGHTS;
  passed->cmsg_len = CMSG_LEN(size);
  std::memcpy(CMSG_DATA(passed), ends.data(), size);
  while (sendmsg(socket_.get(), &out.header, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR)
      throw std::system_error{errno, std::generic_category()};
  }
}

}  // namespace troupe::process
