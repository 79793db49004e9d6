#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/optimizer.hpp>

namespace troupe::search {

/// What a search of trials needs of its algorithm. One thread at a time.
///
/// In generations, `learn` takes the whole of the last batch before the next is proposed. In a
/// stream, a batch is one point, any number may be under way, and `learn` takes them in any order.
class sampler {
 public:
  virtual ~sampler() = default;

  [[nodiscard]] virtual std::string_view algorithm() const = 0;

  /// Nothing is left to propose: the budget is spent, or the space is used up.
  [[nodiscard]] virtual bool done() const = 0;

  /// The batch starts with the points that an earlier run has `recorded` in this place, if any. It
  /// is valid until the next call.
  virtual point_batch propose(std::span<const std::vector<double>> recorded) = 0;

  /// Each point has one value for each objective, and one violation. NaN marks a failure.
  virtual void learn(std::span<const double> points, std::span<const double> values,
                     std::span<const double> violations) = 0;

  /// The state for `generation_sampler`. Any other sampler is restored by replaying its trials.
  [[nodiscard]] virtual std::string save() const { return {}; }
};

/// These need options that have passed `check_options`, and give a `costly` objective no point
/// twice. The first throws `input_error` if it cannot go on from the `saved` state.
std::unique_ptr<sampler> generation_sampler(const search_space& space,
                                            const optimizer_options& options, bool costly,
                                            std::string_view saved = {});

/// For one island and any algorithm but jSO. About `in_flight` points are under way at a time.
std::unique_ptr<sampler> stream_sampler(const search_space& space, const optimizer_options& options,
                                        bool costly, std::size_t in_flight);

/// NSGA-II, in generations or as a stream.
std::unique_ptr<sampler> pareto_sampler(const search_space& space, const optimizer_options& options,
                                        std::size_t objectives, bool streaming);

}  // namespace troupe::search
