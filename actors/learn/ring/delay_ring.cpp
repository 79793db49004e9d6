#include "actors/learn/ring/delay_ring.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "actors/learn/model/saved_state.hpp"

namespace troupe::learn {

namespace {

constexpr std::array slot_fields{std::pair{"weight", &slot::weight},
                                 std::pair{"gradients", &slot::gradients},
                                 std::pair{"scale", &slot::scale}};

/// The model's loss with the default update, which needs no tuning for these features.
model_settings for_combiner(const model_settings& chosen) {
  model_settings plain;
  plain.loss = chosen.loss;
  plain.quantile_tau = chosen.quantile_tau;
  return plain;
}

}  // namespace

delay_ring::delay_ring(const model_settings& chosen, bool training)
    : settings_{chosen},
      combiner_settings_{for_combiner(chosen)},
      training_{training},
      combiner_{combiner_settings_, std::uint64_t{chosen.shards} + 1},
      range_{prediction_range::initial(chosen)},
      sums_{initial_sums(combiner_settings_)},
      rate_{base_rate(combiner_settings_)},
      predictions_(chosen.shards) {}

void delay_ring::add(example_batch batch) {
  const std::size_t size = batch.size();
  entries_.push_back({std::move(batch), {shared_array<outcome>{size}, shared_array<float>{size}}});
}

std::optional<ring_feedback> delay_ring::add(const shard_predictions& partial) {
  std::ranges::copy(partial.predictions, std::back_inserter(predictions_[partial.shard]));
  std::ranges::copy(partial.features, std::back_inserter(features_));
  const std::size_t ready =
      std::ranges::min_element(predictions_, {}, &std::deque<float>::size)->size();
  const bool backprop = training_ && settings_.rule == ring_rule::backprop;
  ring_feedback feedback{shared_array<float>{ready},
                         shared_array<float>{backprop ? ready * settings_.shards : 0}};
  auto current = entries_.begin();
  for (std::size_t i = 0; i < ready; ++i) {
    while (current->combined == current->batch.size())
      ++current;
    feedback.predictions[i] =
        combine(*current, backprop ? &feedback.gains[i * settings_.shards] : nullptr);
  }
  if (ready == 0 || !training_ || settings_.rule == ring_rule::local)
    return std::nullopt;
  return feedback;
}

float delay_ring::combine(entry& current, float* gains) {
  const std::size_t at = current.combined++;
  const formats::example_record& header = current.batch[at].header;
  const bool learns = training_ && header.labelled() && !current.batch.held_out(at);
  if (learns)
    range_.include(settings_, header.label);

  ids_.clear();
  values_.clear();
  float score = 0;
  for (std::uint32_t shard = 0; shard < settings_.shards; ++shard) {
    const float partial = predictions_[shard].front();
    predictions_[shard].pop_front();
    score += partial;
    if (partial != 0) {
      ids_.push_back(shard);
      values_.push_back(partial);
    }
    if (gains != nullptr)
      gains[shard] = std::max(0.0F, combiner_.slots()[shard].weight);
  }
  if (settings_.rule != ring_rule::global) {
    ids_.push_back(settings_.shards);
    values_.push_back(1);
    const feature_span inputs{ids_.data(), values_.data(), ids_.size()};
    score = combiner_.dot(inputs, inputs.ids);
    if (learns)
      take_step(combiner_settings_, combiner_, sums_,
                {range_.clip(score), header.label, header.importance, rate_},
                [&](auto&& visit) { visit(inputs); });
  }
  current.results.outcomes[at] = {range_.clip(score), std::isnan(score), features_.front()};
  current.results.raw[at] = score;
  features_.pop_front();
  return range_.clip(score);
}

std::optional<batch_results> delay_ring::take_finished() {
  if (entries_.empty() || entries_.front().combined < entries_.front().batch.size())
    return std::nullopt;
  batch_results finished = std::move(entries_.front().results);
  entries_.pop_front();
  return finished;
}

setting_list delay_ring::saved_state() const {
  setting_list state;
  save_range(state, range_);
  save_sums(state, "combiner.", sums_);
  for (std::size_t input = 0; input <= settings_.shards; ++input)
    for (const auto& [name, field] : slot_fields)
      save_number(state, fmt::format("combiner{}.{}", input, name),
                  combiner_.slots()[input].*field);
  return state;
}

void delay_ring::restore(const setting_list& state) {
  range_ = restore_range(state);
  sums_ = restore_sums(state, "combiner.");
  for (std::size_t input = 0; input <= settings_.shards; ++input)
    for (const auto& [name, field] : slot_fields)
      combiner_.slots()[input].*field =
          static_cast<float>(restore_number(state, fmt::format("combiner{}.{}", input, name)));
}

}  // namespace troupe::learn
