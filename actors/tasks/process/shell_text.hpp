#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <troupe/error.hpp>

namespace troupe::process {

/// The program and arguments of a command that needs nothing of the shell but splitting and
/// single quotes. Empty for any other command.
std::vector<std::string> simple_words(std::string_view run);

/// A shell command with `{NAME}` where values go. A value never splits a word, and the shell
/// expands nothing in it.
class shell_template {
 public:
  /// Throws `input_error` for a name that is unknown or unused, or that stands where no quoting
  /// would keep that promise. The last `optional` names may stay unused.
  shell_template(std::string_view text, const std::vector<std::string>& names, const place& where,
                 std::size_t optional = 0);

  /// Takes one value for each name.
  [[nodiscard]] std::string fill(const std::vector<std::string_view>& values) const;

  /// How often the name at this position stands in the template.
  [[nodiscard]] std::size_t uses(std::size_t name) const;

  /// How much longer than an empty one a value makes a command, each time that it is used.
  static std::size_t quoted_size(std::string_view value);

 private:
  struct gap {
    std::string before;
    std::size_t name;
    std::string_view quote;  ///< What is open around the gap, if anything.
  };

  std::vector<gap> gaps_;
  std::string end_;
};

/// The command that runs these words as they are.
std::string command_of_words(const std::vector<std::string>& words);

/// The template that runs these words as they are, but for `{NAME}`. `{{NAME}}` stands for
/// `{NAME}`.
std::string template_of_words(const std::vector<std::string>& words);

/// Whether a template can refer to a parameter of this name.
bool is_parameter_name(std::string_view name);

}  // namespace troupe::process
