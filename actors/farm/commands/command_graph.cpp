#include "actors/farm/commands/command_graph.hpp"

namespace troupe::farm {

namespace {

std::uint32_t take_first(std::deque<std::uint32_t>& queue) {
  const std::uint32_t first = queue.front();
  queue.pop_front();
  return first;
}

}  // namespace

command_graph::command_graph(const std::vector<command>& commands, const std::vector<history>& past,
                             bool redo_failed)
    : commands_{commands}, entries_(commands.size()) {
  for (std::size_t each = 0; each < past.size(); ++each) {
    const auto& [result, lost] = past[each];
    entry& made = entries_[each];
    made.resumed = result && (result->succeeded() || !redo_failed);
    counts_.resumed += made.resumed ? 1 : 0;
    if (made.resumed || lost >= most_lost_attempts) {
      made.result = result.value_or(outcome{outcome::cause::given_up, lost});
      made.now = made.result.succeeded() ? state::succeeded : state::failed;
    } else {
      made.suspect = lost == most_lost_attempts - 1;
    }
  }
  for (std::uint32_t each = 0; each < commands.size(); ++each) {
    entries_[each].unmet = static_cast<std::uint32_t>(commands[each].after.size());
    for (const std::uint32_t needed : commands[each].after)
      entries_[needed].dependents.push_back(each);
  }
  for (std::uint32_t each = 0; each < commands.size(); ++each) {
    const state now = entries_[each].now;
    if (now == state::succeeded || now == state::failed)
      propagate(each);
    else if (commands[each].after.empty())
      make_ready(each);
  }
}

std::optional<std::uint32_t> command_graph::release() {
  std::optional<std::uint32_t> next;
  if (!suspects_.empty() && !suspect_out_) {
    suspect_out_ = true;
    next = take_first(suspects_);
  }
  for (auto& queue : ready_) {
    if (!next && !queue.empty())
      next = take_first(queue);
  }
  if (next)
    entries_[*next].now = state::released;
  return next;
}

void command_graph::settle(std::uint32_t position, const outcome& result) {
  entry& settled = entries_[position];
  settled.result = result;
  settled.now = result.succeeded() ? state::succeeded : state::failed;
  if (settled.suspect)
    suspect_out_ = false;
  propagate(position);
}

void command_graph::halt(std::uint32_t position) {
  entries_[position].now = state::halted;
  ++counts_.skipped;
}

void command_graph::halt_waiting() {
  ready_ = {};
  suspects_.clear();
  for (std::uint32_t each = 0; each < entries_.size(); ++each) {
    if (entries_[each].now == state::waiting)
      halt(each);
  }
}

void command_graph::make_ready(std::uint32_t position) {
  const auto level = static_cast<std::size_t>(commands_[position].level);
  (entries_[position].suspect ? suspects_ : ready_[level]).push_back(position);
}

void command_graph::propagate(std::uint32_t position) {
  if (entries_[position].now == state::succeeded) {
    ++counts_.succeeded;
    for (const std::uint32_t each : entries_[position].dependents) {
      if (--entries_[each].unmet == 0 && entries_[each].now == state::waiting)
        make_ready(each);
    }
    return;
  }
  ++counts_.failed;
  for (std::deque<std::uint32_t> blocked{position}; !blocked.empty();) {
    for (const std::uint32_t each : entries_[take_first(blocked)].dependents) {
      if (entries_[each].now != state::waiting)
        continue;
      entries_[each].now = state::skipped;
      entries_[each].blocker = position;
      ++counts_.skipped;
      blocked.push_back(each);
    }
  }
}

}  // namespace troupe::farm
