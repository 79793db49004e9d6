#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "actors/learn/model/settings.hpp"

namespace troupe::learn {

/// The products of an example's features that `-q`, `--cubic` and `--interactions` ask for.
///
/// They are made in a scratch array of fixed size. If they fit, every pass reuses them. If not,
/// each pass makes them again, a piece at a time.
class interactions {
 public:
  /// Ids that may be read after the end of a piece, so that a pass can prefetch without a test.
  static constexpr std::size_t lookahead = 32;

  static constexpr std::size_t usual_capacity = 1 << 16;

  explicit interactions(std::vector<std::string> terms, std::size_t capacity = usual_capacity);

  /// Makes `load` throw `error` once the flag is set, since one batch can take many minutes.
  void stop_on(const std::atomic<bool>& cancelled) { cancelled_ = &cancelled; }

  /// Turns to an example, which must outlive the passes over it.
  void load(const example_view& example);

  /// The terms that the loaded example has, in the order of their products.
  [[nodiscard]] const std::vector<std::string>& resolved_terms() const { return resolved_; }

  /// How many features the loaded example has with its products, which this does not make.
  [[nodiscard]] std::uint32_t features_in(const example_view& example) const {
    return static_cast<std::uint32_t>(example.features.size + (terms_.empty() ? 0 : products()));
  }

  /// Makes the products now if they fit in one piece, and returns their ids. Otherwise, nothing.
  std::span<const std::uint32_t> prepare();

  /// Calls `visit(feature_span)` for each piece, in order.
  template <class Visit>
  void for_each_piece(Visit&& visit) {
    if (terms_.empty())
      return;
    if (!complete_)
      expand(std::ref(visit));
    visit(piece());
  }

 private:
  using visitor = std::function<void(feature_span)>;

  [[nodiscard]] feature_span piece() const { return {ids_.data(), values_.data(), size_}; }
  [[nodiscard]] std::uint64_t products() const;
  void resolve_terms();

  /// Gives each full piece to `overflow`, and leaves the last in the scratch array.
  void expand(const visitor& overflow);

  /// Multiplies a partial product by the groups in `term`, taking the first from position `first`.
  void add_products(std::string_view term, std::uint32_t id, float value, std::size_t first,
                    const visitor& overflow);
  void add_row(std::uint32_t id, float value, feature_span others, std::size_t first,
               const visitor& overflow);

  std::vector<std::string> terms_;
  std::vector<std::string> resolved_;  // Over `present_`, without wildcards or duplicates.
  std::bitset<256> present_;
  std::array<feature_span, 256> groups_;
  std::size_t capacity_;
  std::vector<std::uint32_t> ids_;
  std::vector<float> values_;
  std::size_t size_ = 0;
  bool complete_ = false;
  const std::atomic<bool>* cancelled_ = nullptr;
};

}  // namespace troupe::learn
