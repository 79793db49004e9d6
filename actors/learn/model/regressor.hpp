#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "actors/learn/model/update.hpp"

namespace troupe::learn {

/// Each feature has 2 to this power slots in a row, of which each class takes one.
inline int class_bits(const model_settings& chosen) {
  return std::countr_zero(std::bit_ceil(chosen.scores()));
}

/// What the score of class `score`, from 0, learns for this label.
inline float target_of(const model_settings& chosen, float label, std::uint32_t score) {
  if (chosen.classes == 0)
    return label;
  return label == static_cast<float>(score + 1) ? 1 : -1;
}

/// A table of weights and the rule that updates it, for a whole model or a shard.
///
/// `pieces(visit)` must call `visit(feature_span)` with all of an example's features, and may be
/// called several times. One thread at a time may use it.
class regressor {
 public:
  regressor(const model_settings& chosen, std::uint64_t slot_count);

  /// Whether `weights::dot` alone gives the score.
  [[nodiscard]] bool is_plain() const { return !penalised_ && settings_.classes == 0; }

  /// As `weights::expect`.
  void expect(std::span<const std::uint32_t> ids) {
    if (settings_.classes == 0)
      table.expect(ids);
  }

  /// Whether `expect` is likely to have an effect.
  [[nodiscard]] bool prefetches() const { return settings_.classes == 0 && !settings_.ftrl; }

  /// Fills in each score, without clipping.
  template <class Pieces>
  void score(const Pieces& pieces, float base, std::span<float> scores) const {
    std::ranges::fill(scores, base);
    const auto add = [&](feature_span piece) {
      table.add_dots(piece, class_bits_, static_cast<float>(pending.gravity), scores);
    };
    pieces(add);
    for (float& each : scores)
      each *= static_cast<float>(pending.contraction);
  }

  /// Updates one score's weights. Returns what `take_step` does, or 0 for FTRL.
  template <class Pieces>
  float step(std::uint32_t score, const step_request& request, const Pieces& pieces) {
    if (settings_.classes == 0)
      return step_on_slots(sums.front(), request, pieces);
    return step_on_slots(sums[score], request, [&](const auto& visit) {
      const auto visit_class = [&](feature_span piece) { visit(slots_of(piece, score)); };
      pieces(visit_class);
    });
  }

  [[nodiscard]] std::uint32_t slot_of(std::uint32_t id, std::uint32_t score) const {
    return (id << class_bits_) + score;
  }

  /// Whether single precision is about to lose the slots' part of a weight.
  [[nodiscard]] bool needs_folding() const {
    return pending.contraction < 1e-9 || pending.gravity > 1e3;
  }

  /// Makes each slot's `weight` the weight that predictions use. Without `l1` or `l2` it does
  /// nothing.
  void fold_penalties();

  [[nodiscard]] bool is_penalised() const { return penalised_; }

  /// The sums, under names that start with `prefix`. Restoring throws `setting_error`.
  void save_sums(setting_list& state, const std::string& prefix) const;
  void restore_sums(const setting_list& state, const std::string& prefix);

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): what its owners save and merge
  weights table;
  std::vector<running_sums> sums;  ///< One for each score.
  penalties pending;
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  template <class Pieces>
  float step_on_slots(running_sums& own, const step_request& request, const Pieces& pieces) {
    if (!settings_.ftrl)
      return take_step(settings_, table, own, request, pieces, penalised_ ? &pending : nullptr);
    const double slope = loss_point{settings_, request.prediction, request.label}.slope();
    const auto gradient = static_cast<float>(request.importance * (slope - request.undone_slope));
    const auto follow = [&](feature_span piece) {
      table.follow_leader(piece, gradient, settings_);
    };
    pieces(follow);
    return 0;
  }

  feature_span slots_of(feature_span piece, std::uint32_t score);

  model_settings settings_;
  bool penalised_;
  int class_bits_;
  std::vector<std::uint32_t> class_ids_;
};

}  // namespace troupe::learn
