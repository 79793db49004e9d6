#pragma once

// The numbers that a model file holds besides its slots. Each owner of sums puts a prefix of its
// own before their names. Reading a number that is missing or impossible throws `setting_error`.

#include <string>

#include <fmt/format.h>

#include "actors/learn/model/update.hpp"

namespace troupe::learn {

inline std::string class_prefix(const model_settings& chosen, const std::string& owner,
                                std::size_t score) {
  return chosen.classes > 0 ? fmt::format("{}class{}.", owner, score + 1) : owner;
}

inline void save_number(setting_list& state, std::string name, double number) {
  state.emplace(std::move(name), fmt::format("{}", number));
}

inline double restore_number(const setting_list& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end())
    throw setting_error{name, fmt::format("the model's state lacks '{}'", name)};
  return number_from(name, found->second);
}

inline void save_range(setting_list& state, prediction_range range) {
  save_number(state, "lowest", range.lowest);
  save_number(state, "highest", range.highest);
}

inline prediction_range restore_range(const setting_list& state) {
  const prediction_range range{restore_number(state, "lowest"), restore_number(state, "highest")};
  if (!range.is_sound())
    throw setting_error{"lowest", "the model's lowest prediction is above its highest"};
  return range;
}

inline void save_sums(setting_list& state, const std::string& prefix, const running_sums& sums) {
  save_number(state, prefix + "time", sums.time);
  save_number(state, prefix + "norm_sum", sums.norm_sum);
  save_number(state, prefix + "norm_weight", sums.norm_weight);
}

inline running_sums restore_sums(const setting_list& state, const std::string& prefix) {
  return {restore_number(state, prefix + "time"), restore_number(state, prefix + "norm_sum"),
          restore_number(state, prefix + "norm_weight")};
}

}  // namespace troupe::learn
