#include "actors/job/checkpoint/folder.hpp"

#include <filesystem>
#include <set>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <troupe/atomic_file.hpp>

#include "base/core/messages.hpp"

namespace troupe::jobs {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view part_suffix = ".troupe-part";

std::set<std::string> parts_of(const manifest& checkpoint) {
  std::set<std::string> names;
  for (const auto& [actor, sections] : checkpoint.actors)
    for (const auto& [key, stored] : sections)
      names.insert(stored.file);
  return names;
}

}  // namespace

checkpoint_folder::checkpoint_folder(std::string path)
    : path_{std::move(path)},
      manifest_path_{path_ + "/manifest"},
      lock_path_{path_ + "/.troupe-lock"} {
  std::error_code problem;
  fs::create_directories(path_, problem);
  if (problem)
    throw input_error{{path_}, "cannot make the checkpoint folder: " + problem.message()};
  // NFS passes a lock on to its server only if it is on a regular file that is open for writing.
  lock_ = base::descriptor{open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
  if (!lock_)
    throw input_error{base::describe_errno(path_, "write")};
  // Some shared file systems have no locks, and are taken on trust.
  const bool is_held = flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // A job that is just ending may have removed the file since it was opened here.
  struct stat opened{};
  struct stat named{};
  if (is_held || fstat(lock_.get(), &opened) != 0 || stat(lock_path_.c_str(), &named) != 0 ||
      opened.st_ino != named.st_ino)
    throw input_error{{path_}, "another job is using this checkpoint folder"};
}

checkpoint_folder::~checkpoint_folder() {
  unlink(lock_path_.c_str());
  lock_ = base::descriptor{};
  rmdir(path_.c_str());
}

std::string checkpoint_folder::part_name(std::uint64_t serial, const std::string& actor,
                                         std::size_t instance) {
  return fmt::format("{}.{}.{}{}", serial, actor, instance, part_suffix);
}

std::optional<manifest> checkpoint_folder::read() const {
  if (!fs::exists(manifest_path_))
    return std::nullopt;
  const std::optional<std::string> text = base::try_read_text(manifest_path_);
  if (!text)
    throw input_error{base::describe_errno(manifest_path_, "read")};
  return manifest::decode(std::as_bytes(std::span{*text}), manifest_path_);
}

void checkpoint_folder::replace(const manifest& next) const {
  for (const std::string& name : parts_of(next)) {
    if (!fs::exists(fs::path{path_} / name))
      base::fail("{}: rank 0 cannot see '{}'; all ranks must share this folder", path_, name);
  }
  atomic_file file{manifest_path_};
  file.write(next.encode());
  file.commit();
  remove_parts_but(next);
}

bool checkpoint_folder::has_journal() const {
  return !names_ending(journal_suffix).empty() || !names_ending(spent_suffix).empty();
}

void checkpoint_folder::clear() const {
  unlink(manifest_path_.c_str());
  remove_parts_but({});
  for (const std::string& name : names_ending(spent_suffix))
    unlink((path_ + '/' + name).c_str());
}

void checkpoint_folder::remove_parts_but(const manifest& kept) const {
  const std::set<std::string> needed = parts_of(kept);
  for (const std::string& name : names_ending(part_suffix)) {
    if (!needed.contains(name))
      unlink((path_ + '/' + name).c_str());
  }
  // No part is being written now, so these are left from a job that was killed.
  for (const std::string& name : names_ending(fmt::format("{}.tmp", part_suffix)))
    unlink((path_ + '/' + name).c_str());
}

std::vector<std::string> checkpoint_folder::names_ending(std::string_view suffix) const {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator{path_, ignored}) {
    if (std::string name = entry.path().filename(); name.ends_with(suffix))
      names.push_back(std::move(name));
  }
  return names;
}

}  // namespace troupe::jobs
