#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <troupe/job.hpp>

namespace troupe::apps {

using words = std::vector<std::string>;

/// What the user asked for.
struct request {
  enum class action { show_text, check, show_graph, show_job, run, examine };

  action what = action::show_text;
  std::string text;  ///< Help, the version or the reference.
  job work;
  std::string job_file;  ///< Empty if flags built the job.
  bool json = false;
};

/// A flag or an operand of a command.
struct flag {
  enum class form {
    valued,
    bare,      ///< Takes no value.
    boolean,   ///< Bare, or with `=true` or `=false`.
    operand,   ///< One word without a flag before it.
    operands,  ///< Any number of them, which count as values of the flag `stands_for`.
  };

  words names;  ///< The first one is used in messages and in `arguments`.
  form shape = form::valued;
  std::string placeholder{};
  std::string help{};
  std::string group{};
  std::string stands_for{};
  words choices{};  ///< The values that the shell offers.
};

/// The words that the user gave for each flag, in order. They are converted later, so that a
/// mistake reads the same in a flag as in a job file.
struct arguments {
  const words& operator[](const std::string& name) const;
  [[nodiscard]] bool has(const std::string& name) const { return !(*this)[name].empty(); }

  std::map<std::string, words> by_flag;
};

struct command {
  std::string name;
  std::string help;
  std::vector<flag> flags;
  std::function<request(const arguments&)> interpret;  ///< Throws `input_error`.
  bool takes_vw_flags = false;
};

void register_built_in_kinds();

/// Every command of the program. The built-in kinds must have been registered.
std::vector<command> all_commands();

/// Throws `input_error` if the actor's kind is unknown.
bool is_farm(const actor_spec& actor);

}  // namespace troupe::apps
