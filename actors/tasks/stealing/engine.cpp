#include "actors/tasks/stealing/engine.hpp"

#include <chrono>
#include <cmath>
#include <thread>

#include <fmt/format.h>

#include "actors/tasks/process/attempt.hpp"
#include "actors/tasks/stealing/running.hpp"
#include "base/core/messages.hpp"
#include "base/trace/trace.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::stealing {

namespace {

/// A runner gives way to the pool's other work after this long.
constexpr std::chrono::milliseconds time_slice{5};

/// Waits nest on the stack, without limit, so every so many get a fresh one.
constexpr unsigned waits_per_stack = 128;

thread_local task_context* current_task = nullptr;
thread_local unsigned nested_waits = 0;

/// Names its rank and task already, so the tasks that it passes through add nothing.
class task_error : public error {
 public:
  using error::error;
};

class cancellation : public error {
 public:
  cancellation() : error{"the task was cancelled, as its run failed or its scheduler stopped"} {}
};

std::exception_ptr exception_of(const outcome& ended) {
  if (!ended.problem)
    return nullptr;
  if (ended.cancelled)
    return std::make_exception_ptr(cancellation{});
  if (ended.problem->status == exit_status::bad_input)
    return std::make_exception_ptr(input_error{ended.problem->message});
  return std::make_exception_ptr(task_error{ended.problem->message});
}

/// Records the exception being handled.
void capture(outcome& ended, int rank, std::string_view what) {
  ended.problem = failure::current();
  try {
    throw;
  } catch (const cancellation&) {
    ended.cancelled = true;
  } catch (const task_error&) {  // NOLINT(bugprone-empty-catch): the text stands as it is.
  } catch (...) {
    if (ended.problem->status != exit_status::bad_input)
      ended.problem->message = fmt::format("rank {}, {}: {}", rank, what, ended.problem->message);
  }
}

}  // namespace

task_context* current_context() {
  return current_task;
}

record make_record(const erased_call& call, task_options options, wire::handle_table* handles) {
  if (options.cores == 0)
    throw error{"a task needs at least one core"};
  if (options.gpus != 0 && (!process::is_gpu_amount(options.gpus) || options.gpus > 1e6))
    throw error{"a task's GPUs must be a whole number, or a fraction from 0.001 to 1"};
  wire::writer out{handles};
  call.write_arguments(out);
  return {.type = call.type,
          .arguments = out.take(),
          .level = options.level,
          .needs = {options.cores, static_cast<unsigned>(std::lround(options.gpus * whole_gpu))}};
}

engine::engine(runtime& host, std::vector<int> ranks, int self, links actors)
    : host_{host},
      handles_{cluster::handles_of(host.system())},
      argument_handles_{cluster::replayable_handles_of(host.system())},
      survives_{cluster::local_rank::of(host).survives()},
      ranks_{std::move(ranks)},
      self_{self},
      slots_{host.workers().size()},
      actors_{std::make_shared<const links>(std::move(actors))},
      gpus_{host, ranks_, self},
      free_slots_{slots_} {}

std::shared_ptr<future_state> engine::submit(const erased_call& call, task_options options,
                                             bool spawned, bool awaited) {
  record task = make_record(call, options, argument_handles_);
  task.spawned = spawned;
  if (options.gpus > 0)
    require_gpus(host_, ranks_, options.gpus, {});
  // Nobody would miss such a task if its origin died.
  if (!awaited && survives_ && self_ != 0) {
    const auto way = actors();
    if (!way)
      throw cancellation{};
    way->hand_over(std::move(task), spawned);
    return nullptr;
  }
  std::shared_ptr<future_state> future;
  if (awaited) {
    task.awaited_by = waiter::future;
    future = std::make_shared<future_state>();
    future->owner = shared_from_this();
    future->read_result = call.read_result;
  }
  const lock held{mutex_};
  if (!actors_)
    throw cancellation{};
  const std::uint64_t ticket = enqueue(std::move(task));
  if (awaited)
    futures_.emplace(ticket, future);
  return future;
}

std::uint64_t engine::submit(record task, waiter awaited_by) {
  task.awaited_by = awaited_by;
  if (task.needs.gpu > 0)
    require_gpus(host_, ranks_, static_cast<double>(task.needs.gpu) / whole_gpu, {});
  const lock held{mutex_};
  return enqueue(std::move(task));
}

std::uint64_t engine::enqueue(record task) {
  if (task.needs.gpu > largest_gpu_need_) {
    largest_gpu_need_ = task.needs.gpu;
    require_living_gpus();
  }
  task.origin = self_;
  task.ticket = ++tickets_;
  queue_.push(std::move(task));
  changed();
  return tickets_;
}

std::shared_ptr<const engine::links> engine::actors() {
  const lock held{mutex_};
  return actors_;
}

