#include "actors/farm/journal/recorder.hpp"

#include <cerrno>
#include <cstdio>

#include <fmt/format.h>
#include <unistd.h>

#include "actors/job/checkpoint/folder.hpp"

namespace troupe::farm {

namespace {

std::string retired_name(const std::string& path) {
  return fmt::format("{}{}", path, jobs::checkpoint_folder::spent_suffix);
}

}  // namespace

std::vector<history> recorder::open(const std::string& path, bool resume,
                                    const std::vector<command>& commands) {
  journal& opened = journal_.emplace(path, resume);
  warnings_ = opened.warnings();
  keys_ = keys_of(commands);
  history_map histories = opened.take_histories();
  std::vector<history> past(keys_.size());
  for (std::size_t each = 0; each < keys_.size(); ++each) {
    if (const auto found = histories.extract(keys_[each]))
      past[each] = found.mapped();
  }
  if (!histories.empty()) {
    warnings_.push_back(
        fmt::format("{}: {} of its commands {} no longer in the list, and not counted", path,
                    histories.size(), histories.size() == 1 ? "is" : "are"));
  }
  return past;
}

std::vector<history> recorder::open_in(const std::string& folder, const std::string& actor,
                                       bool resume, bool saved,
                                       const std::vector<command>& commands) {
  path_in_folder_ = fmt::format("{}/{}{}", folder, actor, jobs::checkpoint_folder::journal_suffix);
  // A retired journal is still there only if its job did not complete after all.
  const std::string retired = retired_name(path_in_folder_);
  if (std::rename(retired.c_str(), path_in_folder_.c_str()) != 0 && errno != ENOENT)
    throw error{base::describe_errno(retired, "rename")};
  // As in any job, it is no surprise if there is nothing to resume in a new folder.
  const bool first_run = !saved && access(path_in_folder_.c_str(), F_OK) != 0;
  return open(path_in_folder_, resume && !first_run, commands);
}

void recorder::started(std::uint32_t position) {
  if (!journal_)
    return;
  journal_->started(keys_[position]);
  running_.insert(position);
  unsynced_ = true;
}

void recorder::ended(std::uint32_t position, const outcome& how) {
  if (!journal_)
    return;
  journal_->ended(keys_[position], how);
  running_.erase(position);
  unsynced_ = true;
}

void recorder::settled(std::uint32_t position, const outcome& how) {
  if (!journal_)
    return;
  journal_->settled(keys_[position], how);
  running_.erase(position);
  unsynced_ = true;
}

void recorder::withdraw_running() {
  if (!journal_)
    return;
  for (const std::uint32_t position : running_)
    journal_->withdrawn(keys_[position]);
  unsynced_ = true;
}

void recorder::restore_running() {
  for (const std::uint32_t position : std::exchange(running_, {}))
    started(position);
}

void recorder::sync() {
  if (journal_ && unsynced_.exchange(false))
    journal_->sync();
}

void recorder::retire() const {
  if (!path_in_folder_.empty() &&
      std::rename(path_in_folder_.c_str(), retired_name(path_in_folder_).c_str()) != 0)
    throw error{base::describe_errno(path_in_folder_, "rename")};
}

}  // namespace troupe::farm
