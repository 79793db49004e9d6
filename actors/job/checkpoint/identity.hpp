#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "actors/job/plan/plan.hpp"

namespace troupe::jobs {

struct input_identity {
  std::string path;
  std::uint64_t size = 0;
  std::int64_t modified = 0;              ///< In nanoseconds since 1970.
  std::optional<std::uint64_t> checksum;  ///< Missing if the checkpoint came before it was ready.

  void serialize(auto& archive) { archive(path, size, modified, checksum); }
};

/// All that decides a job's result, and so must be the same when it resumes.
struct job_identity {
  std::map<std::string, std::string> settings;  ///< As TOML values, by dotted key.
  std::vector<input_identity> inputs;

  void serialize(auto& archive) { archive(settings, inputs); }
};

/// Works out a job's identity. Large inputs are read in the background, while the job runs.
class identifier {
 public:
  /// Throws `input_error` if an input cannot be read a second time.
  identifier(const std::vector<planned_actor>& plan, std::uint64_t seed);
  ~identifier() { abandoned_ = true; }

  /// With the checksums, if they are ready or take no time.
  const job_identity& so_far();

  /// Waits for the checksums.
  const job_identity& complete() {
    await_checksums();
    return identity_;
  }

  /// Throws `input_error`, which names `path` and the first difference.
  void require_same(const job_identity& saved, const std::string& path);

 private:
  void await_checksums();

  job_identity identity_;
  std::map<std::string, std::string> defaults_;
  std::atomic<bool> abandoned_{false};
  std::future<std::vector<std::uint64_t>> checksums_;
};

}  // namespace troupe::jobs
