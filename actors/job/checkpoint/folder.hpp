#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actors/job/checkpoint/manifest.hpp"
#include "base/files/file.hpp"

namespace troupe::jobs {

/// Rank 0's hold on a job's checkpoint folder. It touches only files that it would have named so.
class checkpoint_folder {
 public:
  /// An actor may keep a journal here, which lasts beyond the job. If the actor adds `spent_suffix`
  /// to its name, it goes with the checkpoint of a job that completes.
  static constexpr std::string_view journal_suffix = ".journal";
  static constexpr std::string_view spent_suffix = ".troupe-spent";

  /// Creates the folder. Throws `input_error` if that fails, or another job is using it.
  explicit checkpoint_folder(std::string path);

  /// Removes the folder if it is empty.
  ~checkpoint_folder();

  static std::string part_name(std::uint64_t serial, const std::string& actor,
                               std::size_t instance);

  /// Throws `input_error` if the manifest is there but damaged.
  [[nodiscard]] std::optional<manifest> read() const;

  /// Makes `next` the checkpoint in one step, and then removes the parts of all others.
  void replace(const manifest& next) const;

  [[nodiscard]] bool has_journal() const;

  void clear() const;

 private:
  [[nodiscard]] std::vector<std::string> names_ending(std::string_view suffix) const;
  void remove_parts_but(const manifest& kept) const;

  std::string path_;
  std::string manifest_path_;
  std::string lock_path_;
  base::descriptor lock_;
};

}  // namespace troupe::jobs
