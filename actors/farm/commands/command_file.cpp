#include "actors/farm/commands/command_file.hpp"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "actors/farm/commands/command.hpp"
#include "base/core/messages.hpp"
#include "base/formats/bytes/byte_source.hpp"

namespace troupe::farm {

namespace {

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

/// Whether the last character is a backslash that no other one escapes.
bool ends_in_escape(std::string_view text) {
  return (text.size() - (text.find_last_not_of('\\') + 1)) % 2 == 1;
}

/// Blanks around a command would make it another command to the journal.
std::string_view trimmed(std::string_view line) {
  constexpr std::string_view blanks = " \t\f\v";
  line.remove_prefix(std::min(line.find_first_not_of(blanks), line.size()));
  const std::string_view bare = line.substr(0, line.find_last_not_of(blanks) + 1);
  return ends_in_escape(bare) ? line.substr(0, bare.size() + 1) : bare;
}

}  // namespace

void read_lines(const std::string& path, const text_reading& how, const line_handler& each) {
  formats::byte_source source{path, how.encoding};
  place where{source.name()};
  const auto refuse_size = [&] {
    base::refuse(where, "the file has over {} GiB of text", most_text >> 30);
  };
  std::error_code no_file;
  if (path != "-" && std::filesystem::file_size(path, no_file) > most_text && !no_file)
    refuse_size();
  std::size_t total = 0;
  const auto deliver = [&](std::string_view line) {
    ++where.line;
    // Files that were joined with `cat` have marks in the middle.
    while (line.starts_with(byte_order_mark))
      line.remove_prefix(byte_order_mark.size());
    if (const std::size_t at = line.find('\0'); at != line.npos)
      throw input_error{{where.file, where.line, at + 1}, "a NUL byte; this is not a text file"};
    total += line.size();
    if (total > most_text)
      refuse_size();
    each(line, where);
  };

  std::string text;
  bool after_return = false;
  while (!source.ended()) {
    if (how.cancelled)
      throw error{"the job was cancelled"};
    source.read_more(text, std::chrono::steady_clock::now() + std::chrono::milliseconds{100});
    std::string_view rest = text;
    for (std::size_t end = 0; (end = rest.find_first_of("\r\n")) != rest.npos;) {
      if (end > 0 || !after_return || rest[end] == '\r')
        deliver(rest.substr(0, end));
      after_return = rest[end] == '\r';
      rest.remove_prefix(end + 1);
    }
    text.erase(0, text.size() - rest.size());
    if (text.size() > 2 * process::longest_command) {
      base::refuse({where.file, where.line + 1}, "the line is longer than {} bytes",
                   process::longest_command);
    }
  }
  if (!text.empty())
    deliver(text);
}

command_list read_commands(const std::string& path, const command& defaults,
                           const text_reading& how) {
  // A command takes many times the room of a short line, so none is made until all are known to
  // fit.
  std::string texts;
  std::deque<std::pair<std::uint64_t, std::size_t>> lines_and_sizes;
  read_lines(path, how, [&](std::string_view line, const place& where) {
    const std::string_view run = trimmed(line);
    if (run.empty() || run.starts_with('#'))
      return;
    process::check_text(run, where);
    if (ends_in_escape(run)) {
      throw input_error{{where.file, where.line, line.size()},
                        "each line is a command of its own, so '\\' cannot continue one"};
    }
    if (lines_and_sizes.size() == most_commands)
      base::refuse(where, "a farm takes at most {} commands", most_commands);
    texts += run;
    lines_and_sizes.emplace_back(where.line, run.size());
  });
  command_list list{formats::display_name(path), std::vector(lines_and_sizes.size(), defaults)};
  std::size_t start = 0;
  for (auto made = list.commands.begin(); const auto& [line, size] : lines_and_sizes) {
    made->line = line;
    (made++)->run = texts.substr(std::exchange(start, start + size), size);
  }
  return list;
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

}  // namespace troupe::farm
