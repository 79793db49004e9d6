#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <caf/fwd.hpp>

#include <troupe/pool.hpp>
#include <troupe/runtime.hpp>
#include <troupe/task_kind.hpp>
#include <troupe/wire.hpp>

namespace troupe {

struct actor_spec;
class job_actor;
class task_context;

struct task_options {
  priority level = priority::normal;

  /// The pool slots that the task occupies on the rank that runs it, at most the pool's size.
  unsigned cores = 1;

  /// The GPUs that no other task of its host holds meanwhile, or a fraction of one. Such a task
  /// cannot wait for a future.
  double gpus = 0;
};

/// What the templates below are made of. Programs do not use this namespace.
namespace stealing {

class engine;
struct future_state;

using any_value = std::shared_ptr<const void>;
using task_body = std::function<void(task_context&, wire::reader& arguments, wire::writer& result)>;

struct erased_call {
  std::uint64_t type;
  std::function<void(wire::writer&)> write_arguments;
  any_value (*read_result)(wire::reader&);
};

template <class Result>
any_value read_result(wire::reader& in) {
  if constexpr (std::is_void_v<Result>) {
    return nullptr;
  } else {
    auto result = std::make_shared<Result>();
    wire::read(in, *result);
    return result;
  }
}

/// Calls `handler` with `first...` and, unless `Result` is void, the value.
template <class Result, class Handler, class... First>
auto call_with(Handler& handler, const any_value& held, First&... first) {
  if constexpr (std::is_void_v<Result>)
    return handler(first...);
  else
    return handler(first..., *static_cast<const Result*>(held.get()));
}

std::uint64_t add_type(const std::string& name, task_body body);
void remove_type(std::uint64_t id);

bool is_ready(const future_state& state);
const any_value& wait(future_state& state);
std::shared_ptr<future_state> chain(const std::shared_ptr<future_state>& state,
                                    std::function<any_value(task_context&, const any_value&)> next);

}  // namespace stealing

/// A task type with its arguments. Nothing runs until it is submitted or spawned.
template <class Result>
struct [[nodiscard]] task_call {
  stealing::erased_call erased;
};

template <class Signature>
class task_type;

/// A function that any rank can run. The arguments and the result are default-constructible,
/// copyable and serializable by Cereal.
///
/// The type is registered while this object lives, which must be on every rank for as long as such
/// tasks exist. A constant at namespace scope does that, and its function can name it.
template <class Result, class... Args>
class task_type<Result(Args...)> {
 public:
  /// Throws `error` if the name is taken. Several threads may be in `function` at once.
  task_type(const std::string& name, std::function<Result(task_context&, Args...)> function)
      : id_{stealing::add_type(name, std::bind_front(&task_type::invoke, std::move(function)))} {}
  task_type(const task_type&) = delete;
  task_type& operator=(const task_type&) = delete;
  ~task_type() { stealing::remove_type(id_); }

  task_call<Result> operator()(std::decay_t<Args>... arguments) const {
    return {{id_,
             [... held = std::move(arguments)](wire::writer& out) { wire::write(out, held...); },
             stealing::read_result<Result>}};
  }

 private:
  static void invoke(const std::function<Result(task_context&, Args...)>& function,
                     task_context& context, wire::reader& in, wire::writer& out) {
    const auto call = [&](std::decay_t<Args>... arguments) {
      wire::read(in, arguments...);
      return function(context, std::forward<Args>(arguments)...);
    };
    if constexpr (std::is_void_v<Result>)
      call(std::decay_t<Args>{}...);
    else
      wire::write(out, call(std::decay_t<Args>{}...));
  }

  std::uint64_t id_;
};

/// The result of a task, on whichever rank it runs. Copies share it, and any thread may use one.
template <class Result>
class task_future {
 public:
  explicit task_future(std::shared_ptr<stealing::future_state> state) : state_{std::move(state)} {}

  [[nodiscard]] bool ready() const { return stealing::is_ready(*state_); }

  /// Waits for the result, or throws what the task threw, as `error` or `input_error`. Within a
  /// task it runs other tasks meanwhile. Do not call it in an actor's handler or a plain pool task.
  Result get() const {  // NOLINT(modernize-use-nodiscard): waiting alone is a use.
    [[maybe_unused]] const stealing::any_value& held = stealing::wait(*state_);
    if constexpr (!std::is_void_v<Result>)
      return *static_cast<const Result*>(held.get());
  }

  /// Runs `next(context, result)` as a task of this rank once the result is there, and gives a
  /// future of what it returns. An exception skips `next` and passes to that future.
  template <class Next>
  [[nodiscard]] auto then(Next next) const {
    using made = decltype(stealing::call_with<Result>(next, {}, std::declval<task_context&>()));
    return task_future<made>{stealing::chain(
        state_,
        [next = std::move(next)](task_context& context,
                                 const stealing::any_value& held) mutable -> stealing::any_value {
          if constexpr (std::is_void_v<made>) {
            stealing::call_with<Result>(next, held, context);
            return nullptr;
          } else {
            return std::make_shared<made>(stealing::call_with<Result>(next, held, context));
          }
        })};
  }

 private:
  std::shared_ptr<stealing::future_state> state_;
};

/// A running task's view of its scheduler. It is valid until the task returns.
class task_context {
 public:
  task_context(const task_context&) = delete;
  task_context& operator=(const task_context&) = delete;

  /// Queues a task. Within a priority, a rank runs its newest spawned task first.
  template <class Result>
  [[nodiscard]] task_future<Result> spawn(const task_call<Result>& call,
                                          task_options options = {}) {
    return task_future<Result>{queue(call.erased, options, true)};
  }

  /// Queues a task whose result nobody wants. If it throws, the run fails.
  template <class Result>
  void spawn_detached(const task_call<Result>& call, task_options options = {}) {
    queue(call.erased, options, false);
  }

