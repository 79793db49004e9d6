#pragma once

#include <string>

#include "actors/farm/commands/command.hpp"
#include "base/files/file.hpp"

namespace troupe::farm {

/// Where and when an attempt ran.
struct attempt_facts {
  int rank = 0;
  double start = 0;  ///< Seconds since 1970, by that rank's clock.
  double seconds = 0;
  unsigned number = 0;  ///< Among the command's attempts in this run, from 1.

  void serialize(auto& archive) { archive(rank, start, seconds, number); }
};

/// A CSV file that gets a row as each command ends. One thread at a time may use it.
class job_log {
 public:
  /// Replaces the file, or with `resume` adds to it. Throws `input_error`.
  job_log(std::string path, bool resume);

  /// These two throw `error`.
  void add(std::size_t position, const command& ran, const outcome& how, const attempt_facts& last,
           const std::string& host) const;
  void add_unstarted(std::size_t position, const command& left, std::string_view status) const;

 private:
  void write(const std::string& text) const;

  std::string path_;
  base::descriptor file_;
};

}  // namespace troupe::farm
