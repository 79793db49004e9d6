#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/files/envelope.hpp"
#include "base/files/file.hpp"

namespace troupe::base {

/// An append-only file of records, locked while this object lives. All records have one size and a
/// checksum each, so damage to one cannot hide where the next starts.
class record_file {
 public:
  using record = std::array<char, 24>;

  /// Opens or creates the file. `user` is what writes such files, such as "farm". Throws
  /// `input_error`, with the file untouched, if it is in use or has another format.
  record_file(std::string path, const envelope& format, std::string_view user);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_new() const { return is_new_; }
  [[nodiscard]] bool has_records() const;

  /// Calls `take` with each whole record. Throws `input_error` if any but the last is damaged.
  void read(const std::function<void(const record&)>& take);

  /// After `read`, drops a torn last record with a warning, and `more` whole ones that belong to
  /// it.
  void drop_torn(std::uint64_t more = 0);

  /// Once this returns, the records survive the death of the process. Throws `error`.
  void append(std::span<const record> records);

  /// Makes them survive the death of the machine. Any thread may call this.
  void sync() const;

  /// What the user should know about the opening, one line each.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void lock(std::string_view noun, std::string_view user);

  std::string path_;
  descriptor file_;
  bool is_new_ = false;
  bool torn_ = false;
  std::uint64_t count_ = 0;
  std::vector<std::string> warnings_;
};

}  // namespace troupe::base
