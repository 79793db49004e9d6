#include <algorithm>
#include <ctime>
#include <numeric>

#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/tasks.hpp>

#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

const task_type<long(int)> fib{"fib", [](task_context& context, int n) -> long {
                                 if (n < 2)
                                   return n;
                                 const auto first = context.spawn(fib(n - 1));
                                 const auto second = context.spawn(fib(n - 2));
                                 return second.get() + first.get();
                               }};

const task_type<int(int)> descend{"descend", [](task_context& context, int depth) -> int {
                                    return depth == 0 ? 0
                                                      : 1 + context.spawn(descend(depth - 1)).get();
                                  }};

const task_type<int()> where{"where", [](task_context& context) { return context.rank(); }};

const task_type<void(const std::string&)> fault{"fault",
                                                [](task_context&, const std::string& sort) {
                                                  if (sort == "input")
                                                    throw input_error{{"data", 3, 1}, "bad"};
                                                  throw std::runtime_error{"boom"};
                                                }};

const task_type<void(int)> nap{"nap", [](task_context&, int milliseconds) {
                                 std::this_thread::sleep_for(milliseconds * 1ms);
                               }};

template <class Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!holds() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(1ms);
  return holds();
}

class task_tree : public cluster_test {
 protected:
  explicit task_tree(const runtime_options& options = {.threads = 1}) : cluster_test{options} {}

  /// Calls `body` in a task that keeps rank 0's only slot, so that what it spawns must be stolen.
  void while_rank_0_is_busy(const std::function<void(task_context&)>& body) {
    const task_type<void()> busy{"busy", body};
    if (host.rank() == 0)
      scheduler.submit_detached(busy());
    scheduler.finish();
  }

  task_scheduler scheduler{host};
};

TEST_F(task_tree, tasks_that_wait_for_their_children_need_only_one_worker) {
  if (host.rank() == 0) {
    const task_future<long> answer = scheduler.submit(fib(20), {.level = priority::high});
    EXPECT_EQ(answer.get(), 6765);
  }
  const task_statistics all = scheduler.finish();
  EXPECT_EQ(all.tasks, 21891U);
  EXPECT_EQ(all.steal_messages > 0, host.size() > 1);
}

