#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "gpu/sort/key_order.hpp"

namespace troupe::sort {

/// All that the area under the ROC curve needs of a run of sorted items. The tallies of
/// neighbouring runs join, in integers, so the area does not depend on how the items were cut into
/// runs.
class auc_tally {
 public:
  auc_tally() = default;
  auc_tally(double score, bool positive) : all_{positive ? 1U : 0U, positive ? 0U : 1U} {
    constexpr auto order = gpu::key_order<std::uint64_t>::of(number_type::float64, false);
    first_ = last_ = {order.ordinal(std::bit_cast<std::uint64_t>(score)), all_};
  }

  /// Adds the run that follows this one.
  void append(const auc_tally& next) {
    if (next.empty())
      return;
    if (empty()) {
      *this = next;
      return;
    }
    const tie before = last_;
    const tie after = next.first_;
    half_pairs_ += next.half_pairs_ + 2 * wide{all_.negatives} * next.all_.positives;
    if (before.ordinal == after.ordinal) {
      half_pairs_ += wide{before.members.positives} * after.members.negatives;
      half_pairs_ -= wide{before.members.negatives} * after.members.positives;
    }
    if (first_.ordinal == after.ordinal)
      first_.members.add(after.members);
    last_ = next.last_;
    if (last_.ordinal == before.ordinal)
      last_.members.add(before.members);
    all_.add(next.all_);
    rises_ = rises_ || next.rises_ || before.ordinal < after.ordinal;
    falls_ = falls_ || next.falls_ || before.ordinal > after.ordinal;
  }

  [[nodiscard]] std::uint64_t positives() const { return all_.positives; }
  [[nodiscard]] std::uint64_t negatives() const { return all_.negatives; }

  /// Whether the scores go one way, up or down.
  [[nodiscard]] bool sorted() const { return !(rises_ && falls_); }

  /// The chance that a positive scores above a negative, a tie counting half. It needs one of each.
  [[nodiscard]] std::optional<double> area() const {
    const wide whole = 2 * wide{all_.positives} * all_.negatives;
    if (whole == 0)
      return std::nullopt;
    return static_cast<double>(falls_ ? whole - half_pairs_ : half_pairs_) /
           static_cast<double>(whole);
  }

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
