#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <troupe/kind.hpp>

namespace troupe::apps {

/// Every registered kind with its help, one on a line.
std::string list_kinds();

/// The names of the kinds of actors, and then those of the tasks.
std::vector<std::string> kind_and_task_names();

/// Names, each with its help.
using rows = std::vector<std::pair<std::string, std::string>>;

/// What a kind or a task declares, in words.
struct description {
  std::string help;
  std::string facts{};  ///< Whole sentences, one on a line.
  rows inputs{};
  rows outputs{};
  rows calls{};
  rows parameters{};
};

/// Throws `input_error` if there is no such kind or task.
description description_of(const std::string& name);

/// The same as text for a terminal.
std::string describe_kind(const std::string& name);

/// A parameter's help, followed by its limits, its default and `note`.
std::string explain(const parameter& declared, std::string_view note = {});

/// The word that stands for a parameter's value, such as `FILE`.
std::string placeholder(const parameter& declared);

}  // namespace troupe::apps
