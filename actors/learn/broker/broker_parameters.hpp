#pragma once

#include <troupe/kind.hpp>

#include "actors/learn/model/settings.hpp"
#include "actors/learn/training/pass_tracker.hpp"
#include "actors/learn/training/score_keeper.hpp"

namespace troupe::learn {

std::vector<parameter> broker_parameters();

/// Refuses settings that would have no effect.
void check_broker_parameters(const settings& given);

/// Refuses settings that need the examples in one order.
void check_with_merges(const settings& given);

row_spacing spacing_of_rows(const settings& given);

bool counts_blank_lines(const settings& given, const model_settings& chosen);

/// Throws `input_error` if a parameter does not suit the model.
pass_tracker::rules pass_rules(const settings& given, const model_settings& chosen, bool training);

/// Throws `input_error` if the run may have to take back what it writes to the output of that
/// name, and cannot.
void check_output(const settings& given, const std::string& name, const std::string& path,
                  bool checkpoints);

/// Throws `input_error` if several models would follow one another in a pipe.
void check_model_output(const settings& given, const pass_tracker::rules& rules,
                        const std::string& path);

/// Throws `input_error` if the port `scored` cannot serve these settings.
void check_scored_port(const settings& given, const model_settings& chosen);

}  // namespace troupe::learn
