// Preloaded, this ends `troupe` if it forks.

#include <cerrno>
#include <cstdlib>
#include <string_view>

#include <pthread.h>

namespace {

[[gnu::constructor]] void forbid_forks() {
  if (std::string_view{program_invocation_short_name} == "troupe")
    pthread_atfork(std::abort, nullptr, nullptr);
}

}  // namespace
