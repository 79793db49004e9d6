#include "actors/tasks/actors/worker_lines.hpp"

#include <cmath>
#include <set>

#include <nlohmann/json.hpp>

#include "actors/tasks/actors/program_task.hpp"
#include "base/core/messages.hpp"

namespace troupe::stealing {

namespace {

using json = nlohmann::ordered_json;

/// A choice is a number if its words are all different numbers.
json as_json(const variable& declared, double coordinate) {
  if (declared.holds == variable::type::real)
    return coordinate;
  if (declared.holds == variable::type::integer)
    return std::llround(coordinate);
  std::set<double> numbers;
  for (const std::string& word : declared.choices) {
    if (const json number = json::parse(word, nullptr, false); number.is_number())
      numbers.insert(number.get<double>());
  }
  const std::string word = declared.text(coordinate);
  return numbers.size() == declared.choices.size() ? json::parse(word) : json(word);
}

/// Appends a number or a list of them. JSON has no NaN, so null stands for it.
bool append_numbers(const json& given, std::vector<double>& numbers) {
  for (const json& each : given.is_array() ? given : json::array({given})) {
    if (!each.is_number() && !each.is_null())
      return false;
    numbers.push_back(each.is_null() ? NAN : each.get<double>());
  }
  return true;
}

worker_reply interpret(const json& reply, const candidate& point) {
  if (!reply.is_object())
    return {.fault = R"(is no JSON object such as {"value": 1.5})"};
  const std::vector<std::string> keys{"value", "constraints", "step", "error", "evaluation"};
  for (const auto& [key, content] : reply.items()) {
    if (std::ranges::count(keys, key) == 0)
      return {.fault = "has the unknown key " + base::quote(key) + base::suggest(key, keys)};
  }
  if (reply.contains("evaluation") && reply["evaluation"] != point.number)
    return {.fault = fmt::format("is not about evaluation {}", point.number)};
  if (reply.count("value") + reply.count("step") + reply.count("error") != 1)
    return {.fault = "needs one of the keys 'value', 'step' and 'error'"};
  if (reply.contains("error")) {
    const json& cause = reply["error"];
    return {.result = evaluation::failed_with(cause.is_string() ? cause.get<std::string>()
                                                                : "the worker gave up")};
  }
  std::vector<double> numbers;
  if (reply.contains("step")) {
    if (!append_numbers(reply["step"], numbers) || numbers.size() != 1)
      return {.fault = "needs one number as its 'step'"};
    return {.step_score = numbers.front()};
  }
  const std::uint64_t objectives = point.terms ? point.terms->objectives : 1;
  if (!append_numbers(reply["value"], numbers) || numbers.size() != objectives)
    return {.fault = fmt::format("needs {} as its 'value'", base::counted(objectives, "number"))};
  if (reply.contains("constraints") && !append_numbers(reply["constraints"], numbers))
    return {.fault = "needs numbers as its 'constraints'"};
  return {.result = evaluation{numbers.front(), {numbers.begin() + 1, numbers.end()}}};
}

}  // namespace

std::string trial_line(const candidate& point) {
  json::object_t parameters;
  for (std::size_t at = 0; point.variables && at < point.variables->size(); ++at) {
    const variable& each = (*point.variables)[at];
    parameters.emplace_back(each.name, as_json(each, point.x.at(at)));
  }
  const json trial{
      {"evaluation", point.number}, {"seed", short_seed(point)}, {"parameters", parameters}};
  return trial.dump(-1, ' ', false, json::error_handler_t::replace) + '\n';
}

worker_reply read_reply(const std::string& line, const candidate& point) {
  // The library copies and compares by recursion.
  constexpr int deepest = 2;
  bool too_deep = false;
  const auto watch = [&](int depth, json::parse_event_t, json&) {
    too_deep |= depth > deepest;
    return !too_deep;
  };
  worker_reply reply;
  if (line.size() > longest_worker_line)
    reply.fault = fmt::format("is longer than {} bytes", longest_worker_line);
  else if (const json parsed = json::parse(line, watch, false); too_deep)
    reply.fault = "has lists within lists";
  else
    reply = interpret(parsed, point);
  if (!reply.fault.empty())
    reply.fault = fmt::format("the worker's line {} {}", base::quote(line), reply.fault);
  return reply;
}

}  // namespace troupe::stealing
