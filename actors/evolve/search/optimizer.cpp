#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <fmt/format.h>

#include <troupe/error.hpp>
#include <troupe/optimizer.hpp>

#include "actors/evolve/search/settings.hpp"
#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/strategies/strategy.hpp"
#include "actors/evolve/search/visited_points.hpp"
#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe {
namespace {

using search::fitness;
using search::island_stream;
using search::require_sound;

// Saved state is this line, a checksum of the rest in hexadecimal, and a portable Cereal archive.
// The version must change with any field, and with any step of an algorithm.
constexpr std::string_view state_magic = "troupe optimizer ";
constexpr std::string_view state_version = "1\n";
constexpr std::size_t checksum_size = 16;

constexpr std::size_t usual_migration_interval = 20;
/// An algorithm that chooses its own batch size keeps the batch within this many genes.
constexpr std::size_t usual_most_genes = std::size_t{1} << 22;

std::string checksum(std::string_view bytes) {
  return fmt::format("{:016x}", base::checksum(bytes));
}

template <class Write>
std::string to_bytes(Write write) {
  std::ostringstream stream;
  cereal::PortableBinaryOutputArchive archive{stream};
  write(archive);
  return std::move(stream).str();
}

struct island {
  std::unique_ptr<search::strategy> strategy;
  std::uint64_t left = 0;   // Of its share of the budget.
  std::uint64_t asked = 0;  // Its rows in the batch in flight.
  fitness best = search::failed;
  std::vector<double> emigrant;  // The genes of `best`, until they have been sent.
};

}  // namespace

