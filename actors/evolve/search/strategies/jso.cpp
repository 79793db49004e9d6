// jSO (Brest, Maučec and Bošković, 2017): differential evolution that learns its scale and
// crossover rate from recent successes, and shrinks its population as the budget runs out.
// Unlike the original it starts again once it has converged, and suits its size to the budget.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/vector.hpp>

#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/crossover.hpp"
#include "actors/evolve/search/strategies/strategy.hpp"

namespace troupe::search {
namespace {

/// Evenly spaced quantiles of the noise on the two settings, so that a draw is one look-up.
struct noise_tables {
  static constexpr unsigned bits = 10;
  static constexpr std::size_t size = std::size_t{1} << bits;

  std::array<float, size> cauchy{};
  std::array<float, size> normal{};

  noise_tables() {
    constexpr double spread = 0.1;
    double z = -3;
    for (std::size_t i = 0; i < size; ++i) {
      const double share = (static_cast<double>(i) + 0.5) / size;
      for (int newton_step = 0; newton_step < 6; ++newton_step) {
        const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
        z -= (std::erfc(-z / std::numbers::sqrt2) / 2 - share) / density;
      }
      normal[i] = static_cast<float>(spread * z);
      cauchy[i] = static_cast<float>(spread * std::tan(std::numbers::pi * (share - 0.5)));
    }
  }
};

struct member {
  fitness result = failed;
  std::uint64_t row = 0;

  void serialize(auto& archive) { archive(result, row); }
};

/// Moves the members below `limit` to the front, without a branch that could be mispredicted.
std::size_t partition(std::span<member> members, fitness limit) {
  std::size_t below = 0;
  for (member& each : members) {
    const member moving = each;
    each = members[below];
    members[below] = moving;
    below += moving.result < limit ? 1 : 0;
  }
  return below;
}

/// Moves the best `count` to the front. `std::nth_element` is slower, and the order that it leaves
/// depends on the standard library.
void select_best(std::span<member> members, std::size_t count, island_stream& random) {
  while (count > 0 && count < members.size()) {
    const fitness pivot = members[random.below(members.size())].result;
    std::size_t front = partition(members, pivot);
    if (front == 0) {
      front = pivot == failed ? members.size() : partition(members, pivot + 1);
      if (front >= count)
        return;
    }
    if (front > count) {
      members = members.first(front);
    } else {
      members = members.subspan(front);
      count -= front;
    }
  }
}

/// `index % count` for an index below twice the count, with no division and no branch.
std::size_t wrap(std::size_t index, std::size_t count) {
  return std::min(index, index - count);
}

struct setting {
  double scale = 0.3;
  double rate = 0.8;  // Negative once only a rate of 0 has succeeded.

  void serialize(auto& archive) { archive(scale, rate); }
};

/// The Lehmer means of the settings that succeeded, weighted by what each gained.
struct successes {
  setting sum{0, 0};
  setting squares{0, 0};

  void add(setting used, double gain) {
    sum.scale += gain * used.scale;
    sum.rate += gain * used.rate;
    squares.scale += gain * used.scale * used.scale;
    squares.rate += gain * used.rate * used.rate;
  }
};

class jso final : public strategy {
 public:
  explicit jso(const strategy_setup& setup)
      : genes_{*setup.genes},
        fixed_batch_{setup.population},
        most_rows_{setup.most_rows},
        left_{setup.budget} {
    restart();
  }

  [[nodiscard]] std::size_t batch_size() const override {
    return fixed_batch_ != 0 ? fixed_batch_ : size_;
  }

  void propose(double* rows, std::size_t count, island_stream& random) override {
    if (fresh()) {
      genes_.spread(rows, count, random);
      return;
    }
    // Each trial takes its dice from a random place in a pool that a piece of the batch shares,
    // which saves most of the random bits. Pieces also keep recipes in the first-level cache.
    const std::size_t stride = genes_.padded_size();
    const std::size_t pool_words = (dice_places + stride) / sizeof(std::uint64_t);
    constexpr std::size_t block = island_stream::block_words;
    words_.resize(piece * recipe_words + pool_words + block);
    used_.resize(count);
    const schedule now = current_schedule();
    for (std::size_t first = 0; first < count; first += piece) {
      const std::size_t size = std::min(piece, count - first);
      const std::size_t needed = size * recipe_words + pool_words;
      random.fill(std::span{words_}.first((needed + block - 1) / block * block));
      write_recipes(now, first, size);
      const auto dice = std::as_bytes(std::span{words_}.subspan(size * recipe_words));
      cross_({std::span{recipes_}.first(size), dice.data(), rows_.data(), genes_.low().data(),
              genes_.high().data(), stride, genes_.size(), rows + first * genes_.size()});
    }
  }

  void learn(const double* rows, std::span<const fitness> results, island_stream& random) override {
    if (fresh()) {
      for (std::size_t i = 0; i < size_; ++i)
        assign(members_[i], rows + i * genes_.size(), results[i]);
    } else {
      select_survivors(rows, results, random);
    }
    left_ -= results.size();

    fitness best = failed;
    fitness worst = 0;
    for (const member& each : population()) {
      best = std::min(best, each.result);
      worst = std::max(worst, each.result);
    }
    if (indistinct(best, worst)) {
      restart();
      return;
    }
    shrink(random);
    select_best(population(), leaders(), random);
  }

