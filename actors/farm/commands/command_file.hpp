#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <string_view>

#include "actors/farm/commands/command.hpp"

namespace troupe::farm {

using line_handler = std::function<void(std::string_view, const place&)>;

struct text_reading {
  std::string encoding;  ///< Empty unless the user named one.
  const std::atomic<bool>& cancelled;
};

/// Calls `each` for every line of a file, or of standard input for `-`, without its ending and
/// byte-order mark. Throws `input_error`, or `error` once `cancelled` is set.
void read_lines(const std::string& path, const text_reading& how, const line_handler& each);

/// One copy of `defaults` for each line that is neither blank nor a comment.
command_list read_commands(const std::string& path, const command& defaults,
                           const text_reading& how);

}  // namespace troupe::farm
