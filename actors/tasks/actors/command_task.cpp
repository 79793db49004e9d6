#include <mutex>
#include <optional>
#include <set>
#include <sstream>

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include "actors/job/spec/parameters.hpp"
#include "actors/tasks/actors/command_variables.hpp"
#include "actors/tasks/actors/program_task.hpp"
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
constexpr std::string_view step_prefix = "troupe-step";

/// The numbers on a line, or nothing if it has another word.
std::optional<std::vector<double>> numbers_in(const std::string& line) {
  std::vector<double> numbers;
  std::istringstream words{line};
  for (std::string word; words >> word;) {
    const char* const first = word.data() + (word.starts_with('+') ? 1 : 0);
    const char* const end = word.data() + word.size();
    if (first == end || fast_float::from_chars(first, end, numbers.emplace_back()).ptr != end)
      return std::nullopt;
  }
  return numbers;
}

/// Follows a command's standard output in bounded memory, and reports the steps that it prints.
class score_reader {
 public:
  explicit score_reader(const candidate& point) : point_{point} {}

  void add(std::string_view output) {
    // A lone carriage return ends a line too, since progress bars print those.
    for (const char c : output) {
      if (is_escaped(c))
        continue;
      if (c == '\n' || c == '\r')
        end_line();
      else if (line_.size() <= longest_score_line && (!line_.empty() || (c != ' ' && c != '\t')))
        line_ += c;
    }
  }

  void end_line() {
    std::string line = std::exchange(line_, {});
    if (line.empty() || stopped())
      return;
    if (!line.starts_with(step_prefix)) {
      last_line_ = std::move(line);
      return;
    }
    const auto numbers = numbers_in(line.substr(step_prefix.size()));
    if (numbers && numbers->size() == 1)
      pruned_ = !point_.report(numbers->front());
    else
      fault_ = fmt::format("the line {} must have one number", base::quote(line));
  }

  /// Nothing that the command prints can matter any more.
  [[nodiscard]] bool stopped() const { return pruned_ || !fault_.empty(); }
  [[nodiscard]] bool pruned() const { return pruned_; }
  [[nodiscard]] const std::string& fault() const { return fault_; }

  /// The last line that is not blank and reports no step.
  [[nodiscard]] const std::string& last_line() const { return last_line_; }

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
  std::string last_line_;
  const candidate& point_;
  bool pruned_ = false;
  std::string fault_;
};

evaluation read_score(const std::string& line) {
  if (line.empty())
    return evaluation::failed_with("the command printed no score");
  if (line.size() > longest_score_line) {
    return evaluation::failed_with(
        fmt::format("the last line is longer than {} bytes", longest_score_line));
  }
  const auto numbers = numbers_in(line);
  if (!numbers)
    return evaluation::failed_with(
        fmt::format("the last line, {}, is no score", base::quote(line)));
  if (numbers->empty())
    return evaluation::failed_with("the command printed no score");
  return {numbers->front(), {numbers->begin() + 1, numbers->end()}};
}

/// Its values are the variables', and then the seed and the evaluation's number.
shell_template template_for(const settings& given, const std::vector<variable>& variables) {
  const char* const source = source_of(given, "command");
  const place& where = given.at(source).where;
  const std::string text =
      given.has("shell") ? given.get<std::string>(source) : template_of_words(words_of(given));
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
  values.push_back(std::to_string(short_seed(point)));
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

evaluation attempt(process_order order, const candidate& point, const std::atomic<bool>& cancelled,
                   warning_set& warnings) {
  score_reader scores{point};
  output_tail tail;
  order.cancelled = [&] { return cancelled || scores.stopped(); };
  order.overflow = [&](const output_piece& piece) {
    scores.add(piece[0]);
    tail.add(piece);
  };
  const process_result result = run_process(order);
  if (result.ended.why == process::outcome::cause::not_started && !order.cancelled())
    throw base::machine_error{"a command " + describe(result.ended)};
  for (const std::string& line : result.warnings)
    warnings.add(line);
  tail.add(result.rest);
  scores.end_line();
  if (scores.pruned())
    return 0.0;
  if (!scores.fault().empty())
    return evaluation::failed_with(scores.fault());
  if (!result.ended.succeeded())
    return tail.failure(describe(result.ended), true);
  evaluation scored = read_score(scores.last_line());
  if (!scored.constraints.empty() && (!point.terms || point.terms->objectives == 1)) {
    warnings.add(
        "the command's last line has several numbers; the first is the score, and the others are "
        "taken as constraints, which are met at or below 0");
  }
  return scored.failed() ? tail.failure(scored.reason, false) : scored;
}

evaluator prepare(const settings& given) {
  source_of(given, "command");
  renew_guardian();
  const double timeout = given.has("timeout") ? given.get<double>("timeout") : 0;
  const auto warnings = std::make_shared<warning_set>();
  const auto run = [given, timeout, warnings](std::span<const candidate> candidates,
                                              const std::atomic<bool>& cancelled) {
    process_order order{.run = command_for(given, candidates.front()),
                        .shell = shell_of(given),
                        .timeout = timeout,
                        .eager = true};
    if (order.run.size() > longest_command)
      check_text(order.run, given.at(source_of(given, "command")).where);
    return with_retries(given, candidates.front(), cancelled, [&](unsigned earlier) {
      const command_variables variables{candidates.front().number, earlier};
      order.variables = variables.all();
      return attempt(order, candidates.front(), cancelled, *warnings);
    });
  };
  return {.run = run,
          .cores = given.get<unsigned>("cores"),
          .warnings = [warnings] { return warnings->all(); },
          .gpus = gpus_of(given)};
}

}  // namespace

task_kind command_task() {
  return {.name = "command",
          .help = "Runs a program for each candidate; the last line that it prints is the score",
          .parameters = program_parameters("The program and its arguments, with {NAME} for a value",
                                           "A shell command instead; {NAME} is one word"),
          .check = template_for,
          .prepare = prepare};
}

}  // namespace troupe::stealing