  [[nodiscard]] int rank() const;
  [[nodiscard]] runtime& host() const;

  /// The slots that this task occupies.
  [[nodiscard]] unsigned cores() const { return cores_; }

  /// The numbers of its GPUs, for `cudaSetDevice`.
  [[nodiscard]] std::span<const int> gpus() const { return gpus_; }

  /// 1, plus the ranks that have died while they ran this task.
  [[nodiscard]] unsigned attempt() const { return attempt_; }

  /// Set when the run or the job has failed. A long task should look at it and return.
  [[nodiscard]] const std::atomic<bool>& cancelled() const;

 private:
  friend class stealing::engine;

  task_context(stealing::engine& owner, unsigned cores) : engine_{owner}, cores_{cores} {}
  std::shared_ptr<stealing::future_state> queue(const stealing::erased_call& call,
                                                task_options options, bool awaited);

  stealing::engine& engine_;
  unsigned cores_;
  unsigned attempt_ = 1;
  std::span<const int> gpus_;
};

/// Totals since the scheduler was made.
struct task_statistics {
  std::uint64_t tasks = 0;
  std::uint64_t steal_messages = 0;  ///< Requests, their answers, and all traffic on lifelines.
  std::vector<std::uint64_t> tasks_by_rank;
};

/// Runs tasks on the pools of all ranks of a runtime, which steal from each other.
class task_scheduler {
 public:
  /// Collective. Call it outside `runtime::run`.
  explicit task_scheduler(runtime& host);
  task_scheduler(const task_scheduler&) = delete;
  task_scheduler& operator=(const task_scheduler&) = delete;

  /// Collective. Waits for the remaining tasks, unless an exception is unwinding.
  ~task_scheduler();

  /// Queues a task, on any rank and any thread. Within a priority, the oldest goes first.
  template <class Result>
  [[nodiscard]] task_future<Result> submit(const task_call<Result>& call,
                                           task_options options = {}) {
    return task_future<Result>{queue(call.erased, options, true)};
  }

  /// Queues a task whose result nobody wants. If it throws, the run fails.
  template <class Result>
  void submit_detached(const task_call<Result>& call, task_options options = {}) {
    queue(call.erased, options, false);
  }

  /// Collective. Returns when every task has run, or throws as `runtime::quiesce` does. More tasks
  /// may be submitted afterwards.
  task_statistics finish();

 private:
  struct parts;

  std::shared_ptr<stealing::future_state> queue(const stealing::erased_call& call,
                                                task_options options, bool awaited);

  std::unique_ptr<parts> parts_;
};

/// Lets a job's actor run tasks on an actor of the kind `tasks`. The actor's own kind declares a
/// call with the protocol "tasks". Use the client only in that actor's handlers.
class task_client {
 public:
  /// `schedulers` is `used(CALL)`. Tasks enter at the instance on this rank, if there is one.
  task_client(job_actor& self, const std::vector<caf::actor>& schedulers);

  /// Queues a task as `task_scheduler::submit` does, and later calls `then(result)` as one of the
  /// actor's handlers. The actor is not done until then. If the task throws, the job fails.
  template <class Result, class Then>
  void submit(const task_call<Result>& call, task_options options, Then then) const {
    queue(call.erased, options, [then = std::move(then)](const stealing::any_value& held) mutable {
      stealing::call_with<Result>(then, held);
    });
  }

 private:
  void queue(const stealing::erased_call& call, task_options options,
             std::function<void(const stealing::any_value&)> then) const;

  job_actor* self_;
  std::shared_ptr<const caf::actor> scheduler_;
};

struct trial_options {
  std::size_t batch =
      0;               ///< The most candidates in one task; 0 means 1, or 64 for a batch function.
  unsigned cores = 1;  ///< The pool slots that one task occupies.
};

/// Describes an actor of the kind `tasks` that evaluates candidates with a C++ function, as in
/// `job.add("trials", tasks{function}, each_rank)`. Each rank calls its own copy, so it may capture
/// anything that outlives the run. Several threads may be in it at once.
class tasks {
 public:
  /// The function takes a `const candidate&` and returns a number or an `evaluation`. Or it takes
  /// a `std::span<const candidate>` and returns a container with one of those for each.
  template <class Function>
    requires(!std::same_as<Function, evaluator> && !std::same_as<Function, tasks>)
  explicit tasks(Function function, trial_options options = {}) {
    constexpr bool single = std::invocable<const Function&, const candidate&>;
    objective_.batch = options.batch > 0 ? options.batch : (single ? 1 : 64);
    objective_.cores = options.cores;
    objective_.run = [function = std::move(function)](std::span<const candidate> candidates,
                                                      const std::atomic<bool>&) {
      std::vector<evaluation> results;
      if constexpr (single) {
        for (const candidate& each : candidates)
          results.push_back(evaluate(function, each));
      } else {
        for (auto&& result : function(candidates))
          results.emplace_back(result);
      }
      return results;
    };
  }

  /// For a function that wants to know when the job is cancelled.
  explicit tasks(evaluator objective) : objective_{std::move(objective)} {}

  /// For `job::add`. It registers the kind.
  void describe(actor_spec& actor) const;

 private:
  /// One candidate's exception must not fail the rest of its batch.
  template <class Function>
  static evaluation evaluate(const Function& function, const candidate& point) {
    try {
      return function(point);
    } catch (const input_error&) {
      throw;
    } catch (...) {
      return evaluation::failed_with(failure::current().message);
    }
  }

  evaluator objective_;
};

/// Registers the kind `tasks` and the task kinds `command` and `worker`. Calling it again does
/// nothing.
void register_task_kinds();

}  // namespace troupe
