#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/device.hpp>

#include "gpu/expression/program.hpp"
#include "gpu/search/search_types.hpp"

// Expressions on a GPU. One thread at a time may use an object, and calls block. Constructors throw
// `input_error` if there is no GPU. If CUDA fails, a call throws `error` and the object is spent.

namespace troupe::gpu {

class cuda_objective;
class cuda_search;

/// An objective, and constraints that are met where they are at most 0, all of one dimension.
struct search_problem {
  expression::program objective;
  std::vector<expression::program> constraints;
};

/// Whether `auto` should search on a GPU: the work repays starting one, and there is one, with
/// NVRTC. Threads and ranks play no part, since the device changes the answer.
bool prefers_gpu(const search_problem& problem, const search_settings& settings);

/// Adaptive differential evolution (L-SHADE) whose population stays in a GPU's memory. A failed
/// evaluation ranks worst, and a smaller violation beats any value. The results do not depend on
/// how the generations are divided among calls.
class device_search {
 public:
  /// Evaluates nothing yet. Throws `input_error` for unusable settings.
  device_search(const search_problem& problem, search_settings settings,
                const device_options& device);
  ~device_search();

  /// Runs that many generations, or until the budget is spent, and returns a record of each. The
  /// first generation is the starting population. With `evaluated`, each one's points are appended
  /// to it, which makes the host wait for every generation.
  std::vector<generation_record> advance(std::size_t generations,
                                         std::vector<evaluated_points>* evaluated = nullptr);

  [[nodiscard]] const search_progress& progress() const;
  [[nodiscard]] bool done() const { return progress().evaluations == settings_.evaluations; }

  /// The size of the first generation. No later one is larger.
  [[nodiscard]] std::size_t population() const { return settings_.population; }

  /// The whole state, without the records that `advance` has returned.
  [[nodiscard]] std::string save();

  /// Continues from `save`. Throws `input_error`, and changes nothing, if the bytes are damaged or
  /// come from another problem or other settings.
  void load(std::string_view bytes);

 private:
  search_settings settings_;
  std::uint64_t fingerprint_ = 0;
  std::unique_ptr<cuda_search> search_;
};

/// Evaluates batches from the host, for the algorithms that run there.
class device_evaluator {
 public:
  device_evaluator(const search_problem& problem, const device_options& device);
  ~device_evaluator();

  /// Point `i` starts at `points[i * stride]`, and has a result in `values`. With constraints it
  /// also has one in `violations`: the sum of those that are positive, or NaN if one is.
  void evaluate(const double* points, std::size_t stride, std::span<double> values,
                std::span<double> violations = {});

 private:
  std::size_t dimension_;
  bool constrained_;
  std::unique_ptr<cuda_objective> objective_;
};

}  // namespace troupe::gpu
