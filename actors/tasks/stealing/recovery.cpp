// The engine's part in surviving the death of a rank. loans.hpp has the idea.

#include "actors/tasks/process/attempt.hpp"
#include "actors/tasks/stealing/engine.hpp"

namespace troupe::stealing {

bool engine::grant(const claim& wanted) {
  const lock held{mutex_};
  return loans_.grant(wanted);
}

bool engine::may_start(const record& task) {
  const claim wanted{task.ticket, task.issue, self_};
  if (task.origin == self_)
    return grant(wanted);
  const auto way = actors();
  return way && way->ask_origin(task.origin, wanted);
}

std::vector<std::pair<int, record>> engine::recover(int dead) {
  const lock held{mutex_};
  gpus_.lose(dead);
  require_living_gpus();
  std::vector<record> again;
  std::vector<std::pair<int, record>> suspects;
  for (record& task : loans_.reissue(dead)) {
    if (task.losses >= process::most_lost_attempts)
      task.needs = {.cores = 1};  // It only reports that it is given up.
    if (task.losses == 0 || task.losses >= process::most_lost_attempts)
      again.push_back(std::move(task));
    else
      suspects.emplace_back(choose_runner(task), task);
  }
  queue_.merge(std::move(again));
  changed();
  return suspects;
}

/// The task may be what killed its rank, so scheduler 0 gets it only if no other can.
int engine::choose_runner(const record& suspect) {
  const auto size = static_cast<int>(ranks_.size());
  for (int tries = 0; tries < size; ++tries) {
    last_runner_ = (last_runner_ + 1) % size;
    if (last_runner_ != 0 && !loans_.is_dead(last_runner_) &&
        gpus_.seen_by(last_runner_) >= suspect.needs.gpu)
      return last_runner_;
  }
  return 0;
}

void engine::require_living_gpus() {
  if (largest_gpu_need_ > gpus_.most_seen())
    host_.fail({exit_status::failed, "no living rank has the GPUs that the tasks need"});
}

}  // namespace troupe::stealing
