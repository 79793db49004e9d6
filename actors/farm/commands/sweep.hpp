#pragma once

#include <troupe/settings.hpp>

#include "actors/farm/commands/command_file.hpp"
#include "actors/tasks/process/shell_text.hpp"

namespace troupe::farm {

/// A template, and the values of its parameters.
class sweep {
 public:
  /// Each of `lists` is `NAME=A,B` or `NAME=@FILE`. Opens no file. Throws `input_error`.
  sweep(const value& text, const value::list& lists);

  /// A copy of `defaults` for every combination, with the last parameter changing fastest.
  [[nodiscard]] command_list expand(const command& defaults, const text_reading& how) const;

  /// Each `@FILE`.
  [[nodiscard]] std::vector<value> files() const;

 private:
  struct axis {
    std::string name;
    std::vector<std::string> values{};
    std::string file{};
  };

  static std::vector<axis> read_axes(const value::list& lists);

  /// Throws `input_error` if the commands would have too much text together.
  void check_size(const std::vector<std::vector<std::string>>& lists, std::size_t count) const;

  place where_;
  std::vector<axis> axes_;
  process::shell_template template_;
};

}  // namespace troupe::farm
