#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <troupe/checkpoint.hpp>
#include <troupe/optimizer.hpp>

namespace troupe::engines {

/// The evaluations of a generation, as a checkpoint holds them. `finished` is empty between two.
struct open_generation {
  std::vector<std::uint8_t> finished;
  std::vector<double> values;
  std::vector<double> violations;
  std::map<std::uint64_t, std::string> reasons;  ///< Why some failed, by their number.

  void save(const checkpoint_writer& out) const {
    out.save("generation", finished, values, violations, reasons);
  }

  void load(const checkpoint_reader& in) {
    in.load("generation", finished, values, violations, reasons);
  }

  /// Throws `input_error` unless they are those of this batch.
  void require_fit(const point_batch& asked) const {
    bool fits = true;
    for (const std::size_t size : {finished.size(), values.size(), violations.size()})
      fits &= size == asked.size();
    for (const auto& [number, reason] : reasons)
      fits &= number - asked.first < asked.size();
    if (!fits)
      throw input_error{"the checkpoint's evaluations do not fit its generation"};
  }
};

}  // namespace troupe::engines
