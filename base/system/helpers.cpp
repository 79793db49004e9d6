#include "base/system/helpers.hpp"

#include <csignal>
#include <memory>
#include <system_error>

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>

namespace troupe::base {

namespace {

// The loader may have a relative path, which holds only until the program changes its folder.
const std::filesystem::path folder_at_load = [] {
  Dl_info own{};
  dladdr(&folder_at_load, &own);
  std::error_code ignored;
  return std::filesystem::absolute(own.dli_fname, ignored).parent_path();
}();

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (std::size_t each = 0; each < texts.size(); ++each)
    pointers[each] = texts[each].data();
  return pointers;
}

/// MPI leaves some of its descriptors open across an exec, and its launcher waits for those.
void close_the_rest(posix_spawn_file_actions_t& actions) {
  // RHEL 8 has no posix_spawn_file_actions_addclosefrom_np.
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    if (const int number = std::stoi(entry.path().filename()); number > passed_descriptor)
      posix_spawn_file_actions_addclose(&actions, number);
  }
}

}  // namespace

const std::filesystem::path& library_folder() {
  return folder_at_load;
}

pid_t start_helper(std::vector<std::string> words, std::vector<std::string> environment,
                   int passed) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owned{
      &actions, posix_spawn_file_actions_destroy};
  posix_spawn_file_actions_adddup2(&actions, passed, passed_descriptor);
  close_the_rest(actions);
  for (int standard = 0; standard < passed_descriptor; ++standard)
    posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);

  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t process = 0;
  const int problem =
      posix_spawn(&process, words.front().c_str(), &actions, &attributes,
                  null_terminated(words).data(), null_terminated(environment).data());
  posix_spawnattr_destroy(&attributes);
  if (problem != 0)
    throw std::system_error{problem, std::generic_category(), words.front()};
  return process;
}

}  // namespace troupe::base
