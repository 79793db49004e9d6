#include "cluster/caf/scheduler.hpp"

#include <cstring>
#include <utility>

#include <caf/actor_system.hpp>
#include <caf/scheduled_actor.hpp>
#include <fmt/format.h>

#include "base/core/resources.hpp"
#include "base/trace/trace.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/codecs.hpp"

namespace troupe::cluster {

using namespace std::chrono_literals;
using steady = std::chrono::steady_clock;

namespace {

constexpr std::size_t most_spare_threads = 256;
constexpr auto watch_interval = 2ms;
// Each look takes a busy core away from its actors, so there are fewer while those keep returning.
constexpr auto relaxed_watch_interval = 8ms;
constexpr auto busy_poll_interval = 50us;

/// Reaches protected members, to tell CAF's default handlers from a user's.
struct handler_access : caf::scheduled_actor {
  static constexpr auto for_exceptions = &handler_access::exception_handler_;
  static constexpr auto for_errors = &handler_access::error_handler_;
  static constexpr auto for_the_rest = &handler_access::default_handler_;
};

template <class Signature>
bool holds(const std::function<Signature>& handler, Signature* function) {
  const auto* held = handler.template target<Signature*>();
  return held != nullptr && *held == function;
}

}  // namespace

struct scheduler::worker final : caf::execution_unit {
  explicit worker(scheduler& parent) : execution_unit{&parent.system()}, owner{parent} {}

  // CAF may use an actor's last execution unit from another thread, so this must not assume one.
  void exec_later(caf::resumable* job) override { owner.enqueue(job); }

  /// A lone actor is left to its waker, whose cache holds the message, unless that one is stuck.
  [[nodiscard]] bool offers_work() const { return queue.size > (stalled ? 0U : 1U); }

  scheduler& owner;
  run_queue queue;
  std::atomic<std::uint64_t> posted{0};
  std::atomic<std::uint64_t> finished{0};
  std::atomic<bool> stalled{false};
  std::atomic<bool> exited{false};
  steady::time_point last_poll;
  bool awaits_job = false;  // It polls, and the first actor that it wakes need not be queued.
  caf::resumable* handed_over = nullptr;
  caf::actor_id named = 0;  // The actor whose settled name is in `name`.
  std::condition_variable woken;
  std::thread thread;
  std::optional<base::trace::waiting> idle;

