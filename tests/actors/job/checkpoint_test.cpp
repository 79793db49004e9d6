#include <filesystem>
#include <fstream>

#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>

#include "tests/cluster/fixture.hpp"
#include "tests/scratch.hpp"

namespace troupe::test {
namespace {

using number = std::int64_t;
constexpr number lanes = 6;
constexpr number per_lane = 400;
constexpr number last = lanes * per_lane;

std::atomic<bool> stop_flag{false};
std::atomic<number> stop_after{0};  // How many more numbers this rank's sources make before that.
std::atomic<bool> saving_fails{false};

/// Emits 1 to `last` from lanes, which are dealt to the instances.
class dealer final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    for (auto lane = static_cast<number>(instance()); lane < lanes;
         lane += static_cast<number>(instances())) {
      number& made = made_[lane];
      if (const auto saved = resumed())
        saved->load("lane/" + std::to_string(lane), made);
      generate("numbers", [lane, &made]() -> std::optional<number> {
        if (--stop_after == 0)
          stop_flag = true;
        return made < per_lane ? std::optional{lane * per_lane + ++made} : std::nullopt;
      });
    }
    // With a stop to come, the job must not end first.
    if (instance() == 0 && stop_after > 0)
      waiting_ = hold();
    on_save([this](const checkpoint_writer& out) {
      for (const auto& [lane, made] : made_)
        out.save("lane/" + std::to_string(lane), made);
    });
    return {};
  }

  std::map<number, number> made_;
  hold_token waiting_;
};

class slow_relay final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    on_batch<number>("numbers", [this](number n) {
      offload(
          priority::normal, [] { std::this_thread::sleep_for(20us); },
          [this, n] { emit("numbers", n); });
    });
    return {};
  }
};

/// Counts how often it saw each number, in a large array, and writes a byte for each.
class ledger final : public job_actor {
 public:
  using job_actor::job_actor;

 private:
  caf::message_handler start() override {
    std::ranges::fill(seen_, 0);
    output_ = &create_output(parameters().get<std::string>("output"));
    if (const auto saved = resumed()) {
      saved->load("seen", seen_);
      saved->load_output("output", *output_);
    }
    report("resumed", std::ranges::count(seen_, 1));
    on_batch<number>("numbers", [this](number n) {
      ++seen_[n - 1];
      output_->write("x");
    });
    on_end("numbers", [this] { report("once", std::ranges::count(seen_, 1)); });
    on_save([this](const checkpoint_writer& out) {
      const auto save = [this, out] {
        out.save("seen", seen_);
        if (saving_fails)
          throw error{"no room"};
        out.save_output("output", *output_);
      };
      offload(priority::normal, save, [] {});
    });
    return {};
  }

  shared_array<number> seen_{last};
  atomic_file* output_ = nullptr;
};

const bool registered = [] {
  using type = parameter::type;
  const port numbers = port_of<number>("numbers", "numbers", "");
  register_kind({.name = "dealer",
                 .parameters = {{"data", type::input_path, ""},
                                {"flavour", type::text, "", value{"plain"}},
                                {.name = "colour", .free_on_resume = true}},
                 .outputs = {numbers},
                 .checkpoints = true,
                 .spawn = spawner<dealer>});
  register_kind({.name = "slow_relay",
                 .inputs = {numbers},
                 .outputs = {numbers},
                 .checkpoints = true,
                 .spawn = spawner<slow_relay>});
  register_kind({.name = "ledger",
                 .parameters = {{"output", type::output_path, ""}},
                 .inputs = {numbers},
                 .single = true,
                 .checkpoints = true,
                 .spawn = spawner<ledger>});
  return true;
}();

class checkpoints : public cluster_test {
 protected:
  checkpoints() {
    saving_fails = false;
    on_first_rank([&] { mine.write("data", "abc"); });
    work.options = {.quiet = true, .checkpoint = folder + "saved", .stop = &stop_flag};
    work.add("source", "dealer", each_rank).set("data", folder + "data");
    work.add("relay", "slow_relay", each_rank).in("numbers", "source.numbers");
    work.add("sink", "ledger", host.size() - 1)
        .in("numbers", "relay.numbers")
        .set("output", folder + "out");
  }

  ~checkpoints() override { host.quiesce(); }

