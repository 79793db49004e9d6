#include <algorithm>
#include <iterator>
#include <mutex>
#include <set>
#include <sstream>

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/tasks/actors/trials.hpp"
#include "actors/tasks/process/attempt.hpp"
#include "actors/tasks/process/process.hpp"
#include "actors/tasks/process/shell_text.hpp"
#include "base/core/messages.hpp"
#include "base/core/resources.hpp"

namespace troupe::stealing {

namespace {

using namespace process;

constexpr std::size_t longest_score_line = std::size_t{64} << 10;
constexpr std::size_t errors_kept = 400;
constexpr std::string_view blanks = " \t\r\n";

/// What matters of a command's output, in bounded memory.
class output_tail {
 public:
  void add(const output_piece& piece) {
    // A lone carriage return ends a line too, since progress bars print those.
    for (const char c : piece[0]) {
      if (is_escaped(c))
        continue;
      if (c == '\n' || c == '\r') {
        if (!line_.empty())
          previous_ = std::exchange(line_, {});
      } else if (line_.size() <= longest_score_line &&
                 (!line_.empty() || (c != ' ' && c != '\t'))) {
        line_ += c;
      }
    }
    errors_ += piece[1];
    if (errors_.size() > errors_kept) {
      std::size_t cut = errors_.size() - errors_kept;
      while (cut < errors_.size() && (errors_[cut] & 0xc0) == 0x80)
        ++cut;  // Keeps the first character of UTF-8 whole.
      errors_.replace(0, cut, "...");
    }
  }

  /// The last line of standard output that is not blank.
  [[nodiscard]] const std::string& last_line() const { return line_.empty() ? previous_ : line_; }

  [[nodiscard]] std::string_view errors() const {
    return std::string_view{errors_}.substr(0, errors_.find_last_not_of(blanks) + 1);
  }

 private:
  /// Follows a terminal's escape sequences, such as those for colours, and says if `c` is in one.
  bool is_escaped(char c) {
    if (c < ' ') {
      escape_ = c == '\033' ? escape::begun : escape::none;
      return c == '\033';
    }
    if (escape_ == escape::none)
      return false;
    if (escape_ == escape::begun && c == '[')
      escape_ = escape::control;
    else if (c >= (escape_ == escape::control ? '@' : '0'))
      escape_ = escape::none;
    return true;
  }

  enum class escape { none, begun, control } escape_ = escape::none;
  std::string line_;
  std::string previous_;
  std::string errors_;
};

evaluation read_score(const std::string& line) {
  if (line.empty())
    return evaluation::failed_with("the command printed no score");
  if (line.size() > longest_score_line) {
    return evaluation::failed_with(
        fmt::format("the last line is longer than {} bytes", longest_score_line));
  }
  std::vector<double> numbers;
  std::istringstream words{line};
  for (std::string word; words >> word;) {
    const char* const first = word.data() + (word.starts_with('+') ? 1 : 0);
    const char* const end = word.data() + word.size();
    if (first == end || fast_float::from_chars(first, end, numbers.emplace_back()).ptr != end)
      return evaluation::failed_with(
          fmt::format("the last line, {}, is no score", base::quote(line)));
  }
  if (numbers.empty())
    return evaluation::failed_with("the command printed no score");
  return {numbers.front(), {numbers.begin() + 1, numbers.end()}};
}

/// The key that holds the command.
const char* source_of(const settings& given) {
  if (given.has("argv") && given.has("shell"))
    given.refuse("shell", "a command takes 'argv' or 'shell', not both");
  if (!given.has("argv") && !given.has("shell"))
    given.refuse("argv", "task 'command' needs 'argv' or 'shell'");
  if (given.has("argv") && !shell_of(given).empty())
    given.refuse("shell_path", "'shell_path' has no effect, because 'argv' needs no shell");
  return given.has("argv") ? "argv" : "shell";
}

std::string text_of(const settings& given, const char* source) {
  if (given.has("shell"))
    return given.get<std::string>(source);
  const auto words = given.get<std::vector<std::string>>(source);
  if (words.empty() || words.front().empty())
    given.refuse(source, "'argv' must start with a program");
  return template_of_words(words);
}

/// Its values are the variables', and then the seed and the evaluation's number.
shell_template template_for(const settings& given, const std::vector<variable>& variables) {
  const char* const source = source_of(given);
  const place& where = given.at(source).where;
  const std::string text = text_of(given, source);
  check_text(text, where);
  for (const variable& each : variables) {
    if (!is_parameter_name(each.name)) {
      base::refuse(each.where.file.empty() ? where : each.where,
                   "a command cannot refer to {}; use letters, digits and '_'",
                   base::quote(each.name));
    }
  }
  std::vector<std::string> names = jobs::names_of(variables);
  names.insert(names.end(), {"seed", "evaluation"});
  return {text, names, where, 2};
}

std::string command_for(const settings& given, const candidate& point) {
  const std::vector<variable> variables =
      point.variables ? *point.variables : std::vector<variable>{};
  std::vector<std::string> values;
  values.reserve(variables.size() + 2);
  for (std::size_t at = 0; at < variables.size(); ++at)
    values.push_back(variables[at].text(point.x.at(at)));
  // Many programs take a seed only if it fits a signed 32-bit integer.
  values.push_back(std::to_string(point.seed % (std::uint64_t{1} << 31)));
  values.push_back(std::to_string(point.number));
  return template_for(given, variables).fill({values.begin(), values.end()});
}

/// The distinct warnings of a rank's commands. Any thread may use it.
class warning_set {
 public:
  void add(const std::string& line) {
    const std::lock_guard lock{mutex_};
    lines_.insert(line);
  }

