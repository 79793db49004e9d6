#include "actors/evolve/search/strategies/crossover.hpp"

#include <algorithm>
#include <cstring>

#include "actors/evolve/search/strategies/genome.hpp"

// This uses the compiler's vector types. Linking Highway would add its start-up time to every
// command, for the sake of one loop.
namespace troupe::search {
namespace {

template <class Reals, class Integers>
[[gnu::always_inline]] inline void cross(const crossover_work& work) {
  constexpr std::size_t lanes = sizeof(Reals) / sizeof(double);
  constexpr std::size_t parts = genes_per_line / lanes;
  constexpr std::uint64_t each_byte = 0x0101'0101'0101'0101;
  constexpr std::size_t look_ahead = 3;

  // These shifts bring the top bit of each lane's byte to the lane's sign.
  Integers to_sign[parts];
  for (std::size_t j = 0; j < genes_per_line; ++j)
    to_sign[j / lanes][j % lanes] = static_cast<std::int64_t>(56 - 8 * j);

  const auto [recipes, dice, population, lows, highs, stride, genes, trials] = work;
  for (std::size_t i = 0; i < recipes.size(); ++i) {
    const trial_recipe& recipe = recipes[i];
    const trial_recipe& later = recipes[std::min(i + look_ahead, recipes.size() - 1)];
    const double* parents = population + recipe.parent * stride;
    const double* leaders = population + recipe.leader * stride;
    const double* pluses = population + recipe.plus * stride;
    const double* minuses = population + recipe.minus * stride;
    const double* later_rows[] = {population + later.parent * stride,
                                  population + later.plus * stride,
                                  population + later.minus * stride};
    const std::byte* rolls = dice + recipe.first_die;
    const double pull = recipe.pull;
    const double scale = recipe.scale;
    // Added to seven random bits, this sets the eighth where the parent's gene stays.
    const std::uint64_t lift = (trial_recipe::full_rate - recipe.rate) * each_byte;
    const std::size_t forced_line = recipe.forced / genes_per_line * genes_per_line;
    const std::size_t forced_bit = recipe.forced % genes_per_line * 8 + 7;
    for (std::size_t line = 0; line < stride; line += genes_per_line) {
#pragma GCC unroll 3
      for (const double* row : later_rows)
        __builtin_prefetch(row + line);
      std::uint64_t stays = 0;
      std::memcpy(&stays, rolls + line, sizeof stays);
      stays = (stays & (trial_recipe::full_rate - 1) * each_byte) + lift;
      stays &= ~(static_cast<std::uint64_t>(line == forced_line) << forced_bit);
      const Integers staying = Integers{} + static_cast<std::int64_t>(stays);
#pragma GCC unroll 4
      for (std::size_t part = 0; part < parts; ++part) {
        const std::size_t j = line + part * lanes;
        Reals parent, leader, plus, minus, low, high;
        std::memcpy(&parent, parents + j, sizeof(Reals));
        std::memcpy(&leader, leaders + j, sizeof(Reals));
        std::memcpy(&plus, pluses + j, sizeof(Reals));
        std::memcpy(&minus, minuses + j, sizeof(Reals));
        std::memcpy(&low, lows + j, sizeof(Reals));
        std::memcpy(&high, highs + j, sizeof(Reals));
        Reals mutant = parent + pull * (leader - parent) + scale * (plus - minus);
        mutant = mutant < low ? (low + parent) * 0.5 : mutant;
        mutant = mutant > high ? (high + parent) * 0.5 : mutant;
        const Reals gene = (staying << to_sign[part]) < 0 ? parent : mutant;
        std::memcpy(trials + i * genes + j, &gene, sizeof(Reals));
      }
    }
  }
}

void cross_16(const crossover_work& work) {
  using reals [[gnu::vector_size(16)]] = double;
  using integers [[gnu::vector_size(16)]] = std::int64_t;
  cross<reals, integers>(work);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void cross_32(const crossover_work& work) {
  using reals [[gnu::vector_size(32)]] = double;
  using integers [[gnu::vector_size(32)]] = std::int64_t;
  cross<reals, integers>(work);
}

[[gnu::target("avx512f")]] void cross_64(const crossover_work& work) {
  using reals [[gnu::vector_size(64)]] = double;
  using integers [[gnu::vector_size(64)]] = std::int64_t;
  cross<reals, integers>(work);
}
#endif

}  // namespace

std::vector<crossover_kernel> crossover_kernels() {
  std::vector<crossover_kernel> kernels;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    kernels.push_back(cross_64);
  if (__builtin_cpu_supports("avx2"))
    kernels.push_back(cross_32);
#endif
  kernels.push_back(cross_16);
  return kernels;
}

}  // namespace troupe::search