  void on_first_rank(const std::function<void()>& step) {
    host.agree([&] {
      if (host.rank() == 0)
        step();
    });
  }

  /// Only rank 0 is asked to stop, after `count` of its numbers.
  job_result run(number count = 0) {
    stop_flag = false;
    stop_after = host.rank() == 0 ? count : 0;
    return host.run(work);
  }

  void interrupt(number count = 50) {
    EXPECT_THAT([&] { run(count); }, ThrowsMessage<stopped>(HasSubstr("--resume")));
    work.options.resume = true;
  }

  void expect_whole_result() {
    const value::table sink = run()["sink"];
    EXPECT_GE(sink.at("resumed").as<number>(), 40);
    EXPECT_EQ(sink.at("once").as<number>(), last);
    on_first_rank([&] {
      EXPECT_EQ(mine.read("out"), std::string(last, 'x'));
      EXPECT_FALSE(std::filesystem::exists(work.options.checkpoint));
    });
  }

  void expect_refusal(const std::string& cause) {
    EXPECT_THAT([&] { run(); }, ThrowsMessage<input_error>(HasSubstr(cause)));
  }

  /// Changes one byte of a file of the checkpoint. Doing it again repairs the file.
  void flip(const std::string& name, long offset) {
    on_first_rank([&] {
      std::string bytes = mine.read("saved/" + name);
      bytes.at(offset) ^= 1;
      mine.write("saved/" + name, bytes);
    });
  }

  const scratch mine;
  const std::string folder = host.all_gather(mine.path()).front();
  job work;
};

TEST_F(checkpoints, a_stopped_job_resumes_on_other_instances_with_each_item_once) {
  work.options.checkpoint_every = 2ms;
  interrupt();
  EXPECT_FALSE(std::filesystem::exists(folder + "out"));
  work["source"].on(0);
  work["relay"].on(host.size() - 1);
  interrupt(1);
  work["source"].on(each_rank);
  work["relay"].on(each_rank);
  expect_whole_result();
}

TEST_F(checkpoints, a_failed_checkpoint_leaves_the_one_before) {
  interrupt();
  saving_fails = true;
  EXPECT_THAT([&] { run(1); }, ThrowsMessage<error>(HasSubstr("no room")));
  saving_fails = false;
  expect_whole_result();
}

TEST_F(checkpoints, other_settings_and_input_are_refused_by_name) {
  interrupt();
  work.options.resume = false;
  expect_refusal("holds a checkpoint");
  work.options.resume = true;
  work.options.seed = 3;
  expect_refusal("job.seed was 0 and is now 3");
  work.options.seed = 0;
  work["source"].set("flavour", "mint");
  expect_refusal(R"(source.flavour was "plain" and is now "mint")");
  work["source"].set("flavour", "plain").set("colour", "red");
  on_first_rank([&] { mine.write("data", "abd"); });
  expect_refusal("data' differs");
  on_first_rank([&] { mine.write("moved", "abc"); });
  work["source"].set("data", folder + "moved");
  expect_whole_result();
}

TEST_F(checkpoints, damage_is_found) {
  interrupt();
  for (const auto& [name, offset, cause] : {std::tuple{"manifest", 0, "not a checkpoint"},
                                            {"manifest", 8, "has version 0"},
                                            {"manifest", 40, "checksum"},
                                            {"1.sink.0.troupe-part", 900, "'seen' has a wrong"}}) {
    flip(name, offset);
    expect_refusal(cause);
    flip(name, offset);
  }
  expect_whole_result();
}

TEST_F(checkpoints, a_time_limit_stops_with_a_checkpoint_or_fails_without) {
  work.options.time_limit = 10ms;
  EXPECT_THAT([&] { run(10 * last); }, ThrowsMessage<stopped>(HasSubstr("time limit")));
  work.options.checkpoint.clear();
  EXPECT_THAT([&] { run(10 * last); }, ThrowsMessage<error>(HasSubstr("with no checkpoint")));
}

TEST_F(checkpoints, what_cannot_resume_is_refused_at_the_start) {
  work["source"].set("data", "/dev/null");
  expect_refusal("must be a file");
  work.add("other", "counter");
  expect_refusal("kind 'counter' cannot take checkpoints");
  work.options = {.resume = true};
  expect_refusal("'resume' needs a checkpoint folder");
}

}  // namespace
}  // namespace troupe::test
