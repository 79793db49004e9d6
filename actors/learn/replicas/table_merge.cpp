#include "actors/learn/replicas/table_merge.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace troupe::learn {

namespace {

using changed_slot = table_merge::changed_slot;

/// Bounds the memory that a merge needs beside the table.
constexpr std::size_t slots_per_piece = std::size_t{1} << 20;
constexpr std::uint32_t steps_per_piece = 64;

changed_slot combine(const changed_slot& a, const changed_slot& b) {
  const double say = double{a.say} + b.say;
  const auto mean = [&](double of_a, double of_b) {
    return static_cast<float>((a.say * of_a + b.say * of_b) / say);
  };
  return {a.index, mean(a.weight, b.weight), mean(a.gradients, b.gradients),
          std::max(a.scale, b.scale), static_cast<float>(say)};
}

shared_array<changed_slot> add_sorted(std::span<const changed_slot> left,
                                      std::span<const changed_slot> right) {
  shared_array<changed_slot> sums{left.size() + right.size()};
  changed_slot* out = sums.data();
  auto a = left.begin();
  auto b = right.begin();
  while (a != left.end() && b != right.end()) {
    if (a->index == b->index)
      *out++ = combine(*a++, *b++);
    else
      *out++ = a->index < b->index ? *a++ : *b++;
  }
  out = std::copy(b, right.end(), std::copy(a, left.end(), out));
  return sums.slice(0, static_cast<std::size_t>(out - sums.data()));
}

}  // namespace

replica_totals replica_totals::of(linear_learner& replica, bool learned) {
  return {learned, replica.range(), replica.rule().sums, replica.rule().pending};
}

replica_totals replica_totals::add(replica_totals left, const replica_totals& right) {
  left.learned |= right.learned;
  left.range = prediction_range::widest(left.range, right.range);
  for (std::size_t score = 0; score < left.sums.size(); ++score) {
    left.sums[score].time += right.sums[score].time;
    left.sums[score].norm_sum += right.sums[score].norm_sum;
    left.sums[score].norm_weight += right.sums[score].norm_weight;
  }
  left.pending.gravity += right.pending.gravity;
  left.pending.contraction += right.pending.contraction;
  return left;
}

table_merge::table_merge(linear_learner& replica, std::uint32_t number, std::uint32_t replicas)
    : replica_{&replica}, replicas_{replicas}, steps_{steps_of(number, replicas)} {}

/// The replicas beyond a power of two each leave their part to one of the others.
std::vector<table_merge::step> table_merge::steps_of(std::uint32_t number, std::uint32_t replicas) {
  using enum action;
  const std::uint32_t core = std::bit_floor(replicas);
  if (number >= core)
    return {{send_changes, number - core, 0}, {append_merged, number - core, 1}};
  std::vector<step> steps;
  const bool has_guest = number + core < replicas;
  if (has_guest)
    steps.push_back({add_changes, number + core, 0});
  std::uint32_t count = 2;
  for (std::uint32_t distance = core / 2; distance > 0; distance /= 2, ++count) {
    const action give = (number & distance) == 0 ? send_upper_half : send_lower_half;
    steps.insert(steps.end(), {{give, number ^ distance, count}, {add_changes, 0, count}});
  }
  steps.push_back({conclude});
  for (std::uint32_t distance = 1; distance < core; distance *= 2, ++count)
    steps.insert(steps.end(), {{send_merged, number ^ distance, count}, {append_merged, 0, count}});
  if (has_guest)
    steps.push_back({send_merged, number + core, 1});
  return steps;
}

void table_merge::begin(const replica_totals& all) {
  // Timing decides whether a pass ends with an empty round, so such a round must change nothing.
  if (!all.learned)
    return;
  const double count = replicas_;
  replica_->range() = all.range;
  std::ranges::transform(all.sums, replica_->rule().sums.begin(), [count](const running_sums& sum) {
    return running_sums{sum.time / count, sum.norm_sum / count, sum.norm_weight / count};
  });
  mean_penalties_ = {all.pending.gravity / count, all.pending.contraction / count};
  is_merging_ = true;
  first_ = 0;
  collect_changes();
}

