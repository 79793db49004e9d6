#pragma once

#include <optional>
#include <string>

#include <troupe/tasks.hpp>

#include "actors/farm/actors/protocol.hpp"
#include "actors/farm/journal/job_log.hpp"
#include "actors/tasks/process/process.hpp"

namespace troupe::farm {

/// One attempt at one command.
struct attempt {
  farm_handle farm;
  std::uint32_t position = 0;
  std::uint32_t earlier = 0;  ///< The attempts before it.
  std::string run;
  std::string shell;
  double timeout = 0;
  bool asks_first = false;

  void serialize(auto& archive) {
    archive(farm, position, earlier, run, shell, timeout, asks_first);
  }
};

struct attempt_result {
  attempt_facts facts;
  std::optional<process::process_result> ran;  ///< Empty if the farm did not let it start.

  void serialize(auto& archive) { archive(facts, ran); }
};

/// The task that runs it on any rank. The first call registers it.
const task_type<attempt_result(attempt)>& attempt_task();

}  // namespace troupe::farm
