#include "actors/farm/journal/journal.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe::farm {

namespace {

static_assert(std::endian::native == std::endian::little,
              "records are stored as they lie in memory");

constexpr base::envelope journal_format{"TROUPEJL", 1, "journal",
                                        "this file is not a farm's journal"};

command_key key_of(const command& known, std::uint64_t equal_ones_before) {
  const std::string text = known.name + '\0' + known.run;
  const XXH128_hash_t made = XXH3_128bits_withSeed(text.data(), text.size(), equal_ones_before);
  return {made.low64, made.high64};
}

}  // namespace

/// Records have one size, so damage to one cannot hide where the next starts.
struct journal::record {
  command_key key;
  event what;
  outcome::cause why;
  std::uint16_t zero;
  std::int32_t code;
  std::uint64_t checksum;

  [[nodiscard]] std::uint64_t checksum_at(std::uint64_t position) const {
    static_assert(sizeof(record) == 32);
    return base::checksum({reinterpret_cast<const char*>(this), offsetof(record, checksum)},
                          position);
  }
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

journal::journal(std::string path, bool resume)
    : path_{std::move(path)},
      file_{open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)} {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0)
    throw input_error{base::describe_errno(path_, "open")};
  if (!S_ISREG(status.st_mode))
    throw input_error{{path_}, "a journal must be a regular file"};
  lock();

  const std::string header = journal_format.bytes();
  const std::string start = base::read_string(file_.get(), header.size(), path_);
  if (!header.starts_with(start))
    journal_format.check(start, {path_});
  if (start.size() < header.size()) {
    const std::string missing = header.substr(start.size());
    base::write_fully(file_.get(), std::as_bytes(std::span{missing}), path_);
    base::sync_folder_of(path_);
    if (resume)
      warnings_.push_back(fmt::format("{}: nothing to resume, so every command runs", path_));
  } else if (resume) {
    read_records();
  } else if (!base::read_string(file_.get(), 1, path_).empty()) {
    throw input_error{{path_},
                      "holds an earlier run; continue it with --resume or --resume-failed, or "
                      "delete it to start again"};
  }
}

void journal::lock() {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0)
    return;
  if (errno == EWOULDBLOCK)
    throw input_error{{path_}, "another farm is using this journal"};
  // Parallel file systems are often mounted without locks.
  warnings_.push_back(base::describe_errno(path_, "lock") + "; let no other farm use it");
}

void journal::read_records() {
  std::vector<record> block(2048);
  bool torn = false;
  while (const std::size_t size =
             base::read_fully(file_.get(), std::as_writable_bytes(std::span{block}), path_)) {
    for (std::size_t at = 0; at < size; at += sizeof(record)) {
      const record& read = block[at / sizeof(record)];
      const auto bytes = std::as_bytes(std::span{&read, 1}).first(std::min(sizeof read, size - at));
      // After a power cut, a file can be longer than what reached the disk. The rest reads as 0.
      if (torn && std::ranges::any_of(bytes, [](std::byte each) { return each != std::byte{}; })) {
        base::refuse({path_},
                     "record {} is damaged; to keep those before it and run the rest again, cut "
                     "the file to {} bytes",
                     records_ + 1, journal_format.size + records_ * sizeof read);
      }
      torn = torn || bytes.size() < sizeof read || read.checksum != read.checksum_at(records_);
      if (torn)
        continue;
      ++records_;
      history& past = histories_[read.key];
      if (read.what == event::withdrawn)
        past.lost_attempts = std::max(past.lost_attempts - 1, 0);
      else
        past.lost_attempts = read.what == event::started ? past.lost_attempts + 1 : 0;
      past.result.reset();
      if (read.what == event::settled)
        past.result = outcome{read.why, read.code};
    }
  }
  if (!torn)
    return;
  if (ftruncate(file_.get(), static_cast<off_t>(journal_format.size + records_ * sizeof(record))) !=
      0)
    throw error{base::describe_errno(path_, "drop the torn last record")};
  warnings_.push_back(fmt::format("{}: the last record was torn, and is dropped", path_));
}

void journal::append(const command_key& key, event what, const outcome& how) {
  record made{key, what, how.why, 0, how.code, 0};
  made.checksum = made.checksum_at(records_++);
  base::write_fully(file_.get(), std::as_bytes(std::span{&made, 1}), path_);
}

void journal::sync() const {
  if (fdatasync(file_.get()) != 0)
    throw error{base::describe_errno(path_, "sync")};
}

}  // namespace troupe::farm