  void welcome(const double* genes, fitness result) override {
    if (fresh())
      return;
    member& worst = *std::ranges::max_element(population(), {}, &member::result);
    if (result < worst.result)
      assign(worst, genes, result);
  }

  void save(cereal::PortableBinaryOutputArchive& archive) const override { fields(*this, archive); }

  void load(state_reader& archive, std::uint64_t left, std::uint64_t asked) override {
    fields(*this, archive);
    const auto has_row = [&](const member& each) { return each.row < members_.size(); };
    const auto is_tame = [](setting each) {
      return std::abs(each.scale) + std::abs(each.rate) < 4;
    };
    require_sound(left <= left_ && left_ <= run_budget_ && archived_ <= size_);
    require_sound(fixed_batch_ != 0 ? first_size_ == fixed_batch_ : first_size_ <= most_rows_);
    require_sound(size_ >= least_population && size_ <= first_size_);
    require_sound(members_.size() == 2 * first_size_ && std::ranges::all_of(members_, has_row));
    require_sound(rows_.size() == members_.size() * genes_.padded_size());
    require_sound(next_memory_ < memories - 1 && (fresh() || asked <= used_.size()));
    require_sound(std::ranges::all_of(memory_, is_tame) && std::ranges::all_of(used_, is_tame));
  }

 private:
  static constexpr std::size_t piece = 64;
  static constexpr std::size_t dice_places = 128;
  static constexpr std::size_t recipe_words = 3;
  static constexpr std::size_t memories = 5;  // The last one never changes.

  /// The limits on the settings at this stage of the run.
  struct schedule {
    double least_rate;
    double most_rate = 1;  // As a literal, g++ would branch on it.
    double most_scale;
    double pull;
    std::size_t leaders;
    /// For each memory, the first Cauchy quantile that gives a positive scale.
    std::array<std::size_t, memories> first_quantile;
  };

  static void fields(auto& self, auto& archive) {
    archive(self.left_, self.run_budget_, self.first_size_, self.size_, self.archived_,
            self.members_, self.rows_, self.memory_, self.next_memory_, self.used_);
  }

  static const noise_tables& noise() {
    static const noise_tables tables;
    return tables;
  }

  [[nodiscard]] bool fresh() const { return left_ == run_budget_; }
  [[nodiscard]] double progress() const {
    return 1 - static_cast<double>(left_) / static_cast<double>(run_budget_);
  }
  [[nodiscard]] std::size_t leaders() const {
    const double share = 0.25 - 0.125 * progress();
    return std::max<std::size_t>(2, std::lround(share * static_cast<double>(size_)));
  }
  std::span<member> population() { return std::span{members_}.first(size_); }

  void assign(member& owner, const double* genes, fitness result) {
    owner.result = result;
    std::copy_n(genes, genes_.size(), &rows_[owner.row * genes_.padded_size()]);
  }

