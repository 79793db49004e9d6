#include "cluster/runtime/node.hpp"

#include <future>

#include <fmt/format.h>
#include <unistd.h>

#include "base/core/messages.hpp"
#include "cluster/caf/actor_host.hpp"
#include "cluster/caf/codecs.hpp"
#include "cluster/launch/failure_detector.hpp"
#include "cluster/services/service.hpp"
#include "cluster/transport/in_process_transport.hpp"

namespace troupe::cluster {

namespace {

std::string_view describe(collective call) {
  switch (call) {
    case collective::gather:
    case collective::reduce:
      return "is in another collective call";
    case collective::quiesce:
      return "is waiting for quiescence";
    case collective::end_run:
      return "has ended its run";
    default:
      return "has left the runtime";
  }
}

}  // namespace

local_rank& local_rank::of(const runtime& host) {
  return node::of(host);
}

std::unique_ptr<node> node::create(runtime& owner, std::optional<MPI_Comm> ranks,
                                   const runtime_options& options) {
  if (!ranks && options.survive > 0)
    require_ulfm();
  if (!ranks)
    return create(owner, std::move(make_in_process_transports({}).front()), options);
  add_builtin_codecs();
  runtime_options chosen = options;
  if (*ranks == MPI_COMM_NULL)
    throw error{"a runtime cannot run on MPI_COMM_NULL"};
  chosen.progress = prepare_mpi(options.progress, options.survive > 0);
  if (options.survive > 0)
    require_ulfm();
  std::unique_ptr<node> started{new node{owner, make_mpi_transport(*ranks), chosen}};
  try {
    if (started->size() > 1)
      started->detector_ =
          std::make_unique<failure_detector>(*ranks, started->rank(), started->layout_);
  } catch (...) {
    abandon(std::move(started));  // Stopping it would be collective.
    throw;
  }
  started->finalize_hook_.emplace([self = started.get()] { self->leave(); });
  return started;
}

std::unique_ptr<node> node::create(runtime& owner, std::unique_ptr<transport> network,
                                   const runtime_options& options) {
  add_builtin_codecs();
  runtime_options chosen = options;
  if (chosen.progress == progress_mode::automatic)
    chosen.progress = progress_mode::background;
  return std::unique_ptr<node>{new node{owner, std::move(network), chosen}};
}

std::unique_ptr<runtime> node::create_runtime(std::unique_ptr<transport> network,
                                              const runtime_options& options) {
  return std::unique_ptr<runtime>{new runtime{std::move(network), options}};
}

node::node(runtime& owner, std::unique_ptr<transport> network, const runtime_options& options)
    : owner_{owner},
      options_{options},
      layout_{perform_handshake(*network, options, message_types())},
      budget_{layout_.budgets[network->rank()]},
      post_{traced(std::move(network), &owner),
            {.wake =
                 [this] {
                   if (options_.progress == progress_mode::blocking)
                     progress_wakeup_.signal();
                   else if (started_)
                     actors_->threads().request_poll();
                 },
             .fail = std::bind_front(&node::fail, this),
             .any_thread_sends = options.progress == progress_mode::background,
             .lose = layout_.survive > 0 ? std::bind_front(&node::lose, this)
                                         : std::function<void(int)>{}}},
      output_{post_,
              {std::bind_front(&node::fail, this),
               std::bind_front(&node::promise_to_poll, this, false)}},
      gatherer_{post_},
      quiet_{post_, std::bind_front(&node::is_idle, this),
             [this] { return actors_->remote().sweep(); }},
      flow_{post_,
            layout_.mailbox_limit,
            {[this](std::uint64_t actor) { return actors_->threads().is_running(actor); },
             std::bind_front(&node::warn, this)},
            [this](address target) {
              proxy* const found = actors_->remote().proxies().find(target);
              return found != nullptr ? &found->window() : nullptr;
            }} {
  const unsigned threads = options.threads > 0 ? options.threads : budget_.cores;
  workers_.emplace(threads);
  post_.on(frame_type::interrupt,
           [this](int, wire::reader& in) { interrupt(in.get<std::uint64_t>()); });
  const scheduler::setup scheduling{
      .threads = threads,
      .throughput = options.max_throughput,
      .slow_handler = options.slow_handler,
      .poll =
          [this] {
            if (options_.progress == progress_mode::background)
              return started_ ? post_.progress() : traffic::silent;
            return traffic::silent;
          },
      .ask_core =
          [this](std::size_t running) {
            // In blocking mode, the thread that moves messages needs a core as well.
            const bool polls_too = options_.progress == progress_mode::blocking;
            return started_ ? ask_core(running + (polls_too ? 1 : 0)) : core_state::busy;
          },
      .report_slow =
          [this](const std::string& actor, double held) {
            warn(fmt::format(
                "rank {}, {} has kept its thread for {:.1f} s; move long work to the pool", rank(),
                actor, held));
          },
      .report_unhandled = std::bind_front(&node::report_unhandled, this),
      .fail = std::bind_front(&node::fail, this)};
  actors_ = std::make_unique<actor_host>(
      owner, scheduling, post_, flow_,
      bridge::hooks{std::bind_front(&node::fail, this), std::bind_front(&node::may_wait, this)});
  actors_->remote().exports().pin(
      caf::actor_cast<caf::strong_actor_ptr>(spawn_service(actors_->system())), service_id);
}

void node::open() {
  started_ = true;
  post_.wake_on_arrival();
  actors_->threads().request_poll();
  if (layout_.binding_warning && rank() == 0 && options_.threads == 0)
    warn(*layout_.binding_warning);
}

node::~node() {
  started_ = false;
  // Pool tasks and the actors that they hold need the actor system.
  workers_.reset();
  actors_.reset();
}

bool node::stop() {
  leave();
  finalize_hook_.reset();
  const std::optional<std::string> obstacle =
      actors_->stop_actors(*workers_, options_.drain_timeout);
  if (obstacle)
    warn(fmt::format("rank {} stops, although {}", rank(), *obstacle));
  return !obstacle;
}

void node::abandon(std::unique_ptr<node> stuck) {
  static auto* const abandoned = new std::vector<std::unique_ptr<node>>;
  static std::mutex mutex;
  const std::lock_guard lock{mutex};
  abandoned->push_back(std::move(stuck));
}

void node::leave() {
  if (left_)
    return;
  if (std::uncaught_exceptions() > exceptions_at_start_) {
    ++settling_;  // The host reports its own exception.
    fail({exit_status::failed, fmt::format("rank {} left the runtime with an exception", rank())});
  }
  const auto in_call = in_collective_call();
  const auto polling = promise_to_poll(true);
  actors_->remote().stop_sweeping();
  meet(collective::leave);
  drain(true);
  if (rank() == 0)
    gatherer_.send_result_to_all();
  left_ = true;
  output_.close();
  post_.close([this] { poll_detector(); });
  if (detector_)
    detector_->close();
}

std::shared_ptr<void> node::in_collective_call() {
  if (!detector_)
    return nullptr;
  detector_->enter_call();
  return {nullptr, [this](void*) { detector_->leave_call(); }};
}

std::shared_ptr<void> node::promise_to_poll(bool promised) {
  if (!moves_messages() || !detector_ || left_)
    return nullptr;
  return {nullptr, [this, before = detector_->promise_to_poll(promised)](void*) {
            if (!left_)
              detector_->promise_to_poll(before);
          }};
}

void node::poll_detector() {
  if (detector_ && options_.progress == progress_mode::blocking)
    detector_->poll();
}

activity node::activity_so_far() const {
  scheduler& threads = actors_->threads();
  return {.pending = !is_idle() || threads.clock().is_pending() ||
                     actors_->system().detached_actors() > threads.num_utility_actors(),
          .steps = threads.finished() + workers_->finished(),
          .sent = post_.sent(),
          .received = post_.received()};
}

void node::write(int stream, std::string_view text) {
  output_.write(stream, text, stream == STDOUT_FILENO && may_wait());
}

void node::warn(const std::string& line) {
  write(STDERR_FILENO, "troupe: warning: " + line + '\n');
}

void node::report_unhandled(const unhandled_message& message) {
  const std::string text = fmt::format(
      "rank {}, {} {}", rank(), describe_actor(message.actor.c_str(), message.id), message.what);
  if (options_.fail_on_unhandled)
    return fail({exit_status::failed, text});
  std::unique_lock lock{mutex_};
  const bool is_new = unhandled_seen_.insert(message.actor + message.what).second;
  lock.unlock();
  if (is_new)
    warn(text + "; this rank will not report more of the same");
}

bool node::moves_messages() const {
  return options_.progress == progress_mode::blocking && std::this_thread::get_id() == creator_;
}

bool node::may_wait() const {
  return !messenger::is_progressing() && !moves_messages();
}

bool node::is_idle() const {
  // A held message wakes its sender as it leaves, so this looks at those first.
  return !flow_.is_congested() && have_nothing_to_do(actors_->threads(), *workers_);
}

core_state node::ask_core(std::size_t running) const {
  const std::uint64_t finished = workers_->finished();
  if (running + (workers_->posted() - finished) >= budget_.cores)
    return core_state::busy;
  return budget_.oversubscribed ? core_state::oversubscribed : core_state::free;
}

bool node::wait(const std::function<bool()>& done, seconds timeout) {
  const auto start = std::chrono::steady_clock::now();
  const auto time_left = [&]() -> seconds {
    return timeout - (std::chrono::steady_clock::now() - start);
  };
  if (moves_messages()) {
    const std::function<core_state()> state_of_core = [this] {
      const std::uint64_t finished = actors_->threads().finished();
      return ask_core(actors_->threads().posted() - finished);
    };
    // Never silent, since nothing signals the wakeup when the time runs out.
    for (poll_pacer pacer{progress_wakeup_, state_of_core}; !done() && time_left() > seconds{};) {
      if (!left_)
        poll_detector();
      pacer.rest(std::max(post_.progress(), traffic::idle));
    }
  } else {
    for (std::unique_lock lock{mutex_}; !done() && time_left() > seconds{};)
      changed_.wait_for(lock, std::min(time_left(), seconds{3600}));
  }
  return done();
}

void node::notify() {
  progress_wakeup_.signal();
  const std::lock_guard lock{mutex_};
  changed_.notify_all();
}

void node::call_aside(const std::function<void()>& slow) {
  if (!moves_messages())
    return slow();
  const completion ended{*this};
  std::future<void> outcome = std::async(std::launch::async, [&] {
    const std::shared_ptr<void> on_return{nullptr, [&](void*) { ended(); }};
    slow();
  });
  wait([&] { return ended.ready(); });
  outcome.get();
}

void node::interrupt(std::uint64_t phase) {
  {
    const std::lock_guard lock{mutex_};
    if (phase <= last_interrupted_phase_)
      return;
    last_interrupted_phase_ = phase;
    post_.pass_on_interrupt(phase);
    interrupted_ = phase >= phase_;
  }
  spread_interrupt(phase);
  notify();
}

void node::spread_interrupt(std::uint64_t phase) {
  for (const int neighbour : rank_tree{rank(), size(), post_.lost()}.neighbours())
    post_.post(neighbour, frame_type::interrupt, phase);
}

void node::fail(const failure& cause) {
  std::unique_lock lock{mutex_};
  if (interrupted_ || failure_)
    return;
  failure_ = cause;
  const std::uint64_t phase = phase_;
  lock.unlock();
  interrupt(phase);
  // Outside a blocking call it may be long before anyone can catch this.
  if (settling_ == 0)
    write(STDERR_FILENO, "troupe: " + cause.message + '\n');
}

std::vector<gatherer::share> node::gather(collective call, const wire::packet& mine,
                                          const gatherer::combiner& combine) {
  if (left_)
    throw error{"the runtime has stopped, because MPI was finalized"};
  const auto in_call = in_collective_call();
  for (;;) {
    const completion<std::vector<gatherer::share>> gathered{*this};
    gatherer_.start(call, mine, combine, gathered);
    wait([&] { return gathered.ready(); });
    std::vector<gatherer::share> shares = std::move(gathered.result());
    const auto [least, greatest] = std::ranges::minmax_element(shares, {}, &gatherer::share::call);
    if (least->call == greatest->call)
      return shares;
    if (call < greatest->call)
      base::fail("rank {} {}", greatest->rank, describe(greatest->call));
  }
}

wire::packet node::reduce(const wire::packet& mine, const gatherer::combiner& combine) {
  const std::vector<gatherer::share> shares = gather(collective::reduce, mine, combine);
  if (shares.size() > 1)
    base::fail("rank {} {}", shares.back().rank, describe(collective::reduce));
  return shares.front().data;
}

void node::meet(collective call) {
  gather(call, {}, [](const wire::packet& nothing, const wire::packet&) { return nothing; });
}

void node::drain(bool leaving) {
  if (is_root()) {
    const completion quiet{*this};
    quiet_.await(quiescence::purpose::end, quiet);
    if (!leaving)
      wait([&] { return quiet.ready() || interrupted_; });
    if (!wait([&] { return quiet.ready(); }, options_.drain_timeout))
      warn(fmt::format("actors were still busy after {} s; their messages may be lost",
                       options_.drain_timeout.count()));
  }
  meet(collective::reduce);
}

void node::settle(collective call, const std::function<void()>& work) {
  const auto in_call = in_collective_call();
  const auto polling = promise_to_poll(true);
  ++settling_;
  const std::shared_ptr<void> on_return{nullptr, [this](void*) {
                                          --settling_;
                                          current_run_ = 0;
                                        }};
  const std::uint64_t phase = phase_;  // Only this thread changes it.
  if (call == collective::end_run)
    current_run_ = phase;
  if (post_.is_lost(0))
    fail({exit_status::failed, describe_loss(0)});
  try {
    work();
  } catch (...) {
    failure cause = failure::current();
    if (cause.status != exit_status::bad_input && size() > 1)
      cause.message = fmt::format("rank {}: {}", rank(), cause.message);
    fail(cause);
  }
  std::optional<failure> left_early;
  try {
    meet(call);
    drain(false);
  } catch (const error&) {
    left_early = failure::current();
  }
  std::unique_lock lock{mutex_};
  if (left_early)
    failure_.value_or(*left_early).raise();
  const std::optional<failure> mine = std::exchange(failure_, std::nullopt);
  interrupted_ = last_interrupted_phase_ >= ++phase_;
  lock.unlock();
  if (const std::optional<failure> chosen = conclude(call, phase, mine))
    chosen->raise();
}

void node::quiesce_after(const std::function<void()>& work) {
  settle(collective::quiesce, work);
}

void node::wait_until_quiet() {
  if (current_run_ == 0)
    return quiesce_after([] {});
  meet(collective::reduce);
  if (is_root()) {
    const completion quiet{*this};
    quiet_.await(quiescence::purpose::barrier, quiet);
    wait([&] { return quiet.ready() || interrupted_; });
  }
  if (all_reduce(interrupted_.load(), [](bool& any, bool other) { any |= other; })) {
    wait([this] { return interrupted_.load(); });
    throw error{"the run was interrupted by a failure elsewhere"};
  }
}

void node::run(const std::function<void(caf::blocking_actor*)>& body) {
  settle(collective::end_run,
         [&] { call_aside([&] { actors_->call_with_actor(body, interrupted_); }); });
}

}  // namespace troupe::cluster
