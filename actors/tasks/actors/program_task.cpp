#include "actors/tasks/actors/program_task.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

namespace troupe::stealing {

std::vector<parameter> program_parameters(std::string argv_help, std::string shell_help) {
  std::vector<parameter> parameters{{.name = "argv",
                                     .holds = parameter::type::program,
                                     .help = std::move(argv_help),
                                     .list = true},
                                    {.name = "shell", .help = std::move(shell_help)}};
  std::ranges::copy(process::attempt_parameters(), std::back_inserter(parameters));
  return parameters;
}

const char* source_of(const settings& given, std::string_view task) {
  if (given.has("argv") && given.has("shell"))
    given.refuse("shell", fmt::format("a {} takes 'argv' or 'shell', not both", task));
  if (!given.has("argv") && !given.has("shell"))
    given.refuse("argv", fmt::format("task '{}' needs 'argv' or 'shell'", task));
  if (given.has("argv") && !process::shell_of(given).empty())
    given.refuse("shell_path", "'shell_path' has no effect, because 'argv' needs no shell");
  process::gpus_of(given);
  return given.has("argv") ? "argv" : "shell";
}

std::vector<std::string> words_of(const settings& given) {
  auto words = given.get<std::vector<std::string>>("argv");
  if (words.empty() || words.front().empty())
    given.refuse("argv", "'argv' must start with a program");
  return words;
}

std::vector<evaluation> with_retries(const settings& given, const candidate& point,
                                     const std::atomic<bool>& cancelled,
                                     const std::function<evaluation(unsigned earlier)>& attempt) {
  evaluation result = attempt(0);
  for (unsigned earlier = 1;
       earlier <= given.get<unsigned>("retries") && result.failed() && !cancelled; ++earlier) {
    forget_steps(point);
    result = attempt(earlier);
  }
  return {std::move(result)};
}

void output_tail::add(const process::output_piece& piece) {
  constexpr std::size_t bytes_kept = 400;
  for (const std::size_t stream : {0U, 1U}) {
    std::string& text = kept_[stream] += piece[stream];
    if (text.size() <= bytes_kept)
      continue;
    std::size_t cut = text.size() - bytes_kept;
    while (cut < text.size() && (text[cut] & 0xc0) == 0x80)
      ++cut;  // Keeps the first character of UTF-8 whole.
    text.replace(0, cut, "...");
  }
}

evaluation output_tail::failure(std::string cause, bool with_output) const {
  const auto trimmed = [](std::string_view text) {
    return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  };
  if (const std::string_view errors = trimmed(kept_[1]); !errors.empty())
    cause += fmt::format(": {}", errors);
  if (const std::string_view output = trimmed(kept_[0]); with_output && !output.empty())
    cause += fmt::format("; its output ended with: {}", output);
  return evaluation::failed_with(std::move(cause));
}

}  // namespace troupe::stealing
