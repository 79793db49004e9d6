#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <sys/types.h>

namespace troupe::base {

/// Where Troupe's libraries are, and beside them its helper programs.
const std::filesystem::path& library_folder();

/// The one descriptor that a helper gets, besides three standard ones on /dev/null.
inline constexpr int passed_descriptor = 3;

/// Starts a program that must outlive a signal to this one. It has a session of its own, and all
/// signals blocked. This process is not forked, which some interconnects forbid once MPI runs.
/// Throws `std::system_error`.
pid_t start_helper(std::vector<std::string> words, std::vector<std::string> environment,
                   int passed);

}  // namespace troupe::base