bool engine::complete(const outcome& ended) {
  lock held{mutex_};
  if (ended.issue > 0 && !loans_.settle(ended))
    return false;
  const auto found = futures_.extract(ended.ticket);
  if (found.empty())  // It has no future, or was cancelled.
    return ended.awaited_by == waiter::client;
  held.unlock();
  any_value result;
  std::exception_ptr problem = exception_of(ended);
  if (!problem) {
    try {
      wire::reader in{ended.result.body, ended.result.attachments, handles_};
      result = found.mapped()->read_result(in);
    } catch (...) {
      problem = std::current_exception();
    }
  }
  held.lock();
  resolve(*found.mapped(), std::move(result), problem);
  return false;
}

void engine::resolve(future_state& future, any_value result, const std::exception_ptr& problem) {
  future.result = std::move(result);
  future.problem = problem;
  future.ready = true;
  for (continuation& step : std::exchange(future.continuations, {}))
    follow(future, std::move(step));
  if (sleepers_ > 0)
    woken_.notify_all();
  if (future.awaited_outside)
    cluster::local_rank::of(host_).notify();
}

void engine::follow(const future_state& future, continuation step) {
  if (future.problem || !actors_) {
    resolve(*step.target, {},
            future.problem ? future.problem : std::make_exception_ptr(cancellation{}));
    return;
  }
  step.input = future.result;
  continuations_.push_back(std::move(step));
  changed();
}

std::shared_ptr<future_state> engine::chain(future_state& future, continuation added) {
  auto target = added.target = std::make_shared<future_state>();
  target->owner = shared_from_this();
  const lock held{mutex_};
  if (future.ready)
    follow(future, std::move(added));
  else
    future.continuations.push_back(std::move(added));
  return target;
}

void engine::wait(future_state& future) {
  lock held{mutex_};
  if (current_task == nullptr) {
    future.awaited_outside = true;
    held.unlock();
    cluster::local_rank& here = cluster::local_rank::of(host_);
    here.wait([&] { return future.ready || here.interrupted(); });
    if (!future.ready)
      throw cancellation{};
    return;
  }
  if (&current_task->engine_ != this)
    throw error{"a task cannot wait for a future of another scheduler"};

  const unsigned cores = current_task->cores();
  if (nested_waits >= waits_per_stack) {
    std::thread fresh_stack{[&] {
      lock own{mutex_};
      free_slots_ += cores;
      help(own, future);
    }};
    held.unlock();
    const base::trace::waiting idle;
    fresh_stack.join();
    held.lock();
  } else {
    free_slots_ += cores;
    help(held, future);
  }
  if (free_slots_ < cores) {
    const base::trace::waiting idle;
    woken_.wait(held, [&] { return free_slots_ >= cores; });
  }
  --resuming_;
  free_slots_ -= cores;
  changed();
}

/// Ends with the waiting task counted as resuming, so that no other starts in its place.
void engine::help(lock& held, const future_state& future) {
  ++nested_waits;
  while (!future.ready) {
    if (run_next(held))
      continue;
    ++sleepers_;
    changed();
    const base::trace::waiting idle;
    woken_.wait(held);
    --sleepers_;
  }
  --nested_waits;
  ++resuming_;
  changed();
}

void engine::work() {
  const auto start = std::chrono::steady_clock::now();
  lock held{mutex_};
  --starting_;
  while (run_next(held)) {
    if (startable() > 0 && std::chrono::steady_clock::now() - start > time_slice) {
      ++starting_;
      host_.workers().post([self = shared_from_this()] { self->work(); }, priority::low);
      changed();
      return;
    }
  }
  --runners_;
  changed();
  if (!actors_)
    cluster::local_rank::of(host_).notify();
}

/// The caller must go on to `changed`, or to another task, before it lets go of the mutex.
bool engine::run_next(lock& held) {
  if (startable() == 0)
    return false;
  const auto occupy = [&](unsigned cores, unsigned gpu, auto job) {
    free_slots_ -= cores;
    gpus_.in_use += gpu;
    changed();
    held.unlock();
    {
      task_context context{*this, cores};
      task_context* outer = std::exchange(current_task, &context);
      const auto owned = std::move(job);  // Its destructors run without the mutex.
      run(owned, context);
      current_task = outer;
    }
    held.lock();
    free_slots_ += cores;
    gpus_.in_use -= gpu;
  };
  if (continuations_.empty()) {
    const unsigned cores = cores_of(queue_.next());
    const unsigned gpu = queue_.next().needs.gpu;
    occupy(cores, gpu, queue_.pop());
  } else {
    continuation step = std::move(continuations_.front());
    continuations_.pop_front();
    occupy(1, 0, std::move(step));
  }
  return true;
}