  std::vector<std::string> all() {
    const std::lock_guard lock{mutex_};
    return {lines_.begin(), lines_.end()};
  }

 private:
  std::mutex mutex_;
  std::set<std::string> lines_;
};

evaluation attempt(process_order order, warning_set& warnings) {
  output_tail tail;
  order.overflow = [&](const output_piece& piece) { tail.add(piece); };
  const process_result result = run_process(order);
  if (result.ended.why == process::outcome::cause::not_started && !order.cancelled())
    throw base::machine_error{"a command " + describe(result.ended)};
  for (const std::string& line : result.warnings)
    warnings.add(line);
  tail.add(result.rest);
  evaluation scored = result.ended.succeeded() ? read_score(tail.last_line())
                                               : evaluation::failed_with(describe(result.ended));
  if (!scored.constraints.empty()) {
    warnings.add(
        "the command's last line has several numbers; the first is the score, and the others are "
        "taken as constraints, which are met at or below 0");
  }
  if (scored.failed() && !tail.errors().empty())
    return evaluation::failed_with(fmt::format("{}: {}", scored.reason, tail.errors()));
  return scored;
}

evaluator prepare(const settings& given) {
  source_of(given);
  renew_guardian();
  const double timeout = given.has("timeout") ? given.get<double>("timeout") : 0;
  const auto warnings = std::make_shared<warning_set>();
  const auto run = [given, timeout, warnings](std::span<const candidate> candidates,
                                              const std::atomic<bool>& cancelled) {
    const process_order order{.run = command_for(given, candidates.front()),
                              .shell = shell_of(given),
                              .timeout = timeout,
                              .cancelled = [&] { return cancelled.load(); }};
    if (order.run.size() > longest_command)
      check_text(order.run, given.at(source_of(given)).where);
    evaluation result = attempt(order, *warnings);
    for (auto left = given.get<unsigned>("retries"); left > 0 && result.failed() && !cancelled;
         --left)
      result = attempt(order, *warnings);
    return std::vector{std::move(result)};
  };
  return {.run = run, .cores = given.get<unsigned>("cores"), .warnings = [warnings] {
            return warnings->all();
          }};
}

}  // namespace

task_kind command_task() {
  std::vector<parameter> parameters{
      {.name = "argv",
       .holds = parameter::type::program,
       .help = "The program and its arguments, with {NAME} for a value",
       .list = true},
      {.name = "shell", .help = "A shell command instead; {NAME} is one word"}};
  std::ranges::copy(attempt_parameters(), std::back_inserter(parameters));
  return {.name = "command",
          .help = "Runs a program for each candidate; the last line that it prints is the score",
          .parameters = std::move(parameters),
          .check = template_for,
          .prepare = prepare};
}

}  // namespace troupe::stealing
