#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::stealing {

/// `CUDA_VISIBLE_DEVICES=...` if the task on this thread holds GPUs.
std::vector<std::string> gpu_variables();

/// What the environment tells a command that the task on this thread starts. The command's slot is
/// its own until this is destroyed.
class command_variables {
 public:
  /// `earlier` counts the attempts before this task.
  command_variables(std::uint64_t number, unsigned earlier);
  command_variables(const command_variables&) = delete;
  command_variables& operator=(const command_variables&) = delete;
  ~command_variables();

  [[nodiscard]] const std::vector<std::string>& all() const { return all_; }

 private:
  std::size_t slot_;
  std::vector<std::string> all_;
};

}  // namespace troupe::stealing
