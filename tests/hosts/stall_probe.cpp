// Plays a host program that is slow, stopped or stuck: stall_probe PROGRESS SCENE [JOB.toml].
#include <csignal>
#include <iostream>
#include <thread>

#include <caf/blocking_actor.hpp>

#include <troupe/evolve.hpp>
#include <troupe/farm.hpp>
#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>

namespace troupe::test {
namespace {

using namespace std::chrono_literals;

constexpr auto stall_timeout = 1s;

void outlast_the_timeout() {
  std::this_thread::sleep_for(2 * stall_timeout);
}

/// Rank 0's standard output is a pipe that nobody reads at first.
void slow(runtime& host) {
  const auto sleeper = [] { return caf::behavior{[](int) { outlast_the_timeout(); }}; };
  host.run([&](caf::blocking_actor* self) {
    if (host.rank() != 1)
      return;
    self->send(host.system().spawn(sleeper), 0);
    host.workers().post(outlast_the_timeout);
    host.print(std::string(1 << 20, 'x'));
  });
  if (host.rank() == 1)
    outlast_the_timeout();
  host.quiesce();
}

void stopped_in_a_run(runtime& host) {
  host.run([&](caf::blocking_actor*) {
    host.all_gather(0);
    if (host.rank() == 1)
      std::raise(SIGSTOP);
  });
}

void stopped_before_the_shutdown(runtime& host) {
  host.quiesce();
  if (host.rank() == 1)
    std::raise(SIGSTOP);
  outlast_the_timeout();
  std::cout << "the host's own work is done\n" << std::flush;
}

void large_message(runtime& host) {
  using bytes = shared_array<std::byte>;
  const auto taker = [] {
    return caf::behavior{[](const bytes& given) { std::cout << given.size() << " bytes\n"; }};
  };
  const caf::actor last = host.all_gather(host.system().spawn(taker)).back();
  host.run([&](caf::blocking_actor* self) {
    if (host.rank() == 0)
      self->send(last, bytes(160'000'000));
  });
}

/// One class for all the kinds below. It acts by its name in the job.
class player final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    const std::string_view role = name();
    if (role == "source") {
      generate("numbers", [] { return std::optional{1}; });
    } else if (role == "blocked") {
      on_batch<int>("numbers", [this](int number) {
        request(used("server").front(), caf::infinite, number).await([](int) {});
      });
    } else if (role == "sink") {
      on_batch<int>("numbers", [](int) {});
    } else if (role == "asker") {
      request(used("server").front(), caf::infinite, 1).then([waiting = hold()](int) {});
    } else if (role == "deaf") {
      set_default_handler([this](caf::scheduled_actor*, caf::message_view&) {
        unanswered_.push_back(make_response_promise());
        return caf::result<caf::message>{caf::delegated<caf::message>{}};
      });
    } else if (role == "timed") {
      held_ = hold();
      delayed_send(this, 4 * stall_timeout, caf::close_atom::value);
    }
    return {[this](caf::close_atom) { held_.reset(); },
            [this](int) {
              unanswered_.push_back(make_response_promise());
              return caf::delegated<int>{};
            }};
  }

  hold_token held_;
  std::vector<caf::response_promise> unanswered_;
};

void register_players() {
  const port numbers = port_of<int>("numbers", "numbers", "");
  const call server{"server", "numbers", ""};
  for (kind each :
       {kind{.name = "source", .outputs = {numbers}},
        kind{.name = "relay", .inputs = {numbers}, .outputs = {numbers}, .calls = {server}},
        kind{.name = "sink", .inputs = {numbers}}, kind{.name = "client", .calls = {server}},
        kind{.name = "server", .serves = {"numbers", "evaluate", "tasks"}}}) {
    each.checkpoints = true;
    each.spawn = spawner<player>;
    register_kind(each);
  }
}

int play(const std::vector<std::string>& words) {
  register_players();
  register_evolution_kinds();
  register_farm_kinds();
  const std::map<std::string, std::function<void(runtime&)>> scenes{
      {"slow", slow},
      {"stopped_in_a_run", stopped_in_a_run},
      {"stopped_before_the_shutdown", stopped_before_the_shutdown},
      {"large_message", large_message},
      {"job", [&](runtime& host) { host.run(job::read(words.at(2))); }}};
  runtime host{
      {.progress = words.at(0) == "blocking" ? progress_mode::blocking : progress_mode::background,
       .slow_handler = 60s,
       .stall_timeout = words.at(1) == "large_message" ? 2 * stall_timeout : stall_timeout}};
  try {
    scenes.at(words.at(1))(host);
    return 0;
  } catch (const error& problem) {
    if (host.rank() == 0)
      std::cerr << problem.what() << '\n';
    return 1;
  }
}

}  // namespace
}  // namespace troupe::test

int main(int count, char** arguments) {
  return troupe::test::play({arguments + 1, arguments + count});
}
