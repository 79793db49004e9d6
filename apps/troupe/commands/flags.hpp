#pragma once

#include <string>
#include <vector>

#include <troupe/job.hpp>

namespace troupe::apps {

/// A flag that sets a parameter, on every actor of a job whose kind has one of that name.
struct parameter_flag {
  const parameter* declared = nullptr;
  std::vector<std::string> actors;
  std::vector<std::string> names;  ///< Messages use the first, a short one if any.
};

/// One flag for each parameter of the job's kinds, in the order of their declaration, and spelled
/// as the parameter is. These are Vowpal Wabbit's names.
std::vector<parameter_flag> flags_of(const job& work);

/// The same for one actor, with hyphens for underscores. One parameter is given as the operand
/// `operand_name` instead. Tables have no flags, since they belong in job files.
std::vector<parameter_flag> flags_of(const actor_spec& actor, std::string_view operand,
                                     const std::string& operand_name);

bool looks_like_flag(const std::string& word);

/// The value of a flag that was given with these words, placed at the flag. Throws `input_error`.
value flag_value(const parameter& declared, const std::string& flag,
                 const std::vector<std::string>& given);

/// Whether Vowpal Wabbit has this flag. Only the commonly used ones are known.
bool is_vw_flag(std::string_view flag);

}  // namespace troupe::apps
