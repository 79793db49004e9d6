#pragma once

#include <string_view>

#include <troupe/error.hpp>

namespace troupe::base {

/// The machine could not do the work, so this says nothing about what the work would have given.
class machine_error : public error {
 public:
  using error::error;
};

/// Whether an `errno` means that memory, processes or file descriptors have run out.
bool is_shortage(int code);

/// Whether the exception being handled is a `machine_error` or such a shortage.
bool machine_is_at_fault();

inline constexpr std::string_view no_thread =
    "cannot start a thread; see the limits on memory and processes (ulimit -a), or lower --threads";

}  // namespace troupe::base