  base::spin_lock lock;  // Guards the rest, and changes of `stalled`.
  bool busy = false;
  bool blocked = false;
  bool slow = false;
  bool reported = false;
  caf::actor_id actor = 0;
  std::array<char, 64> name{};
  std::optional<steady::time_point> seen_since;
};

thread_local scheduler::worker* scheduler::current_ = nullptr;

std::string describe_actor(const char* name, caf::actor_id id) {
  if (std::strcmp(name, "scheduled_actor") == 0)
    return fmt::format("actor {}", id);
  return fmt::format("actor '{}'", name);
}

void scheduler::run_queue::push(caf::resumable* job) {
  const std::lock_guard guard{lock};
  jobs.push_back(job);
  size = jobs.size();
}

caf::resumable* scheduler::run_queue::pop() {
  if (size == 0)
    return nullptr;
  const std::lock_guard guard{lock};
  if (jobs.empty())
    return nullptr;
  caf::resumable* job = jobs.front();
  jobs.pop_front();
  size.store(jobs.size(), std::memory_order_release);
  return job;
}

scheduler::scheduler(caf::actor_system& system, setup chosen)
    : abstract_coordinator{system},
      setup_{std::move(chosen)},
      ask_core_{[this] { return setup_.ask_core(std::max(awake_ - 1, 0)); }},
      workers_(setup_.threads + most_spare_threads) {}

scheduler::~scheduler() = default;

void scheduler::start() {
  num_workers_ = setup_.threads;
  max_throughput_ = setup_.throughput;
  // An exception that left the actor system's constructor would crash it.
  try {
    abstract_coordinator::start();
  } catch (...) {
    start_failure_ = std::current_exception();
  }
}

void scheduler::start_threads() {
  watchdog_ = std::thread{[this] { watch(); }};
  const std::lock_guard lock{mutex_};
  add_worker();
}

bool scheduler::halt(std::chrono::duration<double> deadline) {
  {
    const std::lock_guard lock{mutex_};
    halted_ = true;
    for (worker* sleeper : parked_)
      sleeper->woken.notify_one();
  }
  poller_wakeup_.signal();
  watchdog_wakeup_.signal();
  if (watchdog_.joinable())
    watchdog_.join();
  const auto start = steady::now();
  for (const auto& each : workers()) {
    while (!each->exited) {
      if (steady::now() - start > deadline)
        return false;
      std::this_thread::sleep_for(50us);
    }
    if (each->thread.joinable())
      each->thread.join();
  }
  return true;
}

void scheduler::stop() {
  halt(std::chrono::duration<double>::max());
  timer_.stop();
  for (const auto& each : workers())
    while (caf::resumable* job = each->queue.pop())
      shared_.push(job);
  while (caf::resumable* job = shared_.pop())
    cleanup_and_release(job);
  stop_actors();
}

std::span<const std::unique_ptr<scheduler::worker>> scheduler::workers() const {
  return std::span{workers_}.first(worker_count_);
}

scheduler::worker* scheduler::own_worker() const {
  return current_ != nullptr && &current_->owner == this ? current_ : nullptr;
}

void scheduler::enqueue(caf::resumable* job) {
  if (worker* self = own_worker()) {
    base::count_up(self->posted);
    if (std::exchange(self->awaits_job, false)) {
      self->handed_over = job;
      return;
    }
    self->queue.push(job);
    if (!self->offers_work())
      return;
  } else {
    ++posted_outside_;
    shared_.push(job);
  }
  wake_one();
}

void scheduler::request_poll() {
  // A worker polls as soon as its handler ends.
  if (const worker* self = own_worker(); self == nullptr || self->stalled || has_poller_)
    wake_one();
}

void scheduler::wake_one() {
  if (has_poller_)
    return poller_wakeup_.signal();
  const auto has_room = [this] { return running_threads() < static_cast<int>(setup_.threads); };
  if (!has_room())
    return;
  const std::lock_guard lock{mutex_};
  if (halted_ || !has_room())
    return;
  if (!parked_.empty()) {
    ++awake_;
    parked_.back()->woken.notify_one();
    parked_.pop_back();
  } else if (worker_count_ < workers_.size()) {
    // The caller may hold any lock, so it can neither throw nor fail the run.
    try {
      add_worker();
    } catch (const std::exception&) {
      lacks_thread_ = true;
      watchdog_wakeup_.signal();
    }
  }
}

void scheduler::add_worker() {
  auto added = std::make_unique<worker>(*this);
  added->thread = std::thread{[this, self = added.get()] { work(*self); }};
  workers_[worker_count_] = std::move(added);
  ++awake_;
  ++worker_count_;
}

void scheduler::park(worker& self, bool as_surplus) {
  std::unique_lock lock{mutex_};
  if (as_surplus && running_threads() <= static_cast<int>(setup_.threads))
    return;
  --awake_;
  if (!as_surplus && (has_shared_work() || !has_poller_)) {
    ++awake_;
    return;
  }
  while (caf::resumable* job = self.queue.pop())
    shared_.push(job);
  if (shared_.size > 0)
    poller_wakeup_.signal();
  parked_.push_back(&self);
  self.woken.wait(lock, [&] { return halted_ || std::ranges::count(parked_, &self) == 0; });
}

void scheduler::work(worker& self) {
  pthread_setname_np(pthread_self(), "troupe.actors");
  current_ = &self;
  {
    const std::lock_guard once_counted{mutex_};
  }
  system().thread_started();
  while (caf::resumable* job = next_job(self))
    execute(self, job);
  system().thread_terminates();
  self.exited = true;
}

caf::resumable* scheduler::next_job(worker& self) {
  while (!halted_) {
    if (running_threads() > static_cast<int>(setup_.threads)) {
      park(self, true);
      continue;
    }
    // Busy local actors must not starve the network or the shared queue.
    if (const auto now = steady::now(); now - self.last_poll > busy_poll_interval) {
      self.last_poll = now;
      setup_.poll();
      if (caf::resumable* job = shared_.pop())
        return job;
    }
    if (caf::resumable* job = self.queue.pop())
      return job;
    caf::resumable* job = find_job(self);
    if (job == nullptr && !has_poller_.exchange(true)) {
      job = poll_for_job(self);
      has_poller_ = false;
    }
    if (job == nullptr) {
      park(self, false);
      continue;
    }
    if (has_shared_work())
      wake_one();
    return job;
  }
  return nullptr;
}

caf::resumable* scheduler::find_job(worker& self) {
  if (caf::resumable* job = self.queue.pop())
    return job;
  if (caf::resumable* job = shared_.pop())
    return job;
  for (const auto& other : workers())
    if (other->offers_work())
      if (caf::resumable* job = other->queue.pop())
        return job;
  return nullptr;
}

caf::resumable* scheduler::poll_for_job(worker& self) {
  for (poll_pacer pacer{poller_wakeup_, ask_core_}; !halted_;) {
    self.awaits_job = true;
    const traffic found = setup_.poll();
    if (!std::exchange(self.awaits_job, false))
      return self.handed_over;
    if (caf::resumable* job = find_job(self))
      return job;
    pacer.rest(found);
  }
  return nullptr;
}

bool scheduler::has_shared_work() const {
  return shared_.size > 0 ||
         std::ranges::any_of(workers(), [](const auto& each) { return each->offers_work(); });
}

void scheduler::report_unhandled(const caf::local_actor& actor, std::string_view problem,
                                 const caf::type_erased_tuple& content) const {
  setup_.report_unhandled(
      {actor.name(), actor.id(), fmt::format("{} {}", problem, describe_types(content))});
}

void scheduler::replace_default_handlers(caf::scheduled_actor& actor) {
  using caf::scheduled_actor;
  if (holds(actor.*handler_access::for_exceptions, &scheduled_actor::default_exception_handler)) {
    actor.set_exception_handler([this](scheduled_actor* failed, std::exception_ptr& thrown) {
      const failure cause = actor_failure(*failed, thrown);
      setup_.fail(cause);
      return make_error(caf::sec::runtime_error, cause.message);
    });
  }
  if (holds(actor.*handler_access::for_the_rest, &caf::print_and_drop)) {
    actor.set_default_handler([this](scheduled_actor* self, caf::message_view& unknown) {
      report_unhandled(*self, "has no handler for the message", unknown.content());
      return caf::result<caf::message>{caf::sec::unexpected_message};
    });
  }
  if (holds(actor.*handler_access::for_errors, &scheduled_actor::default_error_handler)) {
    actor.set_error_handler([this](scheduled_actor* self, caf::error& problem) {
      // CAF puts an answer of the wrong type into this error.
      if (problem == caf::sec::unexpected_response && !problem.context().empty())
        report_unhandled(*self, "has no handler for the answer", problem.context().content());
      scheduled_actor::default_error_handler(self, problem);
    });
  }
}

void scheduler::execute(worker& self, caf::resumable* job) {
  auto* actor = job->subtype() == caf::resumable::scheduled_actor
                    ? static_cast<caf::scheduled_actor*>(job)
                    : nullptr;
  const bool is_new = actor != nullptr && !actor->getf(caf::abstract_actor::is_initialized_flag);
  if (is_new)
    replace_default_handlers(*actor);
  {
    // The name is copied, because it may die with the actor's state while the watchdog reads it.
    const bool alive = actor != nullptr && !actor->getf(caf::abstract_actor::is_terminated_flag);
    const std::lock_guard lock{self.lock};
    self.busy = true;
    self.actor = alive ? actor->id() : 0;
    if (!alive || self.named != self.actor)
      std::strncpy(self.name.data(), alive ? actor->name() : "", self.name.size() - 1);
    self.named = is_new ? 0 : self.actor;
  }
  if (watchdog_sleeps_)
    watchdog_wakeup_.signal();

  {
    const base::trace::span traced{&system(), base::trace::activity::handler, self.name.data()};
    if (job->resume(&self, max_throughput_) == caf::resumable::resume_later)
      enqueue(job);
    else
      intrusive_ptr_release(job);
  }

  {
    const std::lock_guard lock{self.lock};
    self.busy = self.reported = false;
    self.seen_since.reset();
    if (std::exchange(self.slow, false)) {
      self.stalled = false;
      --stalled_;
      --slow_;
    }
  }
  base::count_up(self.finished);
}

scheduler::blocking_section::blocking_section(scheduler& owner) : owner_{owner} {
  if (worker* self = owner_.own_worker()) {
    self->idle.emplace();
    const std::lock_guard lock{self->lock};
    self->blocked = true;
    if (!self->stalled.exchange(true))
      ++owner_.stalled_;
  }
  owner_.wake_one();
}

scheduler::blocking_section::~blocking_section() {
  if (worker* self = owner_.own_worker()) {
    self->idle.reset();
    const std::lock_guard lock{self->lock};
    self->blocked = false;
    self->seen_since.reset();
    if (!self->slow) {
      self->stalled = false;
      --owner_.stalled_;
    }
  }
}

void scheduler::watch() {
  pthread_setname_np(pthread_self(), "troupe.watchdog");
  std::uint64_t last_finished = 0;
  bool moved = false;
  for (int calm_ticks = 0; !halted_;) {
    watchdog_sleeps_ = calm_ticks > 10;
    watchdog_wakeup_.wait_for(watchdog_sleeps_         ? 200ms
                              : moved && stalled_ == 0 ? relaxed_watch_interval
                                                       : watch_interval);
    if (lacks_thread_.exchange(false))
      setup_.fail({exit_status::failed, std::string{base::no_thread}});
    const auto now = steady::now();
    bool busy = false;
    for (const auto& each : workers())
      busy |= inspect(*each, now);
    const std::uint64_t earlier = std::exchange(last_finished, finished());
    moved = earlier != last_finished;
    calm_ticks = busy || moved ? 0 : std::min(calm_ticks + 1, 1000);
    if (busy && !has_poller_) {
      if (!moved)
        setup_.poll();
      if (!moved || stalled_ > 0)
        wake_one();
    } else if (stalled_ > 0 && has_shared_work()) {
      wake_one();
    }
  }
}

bool scheduler::inspect(worker& watched, steady::time_point now) {
  std::unique_lock lock{watched.lock};
  if (!watched.busy || watched.blocked)
    return watched.busy;
  if (!watched.seen_since)
    watched.seen_since = now;
  const std::chrono::duration<double> held = now - *watched.seen_since;
  // Each further spare thread must wait twice as long, or long computations would start hundreds.
  if (!watched.slow && held >= watch_interval / 2 * (1 << std::min<int>(slow_, 10))) {
    watched.slow = true;
    watched.stalled = true;
    ++stalled_;
    ++slow_;
  }
  if (held >= setup_.slow_handler && !std::exchange(watched.reported, true)) {
    const std::string actor = describe_actor(watched.name.data(), watched.actor);
    lock.unlock();
    setup_.report_slow(actor, held.count());
  }
  return true;
}

std::uint64_t scheduler::finished() const {
  std::uint64_t total = 0;
  for (const auto& each : workers())
    total += each->finished;
  return total;
}

std::uint64_t scheduler::posted() const {
  std::uint64_t total = posted_outside_;
  for (const auto& each : workers())
    total += each->posted;
  return total;
}

caf::actor_id scheduler::current_actor() {
  return current_ != nullptr && current_->busy ? current_->actor : 0;
}

bool scheduler::is_running(caf::actor_id actor) const {
  return std::ranges::any_of(workers(), [&](const auto& each) {
    const std::lock_guard lock{each->lock};
    return each->busy && each->actor == actor;
  });
}

std::vector<std::string> scheduler::running_actors() const {
  std::vector<std::string> names;
  for (const auto& each : workers()) {
    const std::lock_guard lock{each->lock};
    if (each->busy)
      names.push_back(describe_actor(each->name.data(), each->actor));
  }
  return names;
}

}  // namespace troupe::cluster