TEST_F(task_tree, waits_nest_deeper_than_one_stack_holds) {
  if (host.rank() == 0) {
    EXPECT_EQ(scheduler.submit(descend(20'000)).get(), 20'000);
  }
}

TEST_F(task_tree, each_task_runs_exactly_once_whichever_rank_submits_it) {
  constexpr int count = 20'000;
  std::vector<int> ran;
  const task_type<void(int)> mark{"mark", [&](task_context& context, int id) {
                                    ran.push_back(id);
                                    if (id < count / 2)
                                      context.spawn_detached(mark(id + (count / 2)));
                                  }};
  scheduler.finish();
  for (int id = 0; id < count / 2; ++id)
    if ((id < 100 ? id % host.size() : host.size() - 1) == host.rank())
      scheduler.submit_detached(mark(id), {.level = static_cast<priority>(id % 3)});
  EXPECT_EQ(scheduler.finish().tasks, count);
  std::vector<int> all;
  for (const std::vector<int>& share : host.all_gather(ran))
    all.insert(all.end(), share.begin(), share.end());
  std::ranges::sort(all);
  std::vector<int> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(all, expected);
}

TEST_F(task_tree, a_single_task_behind_a_long_one_is_stolen_and_its_future_resolves) {
  NEEDS_SEVERAL_RANKS();
  while_rank_0_is_busy([](task_context& context) {
    for (int round = 0; round < 10; ++round) {
      const auto rank = context.spawn(where());
      ASSERT_TRUE(eventually([&] { return rank.ready(); }));
      EXPECT_NE(rank.get(), 0);
    }
  });
}

TEST_F(task_tree, large_arrays_and_actor_handles_cross_with_a_task) {
  NEEDS_SEVERAL_RANKS();
  using cargo = std::pair<caf::actor, std::vector<double>>;
  const task_type<cargo(cargo)> echo{"echo", [](task_context&, cargo held) { return held; }};
  const cargo sent{host.system().spawn(mirror), std::vector(500'000, 0.5)};
  scheduler.finish();
  while_rank_0_is_busy([&](task_context& context) {
    const auto back = context.spawn(echo(sent));
    ASSERT_TRUE(eventually([&] { return back.ready(); }));
    EXPECT_TRUE(back.get() == sent);
  });
}

TEST_F(task_tree, an_exception_crosses_ranks_and_names_its_rank_and_type) {
  NEEDS_SEVERAL_RANKS();
  while_rank_0_is_busy([](task_context& context) {
    const auto plain = context.spawn(fault("plain"));
    const auto input = context.spawn(fault("input"));
    ASSERT_TRUE(eventually([&] { return plain.ready() && input.ready(); }));
    EXPECT_THAT([&] { plain.get(); },
                ThrowsMessage<error>(testing::MatchesRegex("rank [1-9], task 'fault': boom")));
    EXPECT_THAT([&] { input.get(); }, ThrowsMessage<input_error>(testing::StrEq("data:3:1: bad")));
  });
}

TEST_F(task_tree, a_type_that_the_thief_lacks_is_an_error) {
  NEEDS_SEVERAL_RANKS();
  while_rank_0_is_busy([](task_context& context) {
    const task_type<void()> local{"local", [](task_context&) {}};
    const auto stolen = context.spawn(local());
    ASSERT_TRUE(eventually([&] { return stolen.ready(); }));
    EXPECT_THAT([&] { stolen.get(); }, ThrowsMessage<error>(HasSubstr("not registered")));
  });
}

TEST_F(task_tree, continuations_chain_and_pass_exceptions_on) {
  const auto text = scheduler.submit(fib(10)).then(
      [](task_context&, long number) { return std::to_string(number); });
  EXPECT_EQ(text.get(), "55");
  const auto late = text.then(
      [](task_context& context, const std::string& digits) { context.spawn(fault(digits)).get(); });
  const auto skipped = late.then([](task_context&) { ADD_FAILURE(); });
  EXPECT_THAT([&] { skipped.get(); },
              ThrowsMessage<error>(testing::MatchesRegex("rank ., task 'fault': boom")));
}

TEST_F(task_tree, a_detached_exception_cancels_the_rest_and_fails_every_rank) {
  const task_type<void()> endless{"endless", [](task_context& context) {
                                    EXPECT_TRUE(eventually([&] { return !!context.cancelled(); }));
                                  }};
  scheduler.finish();
  if (host.rank() == 0) {
    scheduler.submit_detached(fault("plain"));
    for (int count = 0; count < 100; ++count)
      scheduler.submit_detached(endless());
  }
  EXPECT_THAT([&] { scheduler.finish(); }, ThrowsMessage<error>(HasSubstr("task 'fault': boom")));
  EXPECT_LE(scheduler.finish().tasks, host.size());
  EXPECT_EQ(scheduler.submit(fib(5)).get(), 5);
}

TEST_F(task_tree, misuse_is_refused) {
  EXPECT_THAT([&] { scheduler.submit_detached(where(), {.cores = 0}); },
              ThrowsMessage<error>(HasSubstr("at least one core")));
  EXPECT_THAT([] { task_type<void()>("fib", [](task_context&) {}); },
              ThrowsMessage<error>(HasSubstr("already a task type named 'fib'")));
}

TEST_F(task_tree, priority_goes_first_then_the_newest_spawned_then_the_oldest_submitted) {
  if (host.size() > 1)
    GTEST_SKIP() << "thieves would change the order";
  std::string order;
  const task_type<void(char)> note{"note", [&](task_context&, char mark) { order += mark; }};
  while_rank_0_is_busy([&](task_context& context) {
    context.spawn_detached(note('f'), {.level = priority::low});
    scheduler.submit_detached(note('d'));
    scheduler.submit_detached(note('e'));
    context.spawn_detached(note('c'));
    context.spawn_detached(note('b'));
    scheduler.submit_detached(note('a'), {.level = priority::high});
  });
  EXPECT_EQ(order, "abcdef");
}

TEST_F(task_tree, ranks_are_silent_and_idle_while_the_only_task_sleeps) {
  const task_statistics before = scheduler.finish();
  const std::clock_t start = std::clock();
  if (host.rank() == 0)
    scheduler.submit_detached(nap(1000));
  const task_statistics after = scheduler.finish();
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 4);
  EXPECT_LE(after.steal_messages - before.steal_messages, 20U);
}

class wide_tasks : public task_tree {
 protected:
  wide_tasks() : task_tree{{.threads = 4}} {}
};

TEST_F(wide_tasks, running_tasks_fill_the_slots_but_never_exceed_them) {
  std::mutex mutex;
  unsigned used = 0;
  unsigned most = 0;
  const auto occupy = [&](unsigned cores) {
    std::unique_lock lock{mutex};
    most = std::max(most, used += cores);
    lock.unlock();
    std::this_thread::sleep_for(200us);
    lock.lock();
    used -= cores;
  };
  const task_type<void(unsigned)> wide{"wide", [&](task_context& context, unsigned wanted) {
                                         EXPECT_EQ(context.cores(), std::min(wanted, 4U));
                                         occupy(context.cores());
                                         context.spawn(fib(3)).get();
                                         occupy(context.cores());
                                       }};
  scheduler.finish();
  for (unsigned count = 0; host.rank() == 0 && count < 300; ++count)
    scheduler.submit_detached(wide(1 + (count % 6)), {.cores = 1 + (count % 6)});
  EXPECT_EQ(scheduler.finish().tasks, 300U * 6);
  EXPECT_EQ(std::ranges::max(host.all_gather(most)), 4U);
}

TEST_F(wide_tasks, as_many_tasks_as_slots_run_at_once) {
  std::atomic<int> arrived{0};
  const task_type<void()> meet{"meet", [&](task_context&) {
                                 ++arrived;
                                 EXPECT_TRUE(eventually([&] { return arrived >= 4; }));
                               }};
  scheduler.finish();
  for (int count = 0; count < 4; ++count)
    scheduler.submit_detached(meet());
  EXPECT_THAT(scheduler.finish().tasks_by_rank, testing::Each(4U));
}

TEST_F(wide_tasks, a_task_that_fits_nowhere_is_not_passed_around) {
  scheduler.finish();
  scheduler.submit_detached(nap(300));
  if (host.rank() == 0)
    scheduler.submit_detached(nap(1), {.cores = 4});
  EXPECT_LE(scheduler.finish().steal_messages, 100U);
}

class blocking_tasks : public task_tree {
 protected:
  blocking_tasks() : task_tree{{.threads = 2, .progress = progress_mode::blocking}} {}
};

TEST_F(blocking_tasks, a_wait_on_the_creating_thread_moves_messages) {
  EXPECT_EQ(scheduler.submit(fib(15 + host.rank())).get(),
            (std::array{610, 987, 1597}[host.rank()]));
}

class fib_summer final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    const task_client client{*this, used("tasks")};
    for (int n = 0; n < 15; ++n)
      client.submit(fib(n), {}, [this](long result) { report("sum", sum_ += result); });
    if (parameters().get<bool>("fault"))
      client.submit(fault("plain"), {}, [] { ADD_FAILURE(); });
    return {};
  }

  std::int64_t sum_ = 0;
};

class task_jobs : public cluster_test {
 protected:
  task_jobs() {
    register_task_kinds();
    if (find_kind("fib_summer") == nullptr)
      register_kind({.name = "fib_summer",
                     .parameters = {{"fault", parameter::type::boolean, "", value{false}}},
                     .calls = {{"tasks", "tasks", ""}},
                     .spawn = spawner<fib_summer>});
    work.add("workers", "tasks");
    work.add("sum", "fib_summer", 0).uses("tasks", "workers");
  }

  void expect_results() {
    const job_result result = host.run(work);
    EXPECT_EQ(result["sum"].at("sum").as<std::int64_t>(), 986);
    EXPECT_EQ(result["workers"].at("tasks").as<std::int64_t>(), 3177);
  }

  job work;
};

TEST_F(task_jobs, a_client_gets_its_results_and_the_kind_counts_every_task) {
  expect_results();
  EXPECT_EQ(host.run(work)["workers"].at("steal_messages").as<std::int64_t>() > 0, host.size() > 1);
  work["workers"].on(host.size() - 1);
  expect_results();
}

TEST_F(task_jobs, a_task_that_throws_fails_the_job_and_the_next_job_runs) {
  work["sum"].set("fault", true);
  EXPECT_THAT([&] { host.run(work); }, ThrowsMessage<error>(HasSubstr("task 'fault': boom")));
  work["sum"].set("fault", false);
  expect_results();
}

}  // namespace
}  // namespace troupe::test