std::span<slot> table_merge::piece() const {
  const std::span<slot> rest = replica_->table().slots().subspan(first_);
  return rest.first(std::min(rest.size(), slots_per_piece));
}

/// It also folds the penalties into the slots that this replica has not changed.
void table_merge::collect_changes() {
  const regressor& rule = replica_->rule();
  const std::span<slot> slots = piece();
  changes_ = shared_array<changed_slot>{slots.size()};
  std::size_t count = 0;
  for (std::size_t at = 0; at < slots.size(); ++at) {
    // Without a branch, which would often be wrong.
    const slot& each = slots[at];
    changes_[count] = {static_cast<std::uint32_t>(first_ + at), each.weight, each.gradients,
                       each.scale, std::max(each.gradients, std::numeric_limits<float>::min())};
    count += each.rate != 0 ? 1 : 0;
  }
  changes_ = changes_.slice(0, count);
  if (rule.is_penalised()) {
    for (changed_slot& each : changes_)
      each.weight = rule.pending.effective(each.weight);
    for (slot& each : slots) {
      if (each.weight != 0)
        each.weight = mean_penalties_.effective(each.weight);
    }
  }
  merged_ = {};
  low_ = first_;
  high_ = first_ + slots.size();
  next_step_ = 0;
}

std::vector<merge_message> table_merge::advance() {
  std::vector<merge_message> outgoing;
  while (is_merging_ && perform(steps_[next_step_], outgoing)) {
    if (++next_step_ == steps_.size())
      adopt_merged();
  }
  return outgoing;
}

/// Returns false if the step needs a message that has not come.
bool table_merge::perform(const step& next, std::vector<merge_message>& outgoing) {
  using enum action;
  const std::uint64_t key = pieces_ * steps_per_piece + next.number;
  const auto send = [&](const auto& slots) {
    outgoing.push_back({next.partner, key, slots.template as<std::byte>()});
  };
  if (next.what == send_changes) {
    send(changes_);
  } else if (next.what == send_merged) {
    send(merged_);
  } else if (next.what == send_lower_half || next.what == send_upper_half) {
    const std::uint64_t middle = (low_ + high_) / 2;
    const auto cut = static_cast<std::size_t>(
        std::ranges::lower_bound(changes_, middle, {}, &changed_slot::index) - changes_.begin());
    const auto lower = changes_.slice(0, cut);
    const auto upper = changes_.slice(cut, changes_.size() - cut);
    const bool keeps_lower = next.what == send_upper_half;
    send(keeps_lower ? upper : lower);
    changes_ = keeps_lower ? lower : upper;
    (keeps_lower ? high_ : low_) = middle;
  } else if (next.what == conclude) {
    merged_ = shared_array<stored_slot>{changes_.size()};
    std::ranges::transform(changes_, merged_.begin(), [](const changed_slot& each) {
      return stored_slot{each.index, each.weight, each.gradients, each.scale};
    });
  } else if (const auto found = arrived_.extract(key); !found) {
    return false;
  } else if (next.what == add_changes) {
    changes_ = add_sorted(changes_, found.mapped().as<changed_slot>());
  } else {
    const auto more = found.mapped().as<stored_slot>();
    shared_array<stored_slot> both{merged_.size() + more.size()};
    std::ranges::copy(more, std::ranges::copy(merged_, both.begin()).out);
    merged_ = both;
  }
  return true;
}

void table_merge::adopt_merged() {
  load_slots(merged_, 0, replica_->table().slots());
  ++pieces_;
  first_ += piece().size();
  if (!piece().empty())
    return collect_changes();
  replica_->rule().pending = {};
  changes_ = {};
  merged_ = {};
  is_merging_ = false;
}

}  // namespace troupe::learn
