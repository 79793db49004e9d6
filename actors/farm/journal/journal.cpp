#include "actors/farm/journal/journal.hpp"

#include <algorithm>
#include <bit>

#include <fmt/format.h>
#include <xxhash.h>

namespace troupe::farm {

namespace {

constexpr base::envelope journal_format{"TROUPEJL", 1, "journal",
                                        "this file is not a farm's journal"};

command_key key_of(const command& known, std::uint64_t equal_ones_before) {
  const std::string text = known.name + '\0' + known.run;
  const XXH128_hash_t made = XXH3_128bits_withSeed(text.data(), text.size(), equal_ones_before);
  return {made.low64, made.high64};
}

}  // namespace

struct journal::record {
  command_key key;
  event what;
  outcome::cause why;
  std::uint16_t zero;
  std::int32_t code;
};

std::vector<command_key> keys_of(const std::vector<command>& commands) {
  std::vector<std::pair<command_key, std::size_t>> sorted(commands.size());
  for (std::size_t each = 0; each < commands.size(); ++each)
    sorted[each] = {key_of(commands[each], 0), each};
  std::ranges::sort(sorted);
  std::vector<command_key> keys(commands.size());
  for (std::size_t at = 0, first_equal = 0; at < sorted.size(); ++at) {
    const auto& [key, position] = sorted[at];
    if (key != sorted[first_equal].first)
      first_equal = at;
    keys[position] = at == first_equal ? key : key_of(commands[position], at - first_equal);
  }
  return keys;
}

journal::journal(std::string path, bool resume) : file_{std::move(path), journal_format, "farm"} {
  if (!resume && file_.has_records()) {
    throw input_error{{file_.path()},
                      "holds an earlier run; continue it with --resume or --resume-failed, or "
                      "delete it to start again"};
  }
  file_.read([this](const auto& bytes) { take(std::bit_cast<record>(bytes)); });
  file_.drop_torn();
  warnings_ = file_.warnings();
  if (resume && file_.is_new())
    warnings_.push_back(fmt::format("{}: nothing to resume, so every command runs", file_.path()));
}

void journal::take(const record& read) {
  history& past = histories_[read.key];
  if (read.what == event::withdrawn)
    past.lost_attempts = std::max(past.lost_attempts - 1, 0);
  else
    past.lost_attempts = read.what == event::started ? past.lost_attempts + 1 : 0;
  past.result.reset();
  if (read.what == event::settled)
    past.result = outcome{read.why, read.code};
}

void journal::append(const command_key& key, event what, const outcome& how) {
  const auto made =
      std::bit_cast<base::record_file::record>(record{key, what, how.why, 0, how.code});
  file_.append({&made, 1});
}

}  // namespace troupe::farm
