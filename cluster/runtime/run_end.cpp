// What the ranks do together once a run has gone quiet: they choose one failure, look for group
// operations that cannot finish, and remove what a failed run would leave to the next.

#include <caf/send.hpp>
#include <cereal/types/set.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include "cluster/runtime/node.hpp"
#include "cluster/services/service.hpp"

namespace troupe::cluster {

namespace {

/// A rank's failure, if it has one.
struct candidate {
  std::optional<failure> cause;
  int rank = 0;

  /// Bad input is the likelier root cause. Otherwise the lowest rank's stands.
  void keep_likelier(candidate& other) {
    if (other.cause &&
        (!cause || std::pair{other.cause->status, rank} > std::pair{cause->status, other.rank}))
      *this = std::move(other);
  }

  void serialize(auto& archive) { archive(cause, rank); }
};

struct end_of_run {
  candidate failed;
  group_roster::summary groups;
  activity total;

  void add(end_of_run& other) {
    failed.keep_likelier(other.failed);
    groups.add(other.groups);
    total.add(other.total);
  }

  void serialize(auto& archive) { archive(failed, groups, total); }
};

void send_to_service(const runtime& host, leftovers old) {
  caf::anon_send(caf::actor_cast<caf::actor>(service_of(host, host.rank())), std::move(old));
}

}  // namespace

std::optional<failure> node::choose_failure(const std::optional<failure>& mine) {
  auto [chosen, where] =
      all_reduce(candidate{mine, rank()}, std::mem_fn(&candidate::keep_likelier));
  if (chosen && where != 0)
    chosen->message += fmt::format(" (on rank {})", where);
  return chosen;
}

std::optional<failure> node::conclude(collective call, std::uint64_t run,
                                      const std::optional<failure>& mine) {
  auto [failed, groups, total] =
      all_reduce(end_of_run{{mine, rank()}, groups_.summarize(), activity_so_far()},
                 std::mem_fn(&end_of_run::add));
  std::optional<failure> chosen = std::move(failed.cause);

  std::vector<member_status> members;
  if (groups.any_waits || (chosen && groups.any_member)) {
    for (const std::vector<member_status>& theirs : owner_.all_gather(groups_.members()))
      members.insert(members.end(), theirs.begin(), theirs.end());
  }
  if (const auto operation = chosen ? std::nullopt : find_unfinished(members, total.is_still())) {
    if (operation->is_impossible)
      chosen = failure{exit_status::failed, operation->description};
    else if (call == collective::end_run && rank() == 0)
      warn("the run has ended, but " + operation->description);
  }

  if (chosen) {
    remove_failed_run(run, members);
    name_rank_without_file(*chosen);
  } else if (groups.any_member && total.is_still()) {
    send_to_service(owner_, {groups_.next_epoch(groups.unstarted), std::move(groups.alive)});
  }
  if (!groups.any_waits)
    groups_.forget_dead();
  return chosen;
}

void node::remove_failed_run(std::uint64_t run, const std::vector<member_status>& members) {
  const std::set<group_id> intact = find_intact(members);
  groups_.break_all_but(intact);
  const completion removed{*this};
  leftovers old{.epoch = groups_.next_epoch({}), .failed_run = run, .on_removed = removed};
  for (const group_id& group : intact)
    old.kept.insert(group.name);
  send_to_service(owner_, std::move(old));
  wait([&] { return removed.ready(); }, options_.drain_timeout);
  meet(collective::reduce);  // No rank starts its next run before that is done everywhere.
}

/// Bad input names no rank, but for a file that only some can see, that is the cause.
void node::name_rank_without_file(failure& cause) {
  const std::size_t path_end = cause.message.find(": cannot open: ");
  if (cause.status != exit_status::bad_input || path_end == std::string::npos ||
      cause.message.find("rank ", path_end) != std::string::npos)
    return;
  const std::vector<int> problems =
      owner_.all_gather(access(cause.message.substr(0, path_end).c_str(), R_OK));
  const auto blind = std::ranges::find(problems, -1);
  const auto seeing = std::ranges::find(problems, 0);
  if (blind != problems.end() && seeing != problems.end()) {
    cause.message += fmt::format(" (on rank {}; rank {} can read it)", blind - problems.begin(),
                                 seeing - problems.begin());
  }
}

}  // namespace troupe::cluster
