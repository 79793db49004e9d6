#include "base/pool/scheduler.hpp"

#include <pthread.h>

#include "base/trace/trace.hpp"

namespace troupe::detail {
namespace {

struct posted_task : task {
  std::function<void()> body;

  static void invoke(task* item, worker& self) noexcept {
    auto* mine = static_cast<posted_task*>(item);
    mine->body();
    free_task(self, mine);
  }
};

}  // namespace

[[gnu::tls_model("initial-exec")]] constinit thread_local worker* this_worker = nullptr;

void worker::wake_one(task_type type) const {
  owner->wake_one(type);
}

void push_from_outside(scheduler& tasks, task* item, task_type type, priority level) noexcept {
  tasks.push_shared(item, type, level);
}

scheduler::scheduler(unsigned threads) : parking_{threads}, workers_(threads) {
  try {
    for (worker& one : workers_) {
      one.owner = this;
      one.sleepers = parking_.sleepers();
      one.random = static_cast<std::uint32_t>(threads_.size());
      threads_.emplace_back([this, &one] { work(one); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

void scheduler::stop() {
  stopping_ = true;
  parking_.wake_workers();
  for (std::thread& thread : threads_)
    thread.join();
}

void scheduler::wait_idle() {
  wait(parking_.all_asleep(), helps::never, [this] {
    const std::uint64_t before = finished();
    return before == posted();
  });
}

std::uint64_t scheduler::finished() const {
  std::uint64_t total = 0;
  for (const worker& one : workers_)
    total += one.finished;
  return total;
}

std::uint64_t scheduler::posted() const {
  std::uint64_t total = posted_shared_;
  for (const worker& one : workers_)
    total += one.posted;
  return total;
}

void scheduler::post(std::function<void()> body, priority level) {
  worker* self = worker_of(*this);
  task* item = make_task<posted_task>(self, task{&posted_task::invoke}, std::move(body));
  if (self != nullptr)
    self->push(item, loose, level);
  else
    push_shared(item, loose, level);
}

void scheduler::push_shared(task* item, task_type type, priority level) {
  shared_queue& queue = shared_[type][static_cast<std::size_t>(level)];
  {
    const std::lock_guard lock{shared_mutex_};
    queue.tasks.push_back(item);
    ++posted_shared_;
    ++queue.size;
  }
  wake_one(type);
}

void scheduler::add_team(team& waiting, unsigned members, priority level) {
  posted_shared_ += members;
  teams_.add(waiting, level);
  parking_.wake_workers();
}

void scheduler::work(worker& self) noexcept {
  pthread_setname_np(pthread_self(), "troupe.pool");
  this_worker = &self;
  wait(nullptr, helps::always, [this] { return stopping_.load(); });
  this_worker = nullptr;
}

scheduler::found scheduler::search(worker& self, helps help) {
  if (help == helps::never)
    return {};
  for (const priority level : {priority::high, priority::normal, priority::low}) {
    if (teams_.has(level))
      return {.team = true};
    for (const task_type type : {grouped, loose})
      if (task* item = takes(help, type) ? take(self, type, level) : nullptr)
        return {item, type};
  }
  return {};
}

task* scheduler::take(worker& self, task_type type, priority level) {
  if (task* item = self.queue(type, level).pop())
    return item;
  shared_queue& shared = shared_[type][static_cast<std::size_t>(level)];
  if (shared.size != 0) {
    const std::lock_guard lock{shared_mutex_};
    if (!shared.tasks.empty()) {
      task* item = shared.tasks.front();
      shared.tasks.pop_front();
      --shared.size;
      return item;
    }
  }
  self.random = self.random * 1664525U + 1013904223U;
  const std::size_t count = workers_.size();
  std::size_t victim = (std::uint64_t{self.random} * count) >> 32;
  for (std::size_t tries = 0; tries < count; ++tries) {
    if (task* item = workers_[victim].queue(type, level).steal())
      return item;
    if (++victim == count)
      victim = 0;
  }
  return nullptr;
}

void scheduler::perform(worker& self, const found& work) {
  // Whoever posts a loose task knows its name.
  const base::trace::span traced{this, base::trace::activity::pool,
                                 work.type == loose ? "" : "parallel work"};
  if (work.type != grouped || static_cast<grouped_task*>(work.item)->group != self.credit_group)
    self.settle();
  if (work.item != nullptr)
    self.execute(work.item);
  else if (teams_.join())
    worker::count(self.finished);
}

}  // namespace troupe::detail