class optimizer::implementation {
 public:
  implementation(search_space given_space, optimizer_options given_options)
      : space{std::move(given_space)}, options{std::move(given_options)} {
    const std::size_t count = options.islands;
    islands_.resize(count);
    // The budget is dealt out in rounds, so that all islands end in the same generation.
    const std::uint64_t round = options.population != 0 ? options.population : count;
    std::uint64_t last_round = options.evaluations % round;
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t share = round / count + (i < round % count ? 1 : 0);
      const std::uint64_t extra = std::min(share, last_round);
      last_round -= extra;
      search::strategy_setup setup{
          .genes = &genes_,
          .budget = options.evaluations / round * share + extra,
          .population = options.population != 0 ? share : 0,
          .most_rows = std::max(search::least_batch, usual_most_genes / genes_.size() / count)};
      if (i < options.starts.size()) {
        setup.start.resize(genes_.size());
        genes_.encode(options.starts[i], setup.start.data());
      }
      islands_[i].strategy = make_strategy(algorithm, setup);
      islands_[i].left = setup.budget;
    }
  }

  point_batch ask() {
    if (asked_ == 0 && !done())
      propose();
    return {points(), asked_, genes_.size(), evaluations};
  }

  void tell(std::span<const double> values, std::span<const double> violations) {
    if (asked_ == 0)
      throw error{"optimizer::tell needs a batch from ask"};
    if (values.size() != asked_ || (!violations.empty() && violations.size() != asked_))
      base::fail("optimizer::tell got {} values and {} violations for {} points", values.size(),
                 violations.size(), asked_);
    rank(values, violations);
    std::size_t first = 0;
    for (std::size_t i = 0; i < islands_.size(); ++i) {
      teach(i, first);
      first += std::exchange(islands_[i].asked, 0);
    }
    evaluations += std::exchange(asked_, 0);
    ++generations;
    const std::size_t interval = options.migrate_every;
    if (generations % (interval != 0 ? interval : usual_migration_interval) == 0)
      migrate();
  }

  [[nodiscard]] bool exhausted() const { return asked_ == 0 && visited_.left() == 0; }
  [[nodiscard]] bool done() const { return evaluations == options.evaluations || exhausted(); }

  void save(cereal::PortableBinaryOutputArchive& archive) const {
    archive(fingerprint());
    fields(*this, archive);
    for (const island& each : islands_)
      each.strategy->save(archive);
  }

  void load(search::state_reader& archive) {
    std::vector<char> saved;
    archive(saved);
    if (!std::ranges::equal(saved, fingerprint()))
      throw input_error{"the saved search has another space or other options"};
    fields(*this, archive);
    const auto is_point_or_none = [&](const std::vector<double>& point) {
      return point.empty() || point.size() == genes_.size();
    };
    require_sound(evaluations <= options.evaluations && is_point_or_none(best.x));
    std::uint64_t unshared = options.evaluations - evaluations;
    std::uint64_t asked = 0;
    for (island& each : islands_) {
      each.strategy->load(archive, each.left, each.asked);
      require_sound(each.left <= unshared && is_point_or_none(each.emigrant));
      require_sound(each.asked <= each.left && each.asked <= each.strategy->batch_size());
      unshared -= each.left;
      asked += each.asked;
    }
    require_sound(unshared == 0 && asked == asked_);
    require_sound(asked * genes_.size() <= rows_.size() &&
                  (plain_ || decoded_.size() == rows_.size()));
  }

  const search_space space;
  const optimizer_options options;
  const search_algorithm algorithm = search::choose_algorithm(search::genome{space}, options);
  best_point best;
  std::uint64_t evaluations = 0;
  std::uint64_t failures = 0;
  std::uint64_t generations = 0;

 private:
  static void fields(auto& self, auto& archive) {
    archive(self.best.x, self.best.value, self.best.violation, self.best.id, self.evaluations,
            self.failures, self.generations, self.best_fitness_, self.asked_, self.rows_,
            self.decoded_, self.visited_);
    for (auto& each : self.islands_)
      archive(each.left, each.asked, each.best, each.emigrant);
  }

  [[nodiscard]] std::string fingerprint() const {
    return checksum(to_bytes([&](auto& archive) {
      archive(space, options.evaluations, options.seed, options.maximize, algorithm,
              std::uint64_t{options.population}, std::uint64_t{options.islands},
              std::uint64_t{options.migrate_every}, options.starts);
    }));
  }

  [[nodiscard]] const double* points() const { return plain_ ? rows_.data() : decoded_.data(); }
  double* row(std::size_t i) { return &rows_[i * genes_.size()]; }
  [[nodiscard]] island_stream stream(std::size_t index, island_stream::purpose use) const {
    return {options.seed, index, generations, use};
  }

  void propose() {
    for (island& each : islands_) {
      each.asked = std::min<std::uint64_t>(
          {each.strategy->batch_size(), each.left, visited_.left() - asked_});
      asked_ += each.asked;
    }
    rows_.resize(asked_ * genes_.size() + search::genes_per_line);
    std::size_t first = 0;
    for (std::size_t i = 0; i < islands_.size(); first += islands_[i++].asked) {
      auto random = stream(i, island_stream::purpose::propose);
      if (islands_[i].asked > 0)
        islands_[i].strategy->propose(row(first), islands_[i].asked, random);
    }

    const auto waiting = std::span{options.starts}.subspan(
        std::min<std::size_t>(evaluations, options.starts.size()));
    const auto starts = waiting.first(std::min<std::size_t>(waiting.size(), asked_));
    for (std::size_t i = 0; i < starts.size(); ++i)
      genes_.encode(starts[i], row(i));
    if (visited_.active()) {
      auto random = stream(0, island_stream::purpose::avoid_repeats);
      for (std::size_t i = 0; i < starts.size(); ++i)
        visited_.visit(row(i));
      for (std::size_t i = starts.size(); i < asked_; ++i)
        visited_.visit_new(row(i), random);
    }
    if (!plain_)
      decode(starts);
  }

  void decode(std::span<const std::vector<double>> starts) {
    decoded_.resize(rows_.size());
    for (std::size_t i = 0; i < asked_; ++i) {
      double* point = &decoded_[i * genes_.size()];
      // A logarithm and back could change a starting point's last digit.
      if (i < starts.size())
        std::ranges::copy(starts[i], point);
      else
        genes_.decode(row(i), point);
    }
  }

  /// Turns the evaluations into `results_`, and notes the best and the failures.
  void rank(std::span<const double> values, std::span<const double> violations) {
    const double sign = options.maximize ? -1 : 1;
    results_.resize(asked_);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double violation = violations.empty() ? 0 : violations[i];
      const fitness result = search::fitness_of(sign * values[i], violation);
      results_[i] = result;
      if (result == search::failed) {
        ++failures;
      } else if (result < best_fitness_ ||
                 (result == best_fitness_ && sign * values[i] < sign * best.value)) {
        best_fitness_ = result;
        const double* point = points() + i * genes_.size();
        best.x.assign(point, point + genes_.size());
        best.value = values[i];
        best.violation = std::max(0.0, violation);
        best.id = evaluations + i;
      }
    }
  }

  void teach(std::size_t index, std::size_t first) {
    island& pupil = islands_[index];
    pupil.left -= pupil.asked;
    // A batch that was cut short is the island's last.
    if (pupil.asked < pupil.strategy->batch_size())
      return;
    const auto results = std::span{results_}.subspan(first, pupil.asked);
    auto random = stream(index, island_stream::purpose::learn);
    pupil.strategy->learn(row(first), results, random);
    if (islands_.size() == 1)
      return;
    const auto winner = std::ranges::min_element(results);
    if (*winner < pupil.best) {
      pupil.best = *winner;
      const double* genes = row(first + static_cast<std::size_t>(winner - results.begin()));
      pupil.emigrant.assign(genes, genes + genes_.size());
    }
  }

  void migrate() {
    for (std::size_t i = 0; i < islands_.size(); ++i) {
      island& from = islands_[i];
      if (!from.emigrant.empty())
        islands_[(i + 1) % islands_.size()].strategy->welcome(from.emigrant.data(), from.best);
      from.emigrant.clear();
    }
  }

  const search::genome genes_{space};
  const bool plain_ = genes_.count(parameter_type::real) == genes_.size();  // Genes are values.
  search::visited_points visited_{genes_, options.evaluations};
  std::vector<island> islands_;
  fitness best_fitness_ = search::failed;
  std::uint64_t asked_ = 0;
  search::gene_rows rows_;
  search::gene_rows decoded_;
  std::vector<fitness> results_;
};

