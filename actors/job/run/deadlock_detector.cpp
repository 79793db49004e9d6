#include "actors/job/run/deadlock_detector.hpp"

#include <caf/send.hpp>
#include <fmt/format.h>

#include "actors/job/run/collectives.hpp"

namespace troupe::jobs {

namespace {

using namespace std::chrono_literals;

/// A longer time between two readings means that the job was suspended.
constexpr std::chrono::duration<double> longest_step = 2s;

constexpr std::size_t most_lines = 40;
constexpr std::size_t most_ranks_named = 8;

std::string name_ranks(const std::vector<int>& ranks) {
  const std::size_t named = std::min(ranks.size(), most_ranks_named);
  return fmt::format("rank{} {}{}", ranks.size() == 1 ? "" : "s",
                     fmt::join(std::span{ranks}.first(named), ", "),
                     named < ranks.size() ? fmt::format(" and {} more", ranks.size() - named) : "");
}

}  // namespace

deadlock_detector::reading deadlock_detector::read() {
  const clock::time_point now = clock::now();
  const std::chrono::duration<double> step = now - std::exchange(last_reading_, now);
  const bool working = run_.outside_work > 0;
  cluster::activity activity = cluster::node::of(run_.host).activity_so_far();
  activity.pending |= working;
  return {activity, std::min(step, longest_step).count()};
}

void deadlock_detector::judge(const std::vector<reading>& all) {
  cluster::activity total;
  for (const reading& each : all)
    total.add(each.activity);
  const bool unchanged = std::exchange(last_total_, total) == total;
  const bool overlooked = std::exchange(overlooking_, false);
  if (!total.is_still() || !(unchanged || overlooked))
    still_seconds_ = 0;
  else if (unchanged)
    still_seconds_ += all.front().seconds;

  const double timeout = cluster::node::of(run_.host).layout().stall_timeout.count();
  if (still_seconds_ >= timeout) {
    throw error{
        fmt::format("the job is stuck: nothing has happened for {:g} s, and nothing is "
                    "pending (runtime.stall_timeout sets the limit){}",
                    timeout, describe_waits())};
  }
}

void deadlock_detector::wait_until(const std::function<bool()>& done) {
  cluster::node& node = cluster::node::of(run_.host);
  for (;;) {
    node.wait([&] { return done() || node.interrupted(); }, 1s);
    bool all_done = true;
    std::vector<reading> all;
    for (const auto& [is_done, theirs] : gather_or_fail(run_.host, std::pair{done(), read()})) {
      all_done &= is_done;
      all.push_back(theirs);
    }
    if (all_done)
      return;
    judge(all);
  }
}

std::map<std::size_t, std::string> deadlock_detector::ask_actors() const {
  struct replies {
    std::mutex mutex;
    std::map<std::size_t, std::string> answers;
    std::atomic<std::size_t> count{0};
  };
  cluster::node& node = cluster::node::of(run_.host);
  const auto shared = std::make_shared<replies>();
  std::unique_lock run_lock{run_.mutex};
  for (const std::size_t index : run_.waiting) {
    std::vector<std::string_view> names;
    for (const std::size_t earlier : run_.plan[index].after)
      names.push_back(run_.plan[earlier].name);
    shared->answers[index] = fmt::format("the end of '{}'", fmt::join(names, "', '"));
  }
  run_lock.unlock();
  const std::map<std::size_t, std::string> unstarted = shared->answers;
  shared->count = unstarted.size();
  for (const auto& [index, actor] : actors_) {
    if (unstarted.contains(index))
      continue;
    caf::anon_send(actor, wait_query{[shared, &node, position = index](std::string waits) {
                     const std::lock_guard lock{shared->mutex};
                     shared->answers[position] = std::move(waits);
                     ++shared->count;
                     node.notify();
                   }});
  }
  node.wait([&] { return shared->count == actors_.size(); }, 2s);
  const std::lock_guard lock{shared->mutex};
  for (const auto& [index, actor] : actors_)
    shared->answers.try_emplace(index, "the answer to a request, and takes no message until then");
  return shared->answers;
}

/// Collective. Instances that wait for the same share a line.
std::string deadlock_detector::describe_waits() const {
  std::map<std::pair<std::size_t, std::string>, std::vector<int>> lines;
  int rank = 0;
  for (const auto& theirs : gather_or_fail(run_.host, ask_actors())) {
    for (const auto& [actor, waits] : theirs)
      if (!waits.empty())
        lines[{actor, waits}].push_back(rank);
    ++rank;
  }
  std::string text;
  std::size_t written = 0;
  for (const auto& [what, ranks] : lines) {
    if (written++ == most_lines)
      return text + fmt::format("\n  and {} more", lines.size() - most_lines);
    text += fmt::format("\n  actor '{}' on {} waits for {}", run_.plan[what.first].name,
                        name_ranks(ranks), what.second);
  }
  return text;
}

}  // namespace troupe::jobs
