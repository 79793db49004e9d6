#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "actors/sort/spill/run_store.hpp"

namespace troupe::sort {

/// Some blocks of a part's stored runs, for one part of the exchange.
struct delivery {
  std::size_t to = 0;
  bool is_last = false;  ///< For that part.
  std::vector<parcel> blocks{};
};

/// Cuts a part's stored runs at the splitters. Each part begins with the part after itself, so that
/// all disks are written at once.
class run_sender {
 public:
  /// Part p gets what lies between cuts p and p + 1.
  run_sender(const assignment& work, run_store& store, const dataset& data,
             std::vector<run_cut> cuts)
      : work_{work}, store_{store}, data_{data}, cuts_{std::move(cuts)} {}

  /// Nothing, once every part has had its last.
  std::optional<delivery> next();

 private:
  void list_blocks(std::size_t to);

  const assignment& work_;
  run_store& store_;
  const dataset& data_;
  std::vector<run_cut> cuts_;
  std::size_t served_ = 0;
  std::deque<block_place> unsent_;  // For the current part.
  std::size_t listed_ = 0;
};

}  // namespace troupe::sort
