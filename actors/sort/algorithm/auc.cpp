#include "actors/sort/algorithm/auc.hpp"

#include <bit>

#include "gpu/sort/key_order.hpp"

namespace troupe::sort {

auc_tally::auc_tally(double score, bool positive) : all_{positive ? 1U : 0U, positive ? 0U : 1U} {
  constexpr auto order = gpu::key_order<std::uint64_t>::of(number_type::float64, false);
  first_ = last_ = {order.ordinal(std::bit_cast<std::uint64_t>(score)), all_};
}

void auc_tally::append(const auc_tally& next) {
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

std::optional<double> auc_tally::area() const {
  const wide whole = 2 * wide{all_.positives} * all_.negatives;
  if (whole == 0)
    return std::nullopt;
  return static_cast<double>(falls_ ? whole - half_pairs_ : half_pairs_) /
         static_cast<double>(whole);
}

}  // namespace troupe::sort
