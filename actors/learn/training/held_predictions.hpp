#pragma once

#include <map>
#include <utility>

#include "actors/learn/training/score_keeper.hpp"
#include "base/files/spool.hpp"

namespace troupe::learn {

/// The predictions of files that are read side by side, until they can be written in the order of
/// the files. One thread at a time may use it. Calls block on the disk, and throw `error`.
class held_predictions {
 public:
  void add(std::uint64_t file, report_text text) {
    if (!text.predictions.empty() || !text.raw.empty()) {
      by_file_.emplace(file, std::pair{spool_.keep(std::move(text.predictions)),
                                       spool_.keep(std::move(text.raw))});
    }
  }

  /// Calls `visit(file, report_text)` for all, in order.
  void for_each(const auto& visit) const {
    for (const auto& [file, pieces] : by_file_)
      visit(file, report_text{{}, spool_.read(pieces.first), spool_.read(pieces.second)});
  }

 private:
  base::spool spool_;
  std::multimap<std::uint64_t, std::pair<base::spool::piece, base::spool::piece>> by_file_;
};

}  // namespace troupe::learn
