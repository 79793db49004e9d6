#include "actors/learn/training/input_log.hpp"

#include <utility>

#include <fmt/format.h>

namespace troupe::learn {

std::vector<std::string> input_log::add(const formats::block_notes& notes, std::size_t lane) {
  auto& [files, lines] = lanes_.at(lane);
  if (!notes.file.empty())
    name_ = notes.file;
  if (notes.starts_file) {
    ++files;
    lines = 0;
    files_ += first_pass_ ? 1 : 0;
  }
  const auto line = [this, before = lines](std::uint32_t in_block) {
    return place{name_, before + in_block};
  };
  std::vector<std::string> warnings;
  if (first_pass_)
    warnings = notes.table.warnings;
  if (notes.bad_line > 0) {
    const place where{name_, lines + notes.bad_line, notes.bad_column};
    if (notes.skipped == 0)
      throw input_error{where, notes.bad_cause};
    if (skipped_ == 0)
      warnings.push_back(where.describe(notes.bad_cause + "; skipping this and other bad lines"));
  }
  if (notes.zero_label_line > 0 && !std::exchange(saw_zero_label_, true))
    warnings.push_back(
        line(notes.zero_label_line).describe("label 0 is read as -1, here and below"));
  if (notes.numeric_tag_line > 0 && training_ && !numeric_tag_) {
    numeric_tag_ = line(notes.numeric_tag_line);
    warnings.push_back(numeric_tag_->describe(
        "the line has a tag but no label; a label needs a space before the '|'"));
  }
  if (notes.stray_line > 0 && first_pass_ && !std::exchange(saw_stray_text_, true))
    warnings.push_back(line(notes.stray_line).describe(notes.stray_cause));
  if (notes.totals_line > 0 && notes.table.ends_file && first_pass_) {
    warnings.push_back(line(notes.totals_line)
                           .describe("this row seems to hold totals, but is read like any other; "
                                     "remove it if it is no data"));
  }
  lines += notes.lines;
  bytes_ += notes.text_bytes;
  skipped_ += first_pass_ ? notes.skipped : 0;
  return warnings;
}

void input_log::rewind() {
  lanes_.assign(lanes_.size(), {});
  first_pass_ = false;
}

std::string input_log::skipped_warning() const {
  return fmt::format("{}: bad lines skipped: {}", name_, skipped_);
}

input_error input_log::no_label_error() const {
  std::string cause = "no example has a label, so there is nothing to learn";
  if (numeric_tag_)
    return {*numeric_tag_, cause + "; a label needs a space before the '|'"};
  if (skipped_ > 0)
    cause += fmt::format("; {} bad lines were skipped", skipped_);
  return {{files_ > 1 ? fmt::format("all {} input files", files_) : name_}, cause};
}

}  // namespace troupe::learn
