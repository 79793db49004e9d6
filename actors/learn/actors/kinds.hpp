#pragma once

#include <troupe/kind.hpp>
#include <troupe/task_kind.hpp>

namespace troupe::learn {

kind reader_kind();
kind broker_kind();
kind learner_kind();
task_kind holdout_task();

}  // namespace troupe::learn
