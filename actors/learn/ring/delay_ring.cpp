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

delay_ring::delay_ring(const model_settings& chosen, bool training, bool wants_raw)
    : settings_{chosen},
      combiner_settings_{for_combiner(chosen)},
      training_{training},
      kept_scores_{chosen.kept_scores(wants_raw)},
      combiner_{combiner_settings_, (std::uint64_t{chosen.shards} + 1) * chosen.scores()},
      range_{prediction_range::initial(chosen)},
      sums_(chosen.scores(), initial_sums(combiner_settings_)),
      rate_{base_rate(combiner_settings_)},
      predictions_(chosen.shards),
      scores_(chosen.scores()) {}

void delay_ring::add(example_batch batch) {
  const std::size_t size = batch.size();
  entries_.push_back(
      {std::move(batch), {shared_array<outcome>{size}, shared_array<float>{size * kept_scores_}}});
}

std::optional<ring_feedback> delay_ring::add(std::span<const shard_predictions> parts) {
  for (const auto& [shard, more] : parts)
    predictions_[shard].insert(predictions_[shard].end(), more.begin(), more.end());
  const std::size_t ready =
      std::ranges::min_element(predictions_, {}, &std::vector<float>::size)->size();
  if (ready == 0)
    return std::nullopt;
  ring_feedback feedback{shared_array<float>{ready}};
  gains_.clear();
  if (training_ && settings_.rule == ring_rule::backprop) {
    for (std::uint32_t shard = 0; shard < settings_.shards; ++shard)
      gains_.push_back((feedback.gains[shard] = shared_array<float>{ready}).data());
  }
  auto current = entries_.begin();
  for (std::size_t at = 0; at < ready; at += scores_.size()) {
    while (current->combined == current->batch.size())
      ++current;
    combine_example(*current, at, feedback);
  }
  for (std::vector<float>& each : predictions_)
    each.erase(each.begin(), each.begin() + static_cast<std::ptrdiff_t>(ready));
  if (!training_ || settings_.rule == ring_rule::local)
    return std::nullopt;
  return feedback;
}

void delay_ring::combine_example(entry& current, std::size_t at, ring_feedback& feedback) {
  const std::size_t example = current.combined++;
  const formats::example_record& header = current.batch[example].header;
  const bool learns = training_ && header.labelled() && !current.batch.held_out(example);
  for (std::uint32_t c = 0; learns && c < scores_.size(); ++c)
    range_.include(settings_, target_of(settings_, header.label, c));
  const std::span<float> clipped{&feedback.predictions[at], scores_.size()};
  for (std::uint32_t c = 0; c < scores_.size(); ++c) {
    const step_request lesson{0, target_of(settings_, header.label, c), header.importance, rate_};
    scores_[c] = combine_score(c, at + c, learns ? &lesson : nullptr);
    clipped[c] = range_.clip(scores_[c]);
  }
  const bool has_classes = settings_.classes > 0;
  current.results.outcomes[example] = {has_classes ? best_class(clipped) : clipped.front(),
                                       any_nan(scores_), current.batch.expanded[example]};
  std::copy_n(has_classes ? clipped.data() : scores_.data(), kept_scores_,
              current.results.raw.data() + example * kept_scores_);
}

float delay_ring::combine_score(std::uint32_t score, std::size_t at, const step_request* lesson) {
  const std::uint32_t first = score * (settings_.shards + 1);
  ids_.clear();
  values_.clear();
  float sum = 0;
  for (std::uint32_t shard = 0; shard < settings_.shards; ++shard) {
    const float partial = predictions_[shard][at];
    sum += partial;
    if (partial != 0) {
      ids_.push_back(first + shard);
      values_.push_back(partial);
    }
    if (!gains_.empty())
      gains_[shard][at] = std::max(0.0F, combiner_.slots()[first + shard].weight);
  }
  if (settings_.rule == ring_rule::global)
    return sum;
  ids_.push_back(first + settings_.shards);
  values_.push_back(1);
  const feature_span inputs{ids_.data(), values_.data(), ids_.size()};
  const float combined = combiner_.dot(inputs, inputs.ids);
  if (lesson != nullptr) {
    step_request request = *lesson;
    request.prediction = range_.clip(combined);
    take_step(combiner_settings_, combiner_, sums_[score], request,
              [&](auto&& visit) { visit(inputs); });
  }
  return combined;
}

std::optional<batch_results> delay_ring::take_finished() {
  if (entries_.empty() || entries_.front().combined < entries_.front().batch.size())
    return std::nullopt;
  batch_results finished = std::move(entries_.front().results);
  entries_.pop_front();
  return finished;
}

std::string delay_ring::name_of(std::size_t slot, const char* field) const {
  const std::size_t inputs = settings_.shards + 1;
  return class_prefix(settings_, fmt::format("combiner{}.", slot % inputs), slot / inputs) + field;
}

setting_list delay_ring::saved_state() const {
  setting_list state;
  save_range(state, range_);
  for (std::size_t score = 0; score < sums_.size(); ++score)
    save_sums(state, class_prefix(settings_, "combiner.", score), sums_[score]);
  for (std::size_t at = 0; at < combiner_.slots().size(); ++at)
    for (const auto& [name, field] : slot_fields)
      save_number(state, name_of(at, name), combiner_.slots()[at].*field);
  return state;
}

void delay_ring::restore(const setting_list& state) {
  range_ = restore_range(state);
  for (std::size_t score = 0; score < sums_.size(); ++score)
    sums_[score] = restore_sums(state, class_prefix(settings_, "combiner.", score));
  for (std::size_t at = 0; at < combiner_.slots().size(); ++at)
    for (const auto& [name, field] : slot_fields)
      combiner_.slots()[at].*field = static_cast<float>(restore_number(state, name_of(at, name)));
}

}  // namespace troupe::learn
