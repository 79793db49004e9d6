#include "actors/learn/actors/kinds.hpp"

#include <mutex>

#include <troupe/learning.hpp>

namespace troupe {

void register_learning_kinds() {
  static std::once_flag once;
  std::call_once(once, [] {
    register_kind(learn::reader_kind());
    register_kind(learn::broker_kind());
    register_kind(learn::learner_kind());
    register_task_kind(learn::holdout_task());
  });
}

job learning_job() {
  register_learning_kinds();
  job wired;
  wired.add("reader", "learn.reader");
  wired.add("broker", "learn.broker").in("examples", "reader.examples").uses("learner", "learner");
  wired.add("learner", "learn.learner");
  return wired;
}

}  // namespace troupe
