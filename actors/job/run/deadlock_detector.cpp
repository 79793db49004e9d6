#include "actors/job/run/deadlock_detector.hpp"

#include <caf/send.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "actors/job/run/collectives.hpp"
#include "actors/job/run/protocol.hpp"
#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace {

using namespace std::chrono_literals;

/// A longer time between two readings means that the job was suspended.
constexpr std::chrono::duration<double> longest_step = 2s;

constexpr std::size_t most_lines = 40;

}  // namespace

deadlock_detector::reading deadlock_detector::read() {
  const clock::time_point now = clock::now();
  const std::chrono::duration<double> step = now - std::exchange(last_reading_, now);
  const bool working = run_.outside_work > 0;
  cluster::activity activity = cluster::local_rank::of(run_.host).activity_so_far();
  activity.pending |= working;
  return {activity, std::min(step, longest_step).count()};
}

void deadlock_detector::judge(const reading& all) {
  const cluster::activity& total = all.activity;
  const bool unchanged = std::exchange(last_total_, total) == total;
  const bool overlooked = std::exchange(overlooking_, false);
  if (!total.is_still() || !(unchanged || overlooked))
    still_seconds_ = 0;
  else if (unchanged)
    still_seconds_ += all.seconds;

  const double timeout = cluster::local_rank::of(run_.host).stall_timeout().count();
  if (still_seconds_ >= timeout) {
    base::fail(
        "the job is stuck: nothing has happened for {:g} s, and nothing is pending "
        "(runtime.stall_timeout sets the limit){}",
        timeout, describe_waits());
  }
}

void deadlock_detector::wait_until(const std::function<bool()>& done) {
  cluster::local_rank& here = cluster::local_rank::of(run_.host);
  for (;;) {
    here.wait([&] { return done() || here.interrupted(); }, 1s);
    const auto [all_done, all] =
        reduce_or_fail(run_.host, std::pair{done(), read()}, [](auto& into, const auto& other) {
          into.first &= other.first;
          into.second.add(other.second);
        });
    if (all_done)
      return;
    judge(all);
  }
}

std::map<instance_id, std::string> deadlock_detector::ask_actors() const {
  cluster::local_rank& here = cluster::local_rank::of(run_.host);
  std::map<instance_id, cluster::completion<std::string>> replies;
  std::unique_lock lock{run_.mutex};
  const std::set<std::size_t> unstarted = run_.waiting;
  lock.unlock();
  for (const auto& [index, actor] : actors_) {
    const auto& reply = replies.emplace(index, here).first->second;
    const auto name_of = [this](std::size_t earlier) { return run_.plan[earlier].name; };
    const std::vector<std::string> names = base::texts_of(run_.plan[index.first].after, name_of);
    if (unstarted.contains(index.first))
      reply(fmt::format("the end of '{}'", fmt::join(names, "', '")));
    else
      caf::anon_send(actor, wait_query{reply});
  }
  const auto is_ready = [](const auto& entry) { return entry.second.ready(); };
  here.wait([&] { return std::ranges::all_of(replies, is_ready); }, 2s);
  std::map<instance_id, std::string> answers;
  for (const auto& [index, reply] : replies) {
    answers[index] =
        reply.ready() ? reply.result() : "the answer to a request, and takes no message until then";
  }
  return answers;
}

/// Collective. Instances that wait for the same share a line.
std::string deadlock_detector::describe_waits() const {
  using ranks_by_wait = std::map<std::pair<std::size_t, std::string>, std::vector<int>>;
  ranks_by_wait own;
  for (const auto& [index, waits] : ask_actors()) {
    if (!waits.empty())
      own[{index.first, waits}] = {run_.host.rank()};
  }
  const ranks_by_wait lines =
      reduce_or_fail(run_.host, own, [](ranks_by_wait& into, const ranks_by_wait& other) {
        for (const auto& [what, ranks] : other) {
          std::ranges::copy(ranks, std::back_inserter(into[what]));
          std::ranges::sort(into[what]);
        }
      });
  std::string text;
  std::size_t written = 0;
  for (const auto& [what, ranks] : lines) {
    if (written++ == most_lines)
      return text + fmt::format("\n  and {} more", lines.size() - most_lines);
    text += fmt::format("\n  actor '{}' on rank{} {} waits for {}", run_.plan[what.first].name,
                        ranks.size() == 1 ? "" : "s", base::list_some(ranks, 8), what.second);
  }
  return text;
}

}  // namespace troupe::jobs
