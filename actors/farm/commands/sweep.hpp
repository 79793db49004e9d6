#pragma once

#include <optional>

#include <troupe/settings.hpp>

#include "actors/farm/commands/range.hpp"
#include "actors/farm/commands/rows.hpp"
#include "actors/tasks/process/shell_text.hpp"

namespace troupe::farm {

/// A template, and the values of its parameters.
class sweep {
 public:
  /// Takes `template`, `rows`, `param` and `range`. Opens no file. Throws `input_error`.
  explicit sweep(const settings& given);

  /// A copy of `defaults` for every combination. The rows change slowest, then the parameters in
  /// their order, and the last range fastest.
  [[nodiscard]] command_list expand(const command& defaults, const text_reading& how) const;

  /// Each `@FILE`.
  [[nodiscard]] std::vector<value> files() const;

 private:
  struct axis {
    std::string name;
    std::vector<std::string> values{};
    std::string file{};
    std::optional<number_range> range{};
  };

  /// Adds an axis for `NAME=REST`, and returns the rest.
  std::string add_axis(const value& given, std::string_view forms);

  /// The first name in the template that is no axis.
  [[nodiscard]] std::string first_column() const;

  /// Its names are those of the axes, and then those of the columns.
  [[nodiscard]] process::shell_template template_for(const row_table& table) const;

  place where_;
  std::string text_;
  std::optional<std::string> rows_;
  std::vector<axis> axes_;
};

}  // namespace troupe::farm
