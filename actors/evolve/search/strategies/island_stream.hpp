#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <span>

#include <troupe/random_stream.hpp>

namespace troupe::search {

/// A processor multiplies 64 bits as fast as 32, and seven rounds is the fewest with which Philox's
/// authors pass BigCrush.
struct philox4x64_7 {
  using product = __uint128_t;
  static constexpr std::uint64_t first_factor = 0xd2e7470ee14c6c93;
  static constexpr std::uint64_t second_factor = 0xca5a826395121157;
  static constexpr unsigned rounds = 7;
};

/// Random numbers for one generation of one island. A stream depends on nothing drawn before it,
/// so checkpoints hold no generator. The distributions are ours, because the standard library's
/// differ between its implementations.
class island_stream {
 public:
  enum class purpose : std::uint8_t { propose, learn, avoid_repeats };

  island_stream(std::uint64_t seed, std::uint64_t island, std::uint64_t generation, purpose use)
      : next_{seed, island, generation, static_cast<std::uint64_t>(use)} {}

  static constexpr std::size_t block_words = 4;

  /// Fills a whole number of blocks.
  void fill(std::span<std::uint64_t> words) {
    position at = next_;  // The compiler must assume that `words` may overlap a member.
    for (std::size_t i = 0; i < words.size(); i += block_words, ++at.block) {
      std::uint64_t block[] = {at.block, at.generation, at.use, 0};
      detail::philox<philox4x64_7>(block, at.seed, at.island);
      for (std::size_t k = 0; k < block_words; ++k)
        words[i + k] = block[k];
    }
    next_.block = at.block;
  }

  std::uint64_t word() {
    if (left_ == 0) {
      fill(block_);
      left_ = block_words;
    }
    return block_[--left_];
  }

  /// From 0 up to, and without, 1.
  double uniform() { return static_cast<double>(word() >> 11) * 0x1p-53; }

  bool chance(double probability) { return uniform() < probability; }

  std::size_t below(std::size_t count) { return scale(word(), count); }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  /// Maps the low 32 bits to a number below `count`, which is less than 2^32.
  static std::uint32_t scale(std::uint64_t bits, std::size_t count) {
    return static_cast<std::uint32_t>(((bits & 0xffff'ffff) * count) >> 32);
  }

 private:
  struct position {
    std::uint64_t seed;
    std::uint64_t island;
    std::uint64_t generation;
    std::uint64_t use;
    std::uint64_t block = 0;
  };

  position next_;
  std::uint64_t block_[block_words] = {};
  std::size_t left_ = 0;
};

}  // namespace troupe::search
