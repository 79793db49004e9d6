#pragma once

#include <vector>

#include "actors/job/plan/plan.hpp"

namespace troupe::jobs {

struct file_use {
  std::string path;
  std::string role;  ///< For messages, such as "'reader.data'".
  place where{};
  const planned_actor* actor = nullptr;
  std::string key{};  ///< Dotted, from the actor's name on.
  bool free_on_resume = false;
};

/// The job's inputs or its outputs.
std::vector<file_use> uses_of(const std::vector<planned_actor>& plan, parameter::type direction);

/// Throws `input_error` if a run would lose data: two outputs are one file, two inputs share
/// standard input, or an output is a plug-in, the job file, or the input of another actor that does
/// not wait for it.
void refuse_file_clashes(const job& wanted, const std::vector<planned_actor>& plan);

}  // namespace troupe::jobs
