#include <troupe/future.hpp>

#include "base/pool/scheduler.hpp"

namespace troupe::detail {

/// A future's place in a queue. It does nothing if a waiter has run the task in the meantime.
struct future_core::queued : task {
  std::shared_ptr<future_core> core;

  static void invoke(task* item, worker& self) noexcept {
    auto* mine = static_cast<queued*>(item);
    mine->core->try_run(self);
    free_task(self, mine);
  }
};

void future_core::check_same_pool(const future_core& other) const {
  if (&other.threads_ != &threads_)
    throw input_error{"a future can depend only on futures of the same pool"};
}

void future_core::start(const list& inputs) {
  for (const auto& input : inputs)
    check_same_pool(*input);
  link(inputs, false);
}

void future_core::link(const list& inputs, bool again) {
  {
    const std::lock_guard lock{mutex_};
    missing_ = inputs.size() + 1;
    inputs_ = inputs;
    claimed_ = false;
    runner_ = nullptr;
  }
  for (const auto& input : inputs) {
    std::unique_lock lock{input->mutex_};
    if (input->ready_) {
      lock.unlock();
      input_ready(again);
    } else {
      input->followers_.push_back(shared_from_this());
    }
  }
  input_ready(again);
  if (again)
    changed();  // A waiter may be the only worker that is free to run the new inputs.
}

void future_core::input_ready(bool again) {
  std::unique_lock lock{mutex_};
  if (--missing_ != 0 || claimed_)
    return;
  const priority level = level_;
  lock.unlock();
  scheduler& tasks = scheduler_of(threads_);
  worker* self = worker_of(tasks);
  task* item = make_task<queued>(self, task{&queued::invoke}, shared_from_this());
  changed();
  // In the worker's own queue, a task that respawns would come straight back and starve the rest.
  if (self != nullptr && !again)
    self->push(item, loose, level);
  else
    tasks.push_shared(item, loose, level);
}

void future_core::changed() {
  ++changes_;
  scheduler_of(threads_).wake(this);
}

bool future_core::try_run(worker& self) {
  {
    const std::lock_guard lock{mutex_};
    if (claimed_ || missing_ != 0)
      return false;
    claimed_ = true;
    runner_ = &self;
  }
  running_task context{*this};
  try {
    compute(context);
  } catch (...) {
    exception_ = std::current_exception();
  }
  if (exception_ || !context.again_) {
    finish();
    return true;
  }
  {
    const std::lock_guard lock{mutex_};
    level_ = *context.again_;
  }
  link(context.inputs_, true);
  return true;
}

void future_core::finish() {
  drop_body();
  list inputs;
  list followers;
  {
    const std::lock_guard lock{mutex_};
    inputs.swap(inputs_);
    followers.swap(followers_);
    runner_ = nullptr;
    ready_ = true;
  }
  changed();
  for (const auto& follower : followers)
    follower->input_ready(false);
}

bool future_core::cancel() {
  {
    const std::lock_guard lock{mutex_};
    if (std::exchange(claimed_, true))
      return false;
  }
  exception_ = std::make_exception_ptr(cancelled_error{});
  finish();
  return true;
}

void future_core::wait() {
  if (ready_)
    return;
  scheduler& tasks = scheduler_of(threads_);
  if (worker* self = worker_of(tasks))
    help(*self);
  else
    tasks.wait(this, helps::never, [this] { return ready(); });
}

void future_core::wait_and_rethrow() {
  wait();
  if (exception_)
    std::rethrow_exception(exception_);
}

// A waiter starts no future but those it needs. Any other might wait for the waiter's own result,
// and would do so on top of it on the same stack.
void future_core::help(worker& self) {
  list needed{shared_from_this()};
  while (!needed.empty()) {
    const std::shared_ptr<future_core> next = needed.back();
    const unsigned seen = next->changes_;
    if (next->ready_) {
      needed.pop_back();
      continue;
    }
    std::unique_lock lock{next->mutex_};
    if (next->runner_ == &self)
      throw error{"a task waits for a future whose own task is suspended beneath it"};
    const priority level = next->level_;
    const list inputs = next->inputs_;
    lock.unlock();
    if (next->try_run(self)) {
      drop_stale_tasks(self, level);
      continue;
    }
    for (const auto& input : inputs)
      if (!input->ready_ && (!input->try_run(self) || !input->ready_))
        needed.push_back(input);
    if (needed.back() != next)
      continue;
    // Helping at every depth would let many tasks that wait for one future overflow the stack.
    const bool nested = std::exchange(self.awaits_future, true);
    self.owner->wait(next.get(), nested ? helps::teams : helps::groups,
                     [&] { return next->changes_ != seen; });
    self.awaits_future = nested;
  }
}

// Without this, a recursion through futures would keep every one of them until it ended.
void future_core::drop_stale_tasks(worker& self, priority level) {
  while (task* item = self.queue(loose, level).pop()) {
    if (item->run != &queued::invoke || !static_cast<queued*>(item)->core->ready_) {
      self.put_back(item, loose, level);
      return;
    }
    self.execute(item);
  }
}

}  // namespace troupe::detail
