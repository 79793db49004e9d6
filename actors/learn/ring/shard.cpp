#include "actors/learn/ring/shard.hpp"

#include <algorithm>
#include <cassert>

#include <fmt/format.h>

#include "actors/learn/model/saved_state.hpp"
#include "base/formats/vw/line_parser.hpp"

namespace troupe::learn {

namespace {

constexpr std::size_t most_per_message = 1024;

}  // namespace

std::uint64_t first_slot_of(const model_settings& chosen, std::uint64_t shard) {
  return (shard << chosen.bits) / chosen.shards;
}

/// Pieces end where an unsharded learner's do, so that one shard adds up in the same order.
auto shard::own_features::pieces() const {
  return [this](auto&& visit) {
    std::size_t start = 0;
    for (const std::size_t end : piece_ends) {
      visit(feature_span{ids.data() + start, values.data() + start, end - start});
      start = end;
    }
  };
}

shard::shard(const model_settings& chosen, std::uint32_t index, bool training)
    : settings_{chosen},
      index_{index},
      training_{training},
      takes_feedback_{training && chosen.rule != ring_rule::local},
      first_{first_slot_of(chosen, index)},
      weights_{chosen, first_slot_of(chosen, index + 1) - first_},
      interactions_{chosen.interactions},
      range_{prediction_range::initial(chosen)},
      sums_{initial_sums(chosen)},
      rate_{base_rate(chosen)} {}

void shard::add(example_batch batch) {
  if (batch.size() > 0)
    batches_.push_back(std::move(batch));
}

void shard::add(const ring_feedback& feedback) {
  assert(answered_ + feedback.predictions.size() <= traces_.size());
  for (std::size_t i = 0; i < feedback.predictions.size(); ++i) {
    trace& past = traces_[answered_++];
    past.global = feedback.predictions[i];
    past.gain = feedback.gains.empty() ? 1 : feedback.gains[i * settings_.shards + index_];
  }
}

bool shard::restore_delayed(trace past) {
  if (!takes_feedback_ || traces_.size() > settings_.delay)
    return false;
  // The rest of a trace that does not learn is never read.
  if (const own_features& own = past.features; past.learns) {
    const std::size_t size = own.ids.size();
    const auto is_own = [count = slots().size()](std::uint32_t id) { return id < count; };
    if (own.piece_ends.empty() || own.size() != size || !std::ranges::is_sorted(own.piece_ends) ||
        own.values.size() != size || !std::ranges::all_of(own.ids, is_own) ||
        (!past.changes.empty() && past.changes.size() != size))
      return false;
  }
  traces_.push_back(std::move(past));
  ++answered_;
  return true;
}

std::optional<shard_predictions> shard::advance() {
  // Three quarters of the delay then remain to hide the trip to the ring and back.
  const std::size_t most = takes_feedback_
                               ? std::clamp<std::size_t>(settings_.delay / 4, 1, most_per_message)
                               : most_per_message;
  shared_array<float> predictions{most};
  shared_array<std::uint64_t> features{most};
  std::size_t count = 0;
  for (; count < most && !batches_.empty(); ++count) {
    if (traces_.size() > settings_.delay) {
      if (answered_ == 0)
        break;
      apply_oldest_feedback();
    }
    const example_batch& batch = batches_.front();
    const example_view example = batch[next_example_];
    const bool learns = training_ && example.header.labelled() && !batch.held_out(next_example_);
    predictions[count] = predict(example, learns, features[count]);
    if (++next_example_ == batch.size()) {
      batches_.pop_front();
      next_example_ = 0;
    }
  }
  if (count == 0)
    return std::nullopt;
  return {{index_, predictions.slice(0, count), features.slice(0, index_ == 0 ? count : 0)}};
}

std::uint64_t shard::select_features(const example_view& example) {
  current_.piece_ends.clear();
  // Where each shard predicts the label by itself, each needs a constant.
  const bool own_constant = settings_.constant && settings_.rule != ring_rule::global;
  feature_span plain = example.features;
  plain.size -= own_constant ? 1 : 0;
  keep_own(plain);
  if (own_constant) {
    const std::size_t at = current_.piece_ends.back()++;
    const std::uint64_t table_size = std::uint64_t{1} << settings_.bits;
    current_.ids[at] =
        static_cast<std::uint32_t>(formats::constant_id % table_size % slots().size());
    current_.values[at] = 1;
  }
  std::uint64_t total = example.features.size;
  interactions_.load(example);
  interactions_.for_each_piece([&](feature_span piece) {
    keep_own(piece);
    total += piece.size;
  });
  return total;
}

void shard::keep_own(feature_span features) {
  std::size_t size = current_.piece_ends.empty() ? 0 : current_.size();
  if (const std::size_t needed = size + features.size + 1; current_.ids.size() < needed) {
    current_.ids.resize(needed);
    current_.values.resize(needed);
  }
  const auto mask = static_cast<std::uint32_t>((std::uint64_t{1} << settings_.bits) - 1);
  const auto first = static_cast<std::uint32_t>(first_);
  const std::uint64_t count = slots().size();
  std::uint32_t* const ids = current_.ids.data();
  float* const values = current_.values.data();
  // Without a branch, which would be wrong half of the time.
  for (std::size_t i = 0; i < features.size; ++i) {
    const std::uint32_t id = (features.ids[i] & mask) - first;
    const float value = features.values[i];
    ids[size] = id;
    values[size] = value;
    size += id < count ? 1 : 0;
  }
  current_.piece_ends.push_back(size);
}

float shard::score(const own_features& features, float base) const {
  float sum = base;
  features.pieces()([&](feature_span piece) { sum += weights_.dot(piece, piece.ids); });
  return sum;
}

float shard::predict(const example_view& example, bool learns, std::uint64_t& features) {
  const formats::example_record& header = example.header;
  const bool global = settings_.rule == ring_rule::global;
  if (learns)
    range_.include(settings_, header.label);
  features = select_features(example);
  const float base = !global || index_ == 0 ? header.base : 0;
  const float prediction = score(current_, base);
  const std::size_t size = current_.size();

  float step = 0;
  if (learns && !global && size > 0)
    step = take_step(settings_, weights_, sums_,
                     {range_.clip(prediction), header.label, header.importance, rate_},
                     current_.pieces());

  if (takes_feedback_) {
    trace& kept = traces_.emplace_back(std::exchange(spare_, {}));
    kept.learns = learns && (size > 0 || settings_.shards == 1);
    if (kept.learns) {
      kept.label = header.label;
      kept.importance = header.importance;
      kept.base = base;
      kept.prediction = prediction;
      kept.share = size > 0 ? static_cast<double>(features) / static_cast<double>(size) : 1;
      kept.features.ids.assign(current_.ids.data(), current_.ids.data() + size);
      kept.features.values.assign(current_.values.data(), current_.values.data() + size);
      kept.features.piece_ends = current_.piece_ends;
      kept.changes.resize(settings_.rule == ring_rule::corrective && step != 0 ? size : 0);
      for (std::size_t i = 0; i < kept.changes.size(); ++i)
        kept.changes[i] = step * (current_.values[i] * slots()[current_.ids[i]].rate);
    }
  }
  return global ? prediction : range_.clip(prediction);
}

void shard::apply_oldest_feedback() {
  if (traces_.front().learns)
    take_delayed_step(traces_.front());
  spare_ = std::move(traces_.front());
  traces_.pop_front();
  --answered_;
}

void shard::take_delayed_step(const trace& past) {
  // These slots have left the cache since the example was predicted.
  for (const std::uint32_t id : past.features.ids)
    __builtin_prefetch(&slots()[id]);
  step_request step{past.global, past.label, past.importance, rate_, past.share};
  if (settings_.rule == ring_rule::global) {
    step.prediction =
        range_.clip(past.global + (score(past.features, past.base) - past.prediction));
  } else if (settings_.rule == ring_rule::corrective) {
    const std::span<slot> table = weights_.slots();
    for (std::size_t i = 0; i < past.changes.size(); ++i)
      table[past.features.ids[i]].weight -= past.changes[i];
  } else {
    step.importance *= past.gain;
    step.share = 1;
  }
  take_step(settings_, weights_, sums_, step, past.features.pieces());
}

void shard::end_pass(double decay) {
  assert(batches_.empty());
  while (!traces_.empty())
    apply_oldest_feedback();
  rate_ *= decay;
}

// All shards see all labels, so the ring saves the range for them.
setting_list shard::saved_state() const {
  setting_list state;
  save_sums(state, fmt::format("shard{}.", index_), sums_);
  return state;
}

void shard::restore(const setting_list& state) {
  range_ = restore_range(state);
  sums_ = restore_sums(state, fmt::format("shard{}.", index_));
}

}  // namespace troupe::learn
