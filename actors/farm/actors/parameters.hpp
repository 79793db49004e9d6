#pragma once

#include <atomic>
#include <vector>

#include <troupe/kind.hpp>

#include "actors/farm/commands/command.hpp"

namespace troupe::farm {

/// The command with the `timeout`, `cores` and `gpus` that these settings give, if any.
command with_limits(command made, const settings& given);

std::vector<parameter> farm_parameters();

/// The files from which a template's parameters take their values.
std::vector<value> value_files(const settings& given);

/// Finds every mistake that shows without opening a file. Throws `input_error`.
void check_farm(const settings& given);

/// The most that any one command asks for.
double most_gpus(const settings& given);

/// The commands from whichever source the settings name. It may block on a pipe until `cancelled`.
command_list load_commands(const settings& given, const std::atomic<bool>& cancelled);

}  // namespace troupe::farm
