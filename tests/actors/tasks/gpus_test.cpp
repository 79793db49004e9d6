// Tasks that hold GPUs, which only CUDA_VISIBLE_DEVICES pretends to have.

#include <array>
#include <atomic>
#include <cstdlib>

#include <troupe/tasks.hpp>

#include "cluster/runtime/simulation.hpp"
#include "tests/cluster/fixture.hpp"

namespace troupe::test {
namespace {

class gpus_in_process : public testing::Test {
 protected:
  gpus_in_process() { setenv("CUDA_VISIBLE_DEVICES", "4,6,7", 1); }
  ~gpus_in_process() override { unsetenv("CUDA_VISIBLE_DEVICES"); }

  static void run(const std::function<void(task_scheduler&)>& on_rank_0) {
    cluster::run_in_process({2, 100us}, {.threads = 4}, [&](runtime& host) {
      task_scheduler scheduler{host};
      if (host.rank() == 0)
        on_rank_0(scheduler);
      scheduler.finish();
    });
  }
};

TEST_F(gpus_in_process, tasks_of_any_size_never_overfill_a_gpu) {
  std::array<std::atomic<int>, 3> quarters{};
  const task_type<std::size_t(int)> hold{"hold", [&](task_context& context, int share) {
                                           for (const int gpu : context.gpus())
                                             EXPECT_LE(quarters.at(gpu) += share, 4);
                                           std::this_thread::sleep_for(1ms);
                                           for (const int gpu : context.gpus())
                                             quarters.at(gpu) -= share;
                                           return context.gpus().size();
                                         }};
  run([&](task_scheduler& scheduler) {
    std::vector<std::pair<double, task_future<std::size_t>>> futures;
    for (std::size_t each = 0; each < 150; ++each) {
      const double gpus = std::array{0.25, 1.0, 0.0, 0.5, 2.0, 0.25, 3.0}.at(each % 7);
      futures.emplace_back(
          gpus, scheduler.submit(hold(static_cast<int>(4 * std::min(gpus, 1.0))), {.gpus = gpus}));
    }
    for (const auto& [gpus, future] : futures)
      EXPECT_EQ(future.get(), std::ceil(gpus));
  });
}

TEST_F(gpus_in_process, what_would_wait_for_ever_is_refused) {
  const task_type<void()> leaf{"leaf", [](task_context&) {}};
  const task_type<void()> parent{
      "parent", [&](task_context& context) { context.spawn(leaf(), {.gpus = 3}).get(); }};
  run([&](task_scheduler& scheduler) {
    EXPECT_THAT([&] { scheduler.submit_detached(leaf(), {.gpus = 4}); },
                ThrowsMessage<input_error>(HasSubstr("no host has more than 3")));
    EXPECT_THAT([&] { scheduler.submit(parent(), {.gpus = 1}).get(); },
                ThrowsMessage<error>(HasSubstr("holds GPUs cannot wait")));
    scheduler.submit(parent()).get();
  });
}

}  // namespace
}  // namespace troupe::test
