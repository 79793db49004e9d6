#include "actors/farm/commands/command.hpp"

#include <algorithm>
#include <cstring>
#include <system_error>

#include <fmt/format.h>

namespace troupe::farm {

std::string describe(const outcome& ended) {
  switch (ended.why) {
    case outcome::cause::exited:
      return fmt::format("exit status {}", ended.code);
    case outcome::cause::signalled:
      return fmt::format("signal {} ({})", ended.code, strsignal(ended.code));
    case outcome::cause::timed_out:
      return "timed out";
    case outcome::cause::not_started:
      return fmt::format("could not start ({})", std::generic_category().message(ended.code));
    default:
      return fmt::format("given up, since the job died {} times while it ran", ended.code);
  }
}

std::string label(const command& shown) {
  constexpr std::size_t longest = 200;
  const std::string& whole = shown.name.empty() ? shown.run : shown.name;
  std::size_t size = std::min(whole.size(), longest);
  while (size > 0 && size < whole.size() && (whole[size] & 0xc0) == 0x80)
    --size;  // Keeps the last character of UTF-8 whole.
  std::string text = whole.substr(0, size);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return size < whole.size() ? text + "..." : text;
}

void check_text(std::string_view run, const place& where) {
  if (run.find_first_not_of(" \t\r\n") == run.npos)
    throw input_error{where, "the command is empty"};
  if (run.find('\0') != run.npos)
    throw input_error{where, "a command cannot hold a NUL byte"};
  if (run.size() > longest_command) {
    throw input_error{where, fmt::format("the command is longer than {} bytes; put it in a script",
                                         longest_command)};
  }
}

}  // namespace troupe::farm
