#pragma once

#include <functional>
#include <string>

#include <gmock/gmock.h>

#include <troupe/job.hpp>

namespace troupe::test {

/// Registers kinds that can be planned but not run.
inline void register_toy_kinds() {
  if (find_kind("source") != nullptr)
    return;
  using enum parameter::type;
  const port numbers = port_of<int>("numbers", "numbers", "");
  register_kind(
      {.name = "source",
       .parameters = {{.name = "count", .holds = integer, .fallback = 3, .least = 1, .most = 9},
                      {.name = "scale", .holds = real},
                      {.name = "order", .choices = {"rising", "falling"}},
                      {.name = "tags", .list = true},
                      {.name = "loud", .holds = boolean},
                      {.name = "space", .holds = table},
                      {.name = "data", .holds = input_path, .list = true}},
       .outputs = {numbers, port_of<std::string>("words", "words", "")},
       .on = each_rank,
       .check = [](const settings& chosen) {
         if (chosen.given("scale") && chosen.get<int>("count") == 3)
           chosen.refuse("count", "a scale needs another count");
       }});
  register_kind({.name = "relay", .inputs = {numbers}, .outputs = {numbers}});
  register_kind(
      {.name = "sink",
       .parameters =
           {{.name = "output", .holds = output_path, .help = "The file", .required = true},
            {.name = "earlier", .holds = input_path}},
       .inputs = {numbers},
       .single = true});
  register_kind({.name = "client", .calls = {{"lookup", "dictionary", ""}}});
  register_kind({.name = "server", .serves = {"dictionary"}});
}

/// The message of the `input_error` that `step` throws.
inline std::string refusal(const std::function<void()>& step) {
  try {
    step();
  } catch (const input_error& e) {
    return e.what();
  }
  return "<accepted>";
}

}  // namespace troupe::test
