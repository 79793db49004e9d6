#include "actors/learn/ring/shard.hpp"

#include <algorithm>
#include <cassert>

#include <fmt/format.h>

#include "actors/learn/model/saved_state.hpp"
#include "base/formats/vw/line_parser.hpp"

namespace troupe::learn {

namespace {

constexpr std::size_t most_per_message = 1024;
constexpr std::size_t most_scores_per_message = std::size_t{1} << 18;

}  // namespace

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
      layout_{chosen},
      index_{index},
      training_{training},
      takes_feedback_{training && chosen.rule != ring_rule::local},
      rows_{layout_.first_row(index + 1) - layout_.first_row(index)},
      own_rows_{layout_.range_of(index)},
      constant_row_{
          static_cast<std::uint32_t>((formats::constant_id & layout_.row_mask()) % rows_)},
      rule_{chosen, rows_ << class_bits(chosen)},
      interactions_{chosen.interactions},
      range_{prediction_range::initial(chosen)},
      rate_{base_rate(chosen)},
      scores_(chosen.scores()) {}

void shard::add(std::shared_ptr<const shard_input> input, shared_array<std::uint8_t> holdout) {
  if (input->size() > 0)
    inputs_.push_back({std::move(input), std::move(holdout)});
}

void shard::add(const example_batch& batch) {
  add(std::make_shared<shard_input>(shard_input{.whole = batch}), batch.holdout);
}

void shard::add(const ring_feedback& feedback) {
  assert(answered_ + feedback.predictions.size() / scores_.size() <= traces_.size());
  const float* const gains = feedback.gains.empty() ? nullptr : feedback.gains.at(index_).data();
  for (std::size_t at = 0; at < feedback.predictions.size();) {
    for (traced_score& each : traces_[answered_++].scores) {
      each.global = feedback.predictions[at];
      each.gain = gains != nullptr ? gains[at] : 1;
      ++at;
    }
  }
}

bool shard::restore_delayed(trace past) {
  if (!takes_feedback_ || traces_.size() > settings_.delay || past.scores.size() != scores_.size())
    return false;
  // The rest of a trace that does not learn is never read.
  if (const own_features& own = past.features; past.learns) {
    const std::size_t size = own.ids.size();
    const auto is_own = [this](std::uint32_t row) { return row < rows_; };
    if (own.piece_ends.empty() || own.size() != size || !std::ranges::is_sorted(own.piece_ends) ||
        own.values.size() != size || !std::ranges::all_of(own.ids, is_own) ||
        (!past.changes.empty() && past.changes.size() != size * scores_.size()))
      return false;
  }
  traces_.push_back(std::move(past));
  ++answered_;
  return true;
}

std::optional<shard_predictions> shard::advance() {
  const std::size_t width = scores_.size();
  // Three quarters of the delay then remain to hide the trip to the ring and back.
  const std::size_t most =
      std::clamp<std::size_t>(takes_feedback_ ? settings_.delay / 4 : SIZE_MAX, 1,
                              std::min(most_per_message, most_scores_per_message / width));
  shared_array<float> predictions{most * width};
  std::size_t count = 0;
  for (; count < most && !inputs_.empty(); ++count) {
    const bool is_due = traces_.size() > settings_.delay;
    if (is_due && answered_ == 0)
      break;
    const auto& [input, holdout] = inputs_.front();
    const example_head head = input->whole ? select_features((*input->whole)[next_example_])
                                           : copy_features(*input, next_example_);
    // Each of the two steps prefetches the slots of the other.
    if (is_due) {
      rule_.expect({current_.ids.data(), current_.size()});
      apply_oldest_feedback();
      rule_.expect(traces_.empty() ? std::span<std::uint32_t>{} : traces_.front().features.ids);
    }
    const bool held_out = !holdout.empty() && holdout[next_example_] != 0;
    predict(head, training_ && !std::isnan(head.label) && !held_out, &predictions[count * width]);
    rule_.expect({});
    if (rule_.needs_folding())
      fold_penalties();
    if (++next_example_ == input->size()) {
      inputs_.pop_front();
      next_example_ = 0;
    }
  }
  if (count == 0)
    return std::nullopt;
  return {{index_, predictions.slice(0, count * width)}};
}

shard::example_head shard::select_features(const example_view& example) {
  current_.piece_ends.clear();
  feature_span plain = example.features;
  plain.size -= has_own_constants(settings_) ? 1 : 0;
  keep_own(plain);
  add_constant();
  interactions_.load(example);
  interactions_.for_each_piece([&](feature_span piece) { keep_own(piece); });
  const formats::example_record& header = example.header;
  return {header.label, header.importance, header.base, interactions_.features_in(example)};
}

shard::example_head shard::copy_features(const shard_input& input, std::size_t example) {
  const selected_features& own = input.by_shard.at(index_);
  const auto copy_piece = [&](std::size_t piece) {
    const std::size_t first = piece == 0 ? 0 : own.ends[piece - 1];
    const std::size_t count = own.ends[piece] - first;
    const std::size_t size = make_room(count);
    std::copy_n(own.rows.data() + first, count, current_.ids.data() + size);
    std::copy_n(own.values.data() + first, count, current_.values.data() + size);
    current_.piece_ends.push_back(size + count);
  };
  const bool has_products = !settings_.interactions.empty();
  current_.piece_ends.clear();
  copy_piece(has_products ? 2 * example : example);
  add_constant();
  if (has_products)
    copy_piece(2 * example + 1);
  return {input.labels[example], input.importances.empty() ? 1 : input.importances[example],
          input.bases.empty() ? 0 : input.bases[example],
          input.features.empty() ? 0 : input.features[example]};
}

/// Makes room for that many more features and a constant, and returns how many there are.
std::size_t shard::make_room(std::size_t count) {
  const std::size_t size = current_.piece_ends.empty() ? 0 : current_.size();
  if (const std::size_t needed = size + count + 1; current_.ids.size() < needed) {
    current_.ids.resize(needed);
    current_.values.resize(needed);
  }
  return size;
}

void shard::keep_own(feature_span features) {
  const std::size_t size = make_room(features.size);
  current_.piece_ends.push_back(
      size + select_rows(features, own_rows_, &current_.ids[size], &current_.values[size]));
}

void shard::add_constant() {
  if (!has_own_constants(settings_))
    return;
  const std::size_t at = current_.piece_ends.back()++;
  current_.ids[at] = constant_row_;
  current_.values[at] = 1;
}

/// Leaves the result in `scores_`.
void shard::score(const own_features& features, float base) {
  if (!rule_.is_plain())
    return rule_.score(features.pieces(), base, scores_);
  float sum = base;
  features.pieces()([&](feature_span piece) { sum += rule_.table.dot(piece, piece.ids); });
  scores_.front() = sum;
}

void shard::predict(const example_head& head, bool learns, float* predictions) {
  const bool global = settings_.rule == ring_rule::global;
  for (std::uint32_t c = 0; learns && c < scores_.size(); ++c)
    range_.include(settings_, target_of(settings_, head.label, c));
  const float base = !global || index_ == 0 ? head.base : 0;
  score(current_, base);
  std::ranges::transform(scores_, predictions,
                         [&](float each) { return global ? each : range_.clip(each); });
  const std::size_t size = current_.size();

  trace* const kept = takes_feedback_ ? &traces_.emplace_back(std::move(spare_)) : nullptr;
  if (kept != nullptr) {
    kept->scores.resize(scores_.size());
    kept->changes.clear();
    kept->learns = learns && (size > 0 || settings_.shards == 1);
  }
  if (kept != nullptr && kept->learns) {
    kept->label = head.label;
    kept->importance = head.importance;
    kept->base = base;
    for (std::size_t c = 0; c < scores_.size(); ++c)
      kept->scores[c].prediction = scores_[c];
    kept->share = size > 0 && settings_.rule != ring_rule::backprop
                      ? static_cast<double>(head.features) / static_cast<double>(size)
                      : 1;
    kept->features.ids.assign(current_.ids.data(), current_.ids.data() + size);
    kept->features.values.assign(current_.values.data(), current_.values.data() + size);
    kept->features.piece_ends = current_.piece_ends;
  }
  if (learns && !global && size > 0)
    take_first_step(head, settings_.rule == ring_rule::corrective ? kept : nullptr);
}

/// Notes the changes in `kept`, unless that is null.
void shard::take_first_step(const example_head& head, trace* kept) {
  const std::size_t size = current_.size();
  for (std::uint32_t c = 0; c < scores_.size(); ++c) {
    const step_request request{range_.clip(scores_[c]), target_of(settings_, head.label, c),
                               head.importance, rate_};
    const float step = rule_.step(c, request, current_.pieces());
    if (kept == nullptr || step == 0)
      continue;
    kept->changes.resize(size * scores_.size());
    for (std::size_t i = 0; i < size; ++i) {
      kept->changes[c * size + i] =
          step * (current_.values[i] * slots()[rule_.slot_of(current_.ids[i], c)].rate);
    }
  }
}

void shard::apply_oldest_feedback() {
  if (const trace& past = traces_.front(); past.learns) {
    // Otherwise the last step has prefetched them.
    if (settings_.rule == ring_rule::global || !rule_.prefetches()) {
      for (const std::uint32_t row : past.features.ids)
        __builtin_prefetch(&slots()[rule_.slot_of(row, 0)]);
    }
    if (settings_.rule == ring_rule::global)
      score(past.features, past.base);
    for (std::uint32_t c = 0; c < scores_.size(); ++c)
      take_delayed_step(past, c);
  }
  spare_ = std::move(traces_.front());
  traces_.pop_front();
  --answered_;
}

void shard::take_delayed_step(const trace& past, std::uint32_t score) {
  const traced_score& then = past.scores[score];
  const float target = target_of(settings_, past.label, score);
  step_request step{then.global, target, past.importance, rate_, past.share};
  if (settings_.rule == ring_rule::global) {
    step.prediction = range_.clip(then.global + (scores_[score] - then.prediction));
  } else if (settings_.rule == ring_rule::backprop) {
    step.importance *= then.gain;
    step.share = 1;
  } else if (settings_.ftrl) {
    step.undone_slope = loss_point{settings_, range_.clip(then.prediction), target}.slope();
  } else if (!past.changes.empty()) {
    const std::size_t size = past.features.size();
    for (std::size_t i = 0; i < size; ++i)
      slots()[rule_.slot_of(past.features.ids[i], score)].weight -= past.changes[score * size + i];
  }
  rule_.step(score, step, past.features.pieces());
}

void shard::fold_penalties() {
  for (trace& past : traces_) {
    for (float& change : past.changes)
      change *= static_cast<float>(rule_.pending.contraction);
  }
  rule_.fold_penalties();
}

void shard::end_pass(double decay) {
  assert(inputs_.empty());
  while (!traces_.empty()) {
    apply_oldest_feedback();
    if (rule_.needs_folding())
      fold_penalties();
  }
  fold_penalties();
  rate_ *= decay;
}

// All shards see all labels, so the ring saves the range for them.
setting_list shard::saved_state() const {
  setting_list state;
  rule_.save_sums(state, fmt::format("shard{}.", index_));
  return state;
}

void shard::restore(const setting_list& state) {
  range_ = restore_range(state);
  rule_.restore_sums(state, fmt::format("shard{}.", index_));
}

}  // namespace troupe::learn
