#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "actors/learn/model/settings.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// All that an update needs of one weight, side by side so that it costs one cache miss. FTRL keeps
/// its sum of adjusted gradients, which has a sign, in `scale`.
struct alignas(16) slot {
  float weight;
  float gradients;  ///< The sum of squared gradients, without `initial_t`.
  float scale;      ///< The largest magnitude of a feature so far.
  float rate;  ///< Left by `adapt` for `apply`. It is not saved, and is 0 until a slot changes.
};

/// `weight` moved towards 0 by `gravity`, but not past it.
inline float truncated(float weight, float gravity) {
  return weight - std::min(std::max(weight, -gravity), gravity);
}

/// What `weights::adapt` adds up over an example's features.
struct rate_sums {
  double reach = 0;  ///< How far a unit step would move the prediction.
  double norm = 0;   ///< The squared length of the features, each divided by its scale.
};

/// The hashed weight table, and the three passes of an update over an example's features. They
/// are separate calls, so that the sums may come from several pieces of the example.
class weights {
 public:
  /// All zero. Throws `error` if the memory is not there.
  explicit weights(const model_settings& chosen);

  /// A table of any number of slots, for ids that are already below that number.
  weights(const model_settings& chosen, std::uint64_t slot_count);

  weights(const weights&) = delete;
  weights& operator=(const weights&) = delete;
  ~weights();

  [[nodiscard]] std::span<slot> slots() { return {slots_, count_}; }
  [[nodiscard]] std::span<const slot> slots() const { return {slots_, count_}; }

  /// The power of a slot's squared scale in its rate.
  [[nodiscard]] double norm_power() const { return norm_power_; }

  /// The inner product. Meanwhile the slots of `features.size` ids at `upcoming` are prefetched.
  [[nodiscard]] float dot(feature_span features, const std::uint32_t* upcoming) const;

  /// Adds an inner product to each of `scores`, with every weight `truncated` by `gravity`. Score
  /// c uses the slots `(id << shift) + c`.
  void add_dots(feature_span features, int shift, float gravity, std::span<float> scores) const;

  /// Has the next `adapt` prefetch these slots, since its arithmetic hides the wait for memory.
  /// The ids must last until then, or until the next call.
  void expect(std::span<const std::uint32_t> ids) { expected_ = ids; }

  /// Records the gradient and the scales, and leaves each feature's rate in its slot.
  void adapt(feature_span features, float squared_gradient, rate_sums& sums);

  /// Moves each weight by `step` times its feature's value and its rate.
  void apply(feature_span features, float step);

  /// The whole of an FTRL-Proximal update, for a loss with this weighted slope.
  void follow_leader(feature_span features, float gradient, const model_settings& chosen);

 private:
  void adapt_default(feature_span features, float squared_gradient, rate_sums& sums);
  void adapt_general(feature_span features, float squared_gradient, rate_sums& sums);

  slot* slots_ = nullptr;
  std::size_t count_;
  std::uint32_t mask_;
  bool adaptive_;
  bool normalized_;
  float power_t_;
  float norm_power_;
  float initial_t_;
  std::span<const std::uint32_t> expected_;
};

}  // namespace troupe::learn
