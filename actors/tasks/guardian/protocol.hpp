#pragma once

// What a rank and its guardian say to each other.

#include <array>
#include <climits>
#include <cstdint>

#include <sys/socket.h>

#include "actors/tasks/process/attempt.hpp"

namespace troupe::process {

inline constexpr const char* usual_shell = "/bin/sh";

/// What the guardian writes about a command: `started`, perhaps `refused`, and then `ended`.
struct notice {
  enum class type : std::int32_t {
    started,  ///< `number` is its process and process group.
    refused,  ///< `number` is the `errno` of a failed fork or exec.
    ended,    ///< `number` is a wait status.
  };

  type what;
  std::int32_t number;
};

/// A request is any number of variables and then an empty one, the shell or nothing for the usual
/// one, the command and then, if it is simple and no longer than this, its words. Each ends in NUL.
inline constexpr std::size_t longest_simple = longest_command / 4;
inline constexpr std::size_t longest_variables = 4096;
inline constexpr std::size_t longest_request = longest_variables + PATH_MAX + longest_command + 1;

/// Standard output, standard error, the notices and, if there is one, standard input.
using pipe_ends = std::array<int, 4>;

/// One request and its descriptors, as `sendmsg` and `recvmsg` take them.
struct envelope {
  envelope(char* text, std::size_t size) : bytes{text, size} {
    header.msg_iov = &bytes;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = control.size();
  }

  iovec bytes;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(pipe_ends))> control{};
  msghdr header{};
};

}  // namespace troupe::process
