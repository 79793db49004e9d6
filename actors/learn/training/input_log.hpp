#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <troupe/error.hpp>

#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// Follows the batches in file order, and gives their notes the line numbers of the file. Each
/// lane of a `round_plan` has an order of its own.
class input_log {
 public:
  /// How far a lane has come in this pass.
  struct lane_position {
    std::uint64_t files = 0;  ///< Those that it has begun.
    std::uint64_t lines = 0;

    void serialize(auto& archive) { archive(files, lines); }
  };

  input_log(std::string name, bool training, std::size_t lanes = 1)
      : name_{std::move(name)}, training_{training}, lanes_(lanes) {}

  /// Returns the warnings that have not been given before. Throws `input_error` for a bad line.
  std::vector<std::string> add(const formats::block_notes& notes, std::size_t lane = 0);

  /// With several lanes, a checkpoint needs these as well.
  std::vector<lane_position>& lanes() { return lanes_; }

  /// Starts another pass, which repeats no warning and counts no skipped line again.
  void rewind();

  /// The file that is being read.
  [[nodiscard]] const std::string& name() const { return name_; }

  /// Of all passes together.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::uint64_t skipped() const { return skipped_; }

  /// The line that counts the skipped lines.
  [[nodiscard]] std::string skipped_warning() const;

  /// The error for a training run that met no label.
  [[nodiscard]] input_error no_label_error() const;

  /// For checkpoints. The file may have another name by then.
  void serialize(auto& archive) {
    archive(lanes_.front().lines, bytes_, skipped_, numeric_tag_, files_, saw_zero_label_,
            first_pass_);
  }

 private:
  std::string name_;
  bool training_;
  std::vector<lane_position> lanes_;
  std::uint64_t bytes_ = 0;
  std::uint64_t skipped_ = 0;
  std::optional<place> numeric_tag_;
  std::size_t files_ = 0;
  bool saw_zero_label_ = false;
  bool saw_stray_text_ = false;
  bool first_pass_ = true;
};

}  // namespace troupe::learn
