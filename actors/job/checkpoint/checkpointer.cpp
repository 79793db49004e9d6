#include "actors/job/checkpoint/checkpointer.hpp"

#include <caf/send.hpp>
#include <fmt/format.h>

#include "actors/job/checkpoint/part.hpp"
#include "actors/job/run/collectives.hpp"
#include "actors/job/run/deadlock_detector.hpp"
#include "actors/job/run/protocol.hpp"
#include "base/core/messages.hpp"
#include "base/trace/trace.hpp"

namespace troupe::jobs {

checkpointer::checkpointer(run_state& run) : run_{run} {
  std::optional<manifest> found;
  run.host.agree([&] {
    if (run.host.rank() == 0)
      found = claim_folder();
  });
  found = cluster::local_rank::of(run.host).broadcast(found);
  if (!found)
    return;
  serial_ = found->serial;
  for (const planned_actor& actor : run.plan) {
    run.resumed.emplace_back(std::make_shared<saved_actor>(run.options.checkpoint,
                                                           std::move(found->actors[actor.name])));
  }
}

std::optional<manifest> checkpointer::claim_folder() {
  const std::string& path = run_.options.checkpoint;
  identifier& current = identifier_.emplace(run_.plan, run_.options.seed);
  const checkpoint_folder& folder = folder_.emplace(path);
  std::optional<manifest> found = folder.read();
  if (found && !run_.options.resume) {
    throw input_error{{path},
                      "the folder holds a checkpoint; pass --resume to go on from it, or remove it "
                      "to start again"};
  }
  if (found)
    current.require_same(found->identity, path);
  if (run_.options.resume && !run_.options.quiet && (found || !folder.has_journal())) {
    run_.host.log(found ? fmt::format("Resuming from checkpoint {} in {}\n", found->serial, path)
                        : fmt::format("No checkpoint in {} yet, so the job starts\n", path));
  }
  return found;
}

bool checkpointer::take(const local_instances& actors, bool stopping) {
  const base::trace::span traced{&run_.host, base::trace::activity::checkpoint, "checkpoint"};
  const auto tell_all = [&](rest_order order) {
    for (const auto& [index, actor] : actors)
      caf::anon_send(actor, order);
  };
  await(actors, [&](instance_id index) { caf::anon_send(actors.at(index), rest_order::pause); });
  if (reduce_or_fail(run_.host, run_.closing.load(), [](bool& any, bool other) { any |= other; })) {
    tell_all(rest_order::go_on);
    return false;
  }
  manifest next = save(actors);
  if (!stopping)
    tell_all(rest_order::go_on);
  run_.host.agree([&] {
    if (!folder_ || !identifier_)
      return;
    run_.require_needed_ranks();
    cluster::local_rank::of(run_.host).call_aside([&, &folder = *folder_, &current = *identifier_] {
      next.identity = current.so_far();
      folder.replace(next);
    });
  });
  serial_ = next.serial;
  return true;
}

manifest checkpointer::save(const local_instances& actors) {
  manifest next{.serial = serial_ + 1};
  std::map<instance_id, std::shared_ptr<part_writer>> parts;
  await(actors, [&](instance_id index) {
    const auto part = parts[index] = std::make_shared<part_writer>(
        run_.options.checkpoint,
        checkpoint_folder::part_name(next.serial, run_.plan[index.first].name, index.second));
    caf::anon_send(actors.at(index), save_order{part});
  });
  std::map<instance_id, section_index> mine;
  try {
    cluster::local_rank::of(run_.host).call_aside([&] {
      for (const auto& [index, part] : parts)
        mine[index] = part->commit();
    });
  } catch (const std::exception&) {
    run_.host.fail(failure::current());
  }
  std::erase_if(mine, [](const auto& part) { return part.second.empty(); });
  for (const planned_actor& planned : run_.plan)
    next.actors[planned.name];
  for (auto& [index, sections] :
       reduce_or_fail(run_.host, mine, [](auto& into, auto& other) { into.merge(other); })) {
    const std::string& name = run_.plan[index.first].name;
    next.actors[name].merge(sections);
    if (!sections.empty())
      base::fail("two instances of actor '{}' saved the key '{}'", name, sections.begin()->first);
  }
  return next;
}

/// Collective. Starts a step on each local instance, and waits until all ranks' have done it.
void checkpointer::await(const local_instances& actors,
                         const std::function<void(instance_id)>& start) {
  run_.awaited = actors.size();
  for (const auto& [index, actor] : actors)
    start(index);
  deadlock_detector{run_, actors}.wait_until([this] { return run_.awaited == 0; });
}

void checkpointer::discard() {
  run_.host.agree([this] {
    if (folder_)
      folder_->clear();
    folder_.reset();
  });
}

}  // namespace troupe::jobs
