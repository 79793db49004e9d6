#include "actors/learn/model/regressor.hpp"

#include "actors/learn/model/saved_state.hpp"

namespace troupe::learn {

regressor::regressor(const model_settings& chosen, std::uint64_t slot_count)
    : table{chosen, slot_count},
      sums(chosen.scores(), initial_sums(chosen)),
      settings_{chosen},
      penalised_{!chosen.ftrl && (chosen.l1 > 0 || chosen.l2 > 0)},
      class_bits_{class_bits(chosen)} {}

feature_span regressor::slots_of(feature_span piece, std::uint32_t score) {
  class_ids_.resize(std::max(class_ids_.size(), piece.size));
  std::transform(piece.ids, piece.ids + piece.size, class_ids_.begin(),
                 [score, bits = class_bits_](std::uint32_t id) { return (id << bits) + score; });
  return {class_ids_.data(), piece.values, piece.size};
}

void regressor::fold_penalties() {
  if (!penalised_)
    return;
  for (slot& each : table.slots()) {
    // Writing to every slot would make the kernel provide the pages that were never used.
    if (each.weight != 0)
      each = {pending.effective(each.weight), each.gradients, each.scale, 1};
  }
  pending = {};
}

void regressor::save_sums(setting_list& state, const std::string& prefix) const {
  for (std::size_t score = 0; score < sums.size(); ++score)
    learn::save_sums(state, class_prefix(settings_, prefix, score), sums[score]);
}

void regressor::restore_sums(const setting_list& state, const std::string& prefix) {
  for (std::size_t score = 0; score < sums.size(); ++score)
    sums[score] = learn::restore_sums(state, class_prefix(settings_, prefix, score));
}

}  // namespace troupe::learn