void engine::run(const record& task, task_context& context) {
  if (task.issue > 0 && !may_start(task))
    return;
  outcome ended{.awaited_by = task.awaited_by, .ticket = task.ticket, .issue = task.issue};
  context.attempt_ += task.losses;
  const auto type = find_type(task.type);
  try {
    const gpu_pool::lease held =
        task.needs.gpu > 0 ? gpus_.take(task.needs.gpu, context.cancelled()) : gpu_pool::lease{};
    context.gpus_ = held.gpus;
    if (context.cancelled())
      throw cancellation{};
    if (!type)
      throw error{"its type is not registered on this rank"};
    if (task.losses >= process::most_lost_attempts && !type->answers_when_given_up)
      throw error{describe(process::outcome{process::outcome::cause::given_up, task.losses})};
    ++tasks_run_;
    const base::trace::span traced{&host_, base::trace::activity::task, type->name};
    wire::reader in{task.arguments.body, task.arguments.attachments, handles_};
    wire::writer out{handles_};
    type->body(context, in, out);
    if (task.awaited_by != waiter::nobody)
      ended.result = out.take();
  } catch (...) {
    capture(ended, host_.rank(), type ? fmt::format("task '{}'", type->name) : "a task");
  }

  if (task.awaited_by == waiter::future && task.origin == self_) {
    complete(ended);
    return;
  }
  if (ended.problem && !ended.cancelled && task.awaited_by != waiter::future)
    host_.fail(*ended.problem);
  if (task.awaited_by == waiter::nobody && task.issue == 0)
    return;
  if (const auto way = actors())
    way->deliver(task.origin, std::move(ended));
}

void engine::run(const continuation& step, task_context& context) {
  any_value result;
  outcome ended;
  try {
    if (context.cancelled())
      throw cancellation{};
    result = step.next(context, step.input);
  } catch (...) {
    capture(ended, host_.rank(), "a continuation");
  }
  const lock held{mutex_};
  resolve(*step.target, std::move(result), exception_of(ended));
}

unsigned engine::cores_of(const record& task) const {
  // The last attempt runs alone, so that no other task is blamed with it or for it.
  return task.losses == process::most_lost_attempts - 1 ? slots_
                                                        : std::min(task.needs.cores, slots_);
}

unsigned engine::open_slots() const {
  return resuming_ > 0 ? 0 : free_slots_;
}

/// How many could start now, if all were as wide as the next. Nothing overtakes a wide task that
/// waits for slots, or it might never get them.
std::size_t engine::startable() const {
  const std::size_t slots = open_slots();
  const std::size_t local = std::min(slots, continuations_.size());
  if (queue_.empty())
    return local;
  const record& next = queue_.next();
  const std::size_t fitting = std::min(queue_.size(), (slots - local) / cores_of(next));
  return local + (next.needs.gpu == 0
                      ? fitting
                      : std::min<std::size_t>(fitting, gpus_.startable(next.needs.gpu)));
}

void engine::changed() {
  const std::size_t starts = startable();
  if (resuming_ > 0 || (starts > 0 && sleepers_ > 0))
    woken_.notify_all();
  while (starting_ + sleepers_ < starts && runners_ < slots_) {
    ++starting_;
    ++runners_;
    host_.workers().post([self = shared_from_this()] { self->work(); });
  }
  const bool news = queue_.empty()
                        ? interests_.drained || open_slots() > continuations_.size()
                        : interests_.surplus && queue_.size() + continuations_.size() > starts;
  if (news && actors_ && !std::exchange(review_due_, true))
    actors_->review();
}

workload::state engine::observe(interests wanted) {
  const lock held{mutex_};
  interests_ = wanted;
  review_due_ = false;
  if (!queue_.empty())
    return {};
  const auto room = static_cast<unsigned>(open_slots() - startable());
  return {.drained = true,
          .room = {room == slots_ ? unlimited_cores : room, gpus_.room()},
          .gpu = gpus_.seen_by(self_)};
}

std::vector<record> engine::share(resources room, bool round_up) {
  const lock held{mutex_};
  const std::size_t surplus =
      std::min(queue_.size(), queue_.size() + continuations_.size() - startable());
  std::vector<record> tasks =
      queue_.share((surplus + (round_up ? 1 : 0)) / 2, room, queue_.size() - surplus);
  for (record& task : tasks) {
    if (survives_ && task.issue == 0)
      loans_.lend(task);
  }
  if (!tasks.empty())
    changed();
  return tasks;
}

void engine::accept(std::vector<record> tasks) {
  const lock held{mutex_};
  if (!actors_)
    return;
  queue_.merge(std::move(tasks));
  changed();
}

void engine::stop() {
  std::shared_ptr<const links> actors;  // The last handle to an actor must not go under the mutex.
  const lock held{mutex_};
  actors.swap(actors_);
  queue_ = {};
  loans_.clear();
  const std::exception_ptr cause = std::make_exception_ptr(cancellation{});
  for (const continuation& step : std::exchange(continuations_, {}))
    resolve(*step.target, {}, cause);
  for (const auto& [ticket, future] : std::exchange(futures_, {}))
    resolve(*future, {}, cause);
}

void engine::join() {
  cluster::local_rank::of(host_).wait([this] { return runners_ == 0; });
}

}  // namespace troupe::stealing
