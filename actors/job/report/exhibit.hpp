#pragma once

#include <string>
#include <vector>

#include "base/trace/trace.hpp"

namespace troupe::report {

/// A section that an actor adds to the page: a table, or else a scatter plot. All text is plain.
struct exhibit {
  std::string title;
  std::string note{};
  std::vector<std::vector<std::string>> rows{};  ///< The first is the header.
  base::trace::curve dots{};
  std::vector<std::string> words{};  ///< If there are any, a dot's x is a position among them.

  void serialize(auto& archive) { archive(title, note, rows, dots, words); }
};

}  // namespace troupe::report