  void restart() {
    // The published size is for 10,000 evaluations per parameter.
    const auto n = static_cast<double>(genes_.size());
    const double published = std::max(40.0, 25 * std::log(n) * std::sqrt(n));
    const double share = std::min(1.0, std::sqrt(static_cast<double>(left_) / (10'000 * n)));
    const auto suited = static_cast<std::size_t>(published * share);
    size_ = fixed_batch_ != 0 ? fixed_batch_ : std::clamp(suited, least_batch, most_rows_);
    first_size_ = size_;
    run_budget_ = left_;
    archived_ = 0;
    members_.resize(2 * size_);
    for (std::size_t i = 0; i < members_.size(); ++i)
      members_[i] = {failed, i};
    rows_.resize(members_.size() * genes_.padded_size());
    memory_.fill({});
    memory_.back() = {0.9, 0.9};
    next_memory_ = 0;
  }

  [[nodiscard]] schedule current_schedule() const {
    const double stage = progress();
    schedule now{.least_rate = stage < 0.25 ? 0.7 : (stage < 0.5 ? 0.6 : 0),
                 .most_scale = stage < 0.6 ? 0.7 : 1,
                 .pull = stage < 0.2 ? 0.7 : (stage < 0.4 ? 0.8 : 1.2),
                 .leaders = leaders()};
    const auto& cauchy = noise().cauchy;
    for (std::size_t k = 0; k < memories; ++k) {
      std::size_t& first = now.first_quantile[k];
      for (std::size_t step = noise_tables::size / 2; step > 0; step /= 2)
        first += step * static_cast<std::size_t>(memory_[k].scale + cauchy[first + step - 1] <= 0);
    }
    return now;
  }

  [[gnu::noinline]] void write_recipes(const schedule& now, std::size_t first, std::size_t count) {
    const noise_tables& tables = noise();
    const std::size_t size = size_;
    const std::size_t donors = size + archived_;
    const std::size_t genes = genes_.size();
    const member* members = members_.data();
    const std::uint64_t* word = words_.data();
    setting* used = &used_[first];
    // A fixed batch outgrows the shrinking population, and then a parent has several trials.
    std::size_t parent = first % size;
    for (std::size_t i = 0; i < count; ++i, word += recipe_words) {
      const std::size_t k = ((word[0] & 0xffff) * memories) >> 16;
      const std::size_t skipped = now.first_quantile[k];
      const std::size_t quantile =
          skipped + (((word[0] >> 16 & 0xffff) * (noise_tables::size - skipped)) >> 16);
      const double scale = std::min(memory_[k].scale + tables.cauchy[quantile], now.most_scale);
      const double drawn = memory_[k].rate + tables.normal[word[0] >> (64 - noise_tables::bits)];
      const double rate = std::min(std::max(drawn, now.least_rate), now.most_rate);
      used[i] = {scale, rate};

      // Counting on from the members already taken keeps the three distinct without a retry.
      const std::size_t gap = 1 + island_stream::scale(word[1], size - 1);
      const std::size_t plus = wrap(parent + gap, size);
      const std::size_t plus_gap = wrap(plus + donors - parent, donors);
      std::size_t minus_gap = 1 + island_stream::scale(word[1] >> 32, donors - 2);
      minus_gap += static_cast<std::size_t>(minus_gap >= plus_gap);
      const auto row_of = [&](std::size_t index) {
        return static_cast<std::uint32_t>(members[index].row);
      };
      recipes_[i] = {.parent = row_of(parent),
                     .leader = row_of(island_stream::scale(word[2], now.leaders)),
                     .plus = row_of(plus),
                     .minus = row_of(wrap(parent + minus_gap, donors)),
                     .forced = island_stream::scale(word[2] >> 32, genes),
                     .rate = static_cast<std::uint32_t>(rate * trial_recipe::full_rate),
                     .first_die = (word[0] >> 32) % dice_places,
                     .pull = now.pull * scale,
                     .scale = scale};
      parent = wrap(parent + 1, size);
    }
  }

  void select_survivors(const double* rows, std::span<const fitness> results,
                        island_stream& random) {
    successes found;
    winners_.resize(size_ + 1);
    for (std::size_t first = 0; first < results.size(); first += size_) {
      // Listing the winners first spares a mispredicted branch for each of them.
      std::size_t count = 0;
      const std::size_t size = std::min<std::size_t>(size_, results.size() - first);
      for (std::size_t i = 0; i < size; ++i) {
        winners_[count] = static_cast<std::uint32_t>(i);
        count += results[first + i] <= members_[i].result ? 1 : 0;
      }
      for (const std::size_t i : std::span{winners_}.first(count)) {
        member& parent = members_[i];
        const fitness result = results[first + i];
        if (result < parent.result) {
          found.add(used_[first + i], improvement(parent.result, result));
          const std::size_t place = archived_ < size_ ? archived_++ : random.below(size_);
          std::swap(parent.row, members_[size_ + place].row);
        }
        assign(parent, rows + (first + i) * genes_.size(), result);
      }
    }
    remember(found);
  }

  void remember(const successes& found) {
    if (found.sum.scale <= 0)
      return;
    setting& memory = memory_[next_memory_];
    memory.scale = (memory.scale + found.squares.scale / found.sum.scale) / 2;
    const bool ended = memory.rate < 0 || found.sum.rate <= 0;
    memory.rate = ended ? -1 : (memory.rate + found.squares.rate / found.sum.rate) / 2;
    next_memory_ = (next_memory_ + 1) % (memories - 1);
  }

  void shrink(island_stream& random) {
    const std::uint64_t last_size = std::min<std::uint64_t>(first_size_, least_batch);
    const auto gone = std::lround(progress() * static_cast<double>(first_size_ - last_size));
    const std::size_t size = first_size_ - static_cast<std::size_t>(gone);
    select_best(population(), size, random);
    archived_ = std::min<std::uint64_t>(size, archived_ + size_ - size);
    size_ = size;
  }

  const genome& genes_;
  const std::size_t fixed_batch_;
  const std::size_t most_rows_;
  const crossover_kernel cross_ = crossover_kernels().front();

  std::uint64_t left_;
  std::uint64_t run_budget_ = 0;  // What was left at the last restart.
  std::uint64_t first_size_ = 0;
  std::uint64_t size_ = 0;
  std::uint64_t archived_ = 0;
  // The population with its leaders first, then the archive of beaten parents, then unused rows.
  std::vector<member> members_;
  gene_rows rows_;
  std::array<setting, memories> memory_;
  std::uint64_t next_memory_ = 0;
  std::vector<setting> used_;  // By each trial of the batch in flight.

  std::vector<std::uint64_t> words_;
  std::array<trial_recipe, piece> recipes_{};
  std::vector<std::uint32_t> winners_;
};

}  // namespace

std::unique_ptr<strategy> make_jso(const strategy_setup& setup) {
  return std::make_unique<jso>(setup);
}

}  // namespace troupe::search