double total_violation(std::span<const double> constraints) {
  double total = 0;
  for (const double constraint : constraints)
    total += constraint <= 0 ? 0 : constraint;
  return total;
}

optimizer::optimizer(search_space space, optimizer_options options) {
  search::check_options(space, options);
  self_ = std::make_unique<implementation>(std::move(space), std::move(options));
}

optimizer::optimizer(optimizer&&) noexcept = default;
optimizer& optimizer::operator=(optimizer&&) noexcept = default;
optimizer::~optimizer() = default;

point_batch optimizer::ask() {
  return self_->ask();
}

void optimizer::tell(std::span<const double> values, std::span<const double> violations) {
  self_->tell(values, violations);
}

bool optimizer::done() const {
  return self_->done();
}

bool optimizer::exhausted() const {
  return self_->exhausted();
}

const best_point& optimizer::best() const {
  return self_->best;
}

std::uint64_t optimizer::evaluations() const {
  return self_->evaluations;
}

std::uint64_t optimizer::failures() const {
  return self_->failures;
}

std::uint64_t optimizer::generations() const {
  return self_->generations;
}

search_algorithm optimizer::algorithm() const {
  return self_->algorithm;
}

const search_space& optimizer::space() const {
  return self_->space;
}

const optimizer_options& optimizer::options() const {
  return self_->options;
}

std::string optimizer::save() const {
  const std::string state = to_bytes([&](auto& archive) { self_->save(archive); });
  return fmt::format("{}{}{}", state_magic, state_version, checksum(state)) + state;
}

void optimizer::load(std::string_view bytes) {
  const auto take = [&](std::string_view expected, const char* otherwise) {
    if (!bytes.starts_with(expected))
      throw input_error{otherwise};
    bytes.remove_prefix(expected.size());
  };
  take(state_magic, "this is not a saved search");
  take(state_version, "the search was saved by another version of Troupe");
  take(checksum(bytes.substr(std::min(checksum_size, bytes.size()))), search::damaged_state);

  auto loaded = std::make_unique<implementation>(self_->space, self_->options);
  std::istringstream stream{std::string{bytes}};
  try {
    search::state_reader archive{stream};
    loaded->load(archive);
  } catch (const cereal::Exception&) {
    throw input_error{search::damaged_state};
  }
  require_sound(stream.peek() == std::istringstream::traits_type::eof());
  self_ = std::move(loaded);
}

}  // namespace troupe
