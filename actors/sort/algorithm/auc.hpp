#pragma once

#include <cstdint>
#include <optional>

namespace troupe::sort {

/// All that the area under the ROC curve needs of a run of sorted items. The tallies of
/// neighbouring runs join, in integers, so the area does not depend on how the items were cut into
/// runs.
class auc_tally {
 public:
  auc_tally() = default;
  auc_tally(double score, bool positive);

  /// Adds the run that follows this one.
  void append(const auc_tally& next);

  [[nodiscard]] std::uint64_t positives() const { return all_.positives; }
  [[nodiscard]] std::uint64_t negatives() const { return all_.negatives; }

  /// Whether the scores go one way, up or down.
  [[nodiscard]] bool sorted() const { return !(rises_ && falls_); }

  /// The chance that a positive scores above a negative, a tie counting half. It needs one of each.
  [[nodiscard]] std::optional<double> area() const;

  void serialize(auto& archive) {
    auto high = static_cast<std::uint64_t>(half_pairs_ >> 64);
    auto low = static_cast<std::uint64_t>(half_pairs_);
    for (counts* each : {&all_, &first_.members, &last_.members})
      archive(each->positives, each->negatives);
    archive(first_.ordinal, last_.ordinal, high, low, rises_, falls_);
    half_pairs_ = wide{high} << 64 | low;
  }

 private:
  __extension__ using wide = unsigned __int128;

  struct counts {
    std::uint64_t positives = 0;
    std::uint64_t negatives = 0;

    void add(const counts& more) {
      positives += more.positives;
      negatives += more.negatives;
    }
  };

  /// The items at one end that have equal scores.
  struct tie {
    std::uint64_t ordinal = 0;
    counts members;
  };

  [[nodiscard]] bool empty() const { return all_.positives + all_.negatives == 0; }

  counts all_;
  tie first_;
  tie last_;
  wide half_pairs_ = 0;  // Two for each negative ahead of a positive, and one if they tie.
  bool rises_ = false;
  bool falls_ = false;
};

}  // namespace troupe::sort
