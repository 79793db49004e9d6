#include "base/files/record_file.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/core/messages.hpp"

namespace troupe::base {

namespace {

struct stored_record {
  record_file::record content;
  std::uint64_t sum;

  [[nodiscard]] std::uint64_t sum_at(std::uint64_t position) const {
    return checksum(std::as_bytes(std::span{content}), position);
  }
};

static_assert(std::endian::native == std::endian::little && sizeof(stored_record) == 32,
              "records are stored as they lie in memory");

std::uint64_t size_with(std::uint64_t records) {
  return envelope::size + records * sizeof(stored_record);
}

}  // namespace

record_file::record_file(std::string path, const envelope& format, std::string_view user)
    : path_{std::move(path)},
      file_{open(path_.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0666)} {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0)
    throw input_error{describe_errno(path_, "open")};
  if (!S_ISREG(status.st_mode))
    refuse({path_}, "a {} must be a regular file", format.noun);
  lock(format.noun, user);

  const std::string header = format.bytes();
  const std::string start = read_string(file_.get(), header.size(), path_);
  if (!header.starts_with(start))
    format.check(start, {path_});
  is_new_ = start.size() < header.size();
  if (is_new_) {
    const std::string missing = header.substr(start.size());
    write_fully(file_.get(), std::as_bytes(std::span{missing}), path_);
    sync_folder_of(path_);
  }
}

void record_file::lock(std::string_view noun, std::string_view user) {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) == 0)
    return;
  if (errno == EWOULDBLOCK)
    refuse({path_}, "another {} is using this {}", user, noun);
  // Parallel file systems are often mounted without locks.
  warnings_.push_back(
      fmt::format("{}; let no other {} use it", describe_errno(path_, "lock"), user));
}

bool record_file::has_records() const {
  return file_size(file_.get(), path_) > envelope::size;
}

void record_file::read(const std::function<void(const record&)>& take) {
  std::vector<stored_record> block(2048);
  while (const std::size_t size =
             read_fully(file_.get(), std::as_writable_bytes(std::span{block}), path_)) {
    for (std::size_t at = 0; at < size; at += sizeof(stored_record)) {
      const stored_record& next = block[at / sizeof(stored_record)];
      const auto bytes = std::as_bytes(std::span{&next, 1}).first(std::min(sizeof next, size - at));
      // After a power cut, a file can be longer than what reached the disk. The rest reads as 0.
      if (torn_ && std::ranges::any_of(bytes, [](std::byte each) { return each != std::byte{}; })) {
        refuse({path_},
               "record {} is damaged; to keep those before it and run the rest again, cut the file "
               "to {} bytes",
               count_ + 1, size_with(count_));
      }
      torn_ = torn_ || bytes.size() < sizeof next || next.sum != next.sum_at(count_);
      if (!torn_) {
        ++count_;
        take(next.content);
      }
    }
  }
}

void record_file::drop_torn(std::uint64_t more) {
  if (!torn_ && more == 0)
    return;
  count_ -= more;
  if (ftruncate(file_.get(), static_cast<off_t>(size_with(count_))) != 0)
    throw error{describe_errno(path_, "drop the torn last record")};
  warnings_.push_back(fmt::format("{}: the last record was torn, and is dropped", path_));
}

void record_file::append(std::span<const record> records) {
  std::vector<stored_record> stored(records.size());
  for (std::size_t at = 0; at < records.size(); ++at) {
    stored[at].content = records[at];
    stored[at].sum = stored[at].sum_at(count_++);
  }
  write_fully(file_.get(), std::as_bytes(std::span{stored}), path_);
}

void record_file::sync() const {
  if (fdatasync(file_.get()) != 0)
    throw error{describe_errno(path_, "sync")};
}

}  // namespace troupe::base
