#include "actors/evolve/search/generations.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe::search {
namespace {

// Saved state is this line, a checksum of the rest in hexadecimal, and a portable Cereal archive.
// The version must change with any field, and with any step of an algorithm.
constexpr std::string_view state_magic = "troupe optimizer ";
constexpr std::string_view state_version = "1\n";
constexpr std::size_t checksum_size = 16;

constexpr std::size_t usual_migration_interval = 20;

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

}  // namespace

generations::generations(const search_space& space, const optimizer_options& options, bool costly)
    : generations{space, options, costly, choose_algorithm(space, options)} {}

generations::generations(search_space space, optimizer_options options, bool costly,
                         search_algorithm algorithm)
    : space_{std::move(space)},
      options_{std::move(options)},
      costly_{costly},
      algorithm_{algorithm} {
  islands_.resize(options_.islands);
  for (std::size_t i = 0; i < islands_.size(); ++i)
    make_island(i);
}

void generations::make_island(std::size_t index) {
  const std::size_t count = islands_.size();
  // The budget is dealt out in rounds, so that all islands end in the same generation.
  const std::uint64_t round = options_.population != 0 ? options_.population : count;
  const std::uint64_t share = round / count + (index < round % count ? 1 : 0);
  const std::uint64_t before =
      index * (round / count) + std::min<std::uint64_t>(index, round % count);
  const std::uint64_t last_round = options_.evaluations % round;
  const std::uint64_t extra = std::min(share, last_round - std::min(last_round, before));
  strategy_setup setup{.genes = &genes_,
                       .budget = options_.evaluations / round * share + extra,
                       .population = options_.population != 0 ? share : 0,
                       .most_rows = usual_most_rows(genes_, count)};
  if (index < options_.starts.size()) {
    setup.start.resize(genes_.size());
    genes_.encode(options_.starts[index], setup.start.data());
  }
  islands_[index].strategy = make_strategy(algorithm_, setup);
  islands_[index].left = setup.budget;
}

point_batch generations::ask(std::span<const std::vector<double>> given) {
  if (asked_ == 0 && !done())
    propose(given);
  return {points(), asked_, genes_.size(), evaluations_};
}

void generations::tell(std::span<const double> values, std::span<const double> violations) {
  if (asked_ == 0)
    throw error{"optimizer::tell needs a batch from ask"};
  if (values.size() != asked_ || (!violations.empty() && violations.size() != asked_))
    base::fail("optimizer::tell got {} values and {} violations for {} points", values.size(),
               violations.size(), asked_);
  rank(values, violations);
  std::size_t first = 0;
  for (std::size_t i = 0; i < islands_.size(); ++i) {
    const std::size_t count = islands_[i].asked;
    teach(i, finished_, row(first), std::span{results_}.subspan(first, count));
    first += count;
  }
  const bool migrates = generations_to_migration() == 1;
  count_generation(std::exchange(asked_, 0), std::ranges::count(results_, failed));
  if (migrates)
    migrate();
}

std::uint64_t generations::generations_to_migration() const {
  const std::size_t interval =
      options_.migrate_every != 0 ? options_.migrate_every : usual_migration_interval;
  return interval - finished_ % interval;
}

void generations::count_generation(std::uint64_t evaluations, std::uint64_t failures) {
  evaluations_ += evaluations;
  failures_ += failures;
  ++finished_;
}

void generations::propose(std::span<const std::vector<double>> given) {
  for (island& each : islands_) {
    each.asked =
        std::min<std::uint64_t>({each.strategy->batch_size(), each.left, visited_.left() - asked_});
    asked_ += each.asked;
  }
  rows_.resize(asked_ * genes_.size() + genes_per_line);
  std::size_t first = 0;
  for (std::size_t i = 0; i < islands_.size(); first += islands_[i++].asked) {
    auto random = stream(i, island_stream::purpose::propose);
    if (islands_[i].asked > 0)
      islands_[i].strategy->propose(row(first), islands_[i].asked, random);
  }

  if (evaluations_ + given.size() < options_.starts.size())
    given = std::span{options_.starts}.subspan(evaluations_);
  given = given.first(std::min<std::size_t>(given.size(), asked_));
  if (visited_.active() || !given.empty()) {
    auto random = stream(0, island_stream::purpose::avoid_repeats);
    for (std::size_t i = 0; i < asked_; ++i) {
      if (evaluations_ + i < options_.starts.size())
        visited_.visit_given(given[i], row(i));
      else if (i < given.size())
        visited_.visit_recorded(given[i], row(i), random);
      else
        visited_.visit_new(row(i), random);
    }
  }
  if (plain_)
    return;
  decoded_.resize(rows_.size());
  for (std::size_t i = 0; i < asked_; ++i) {
    double* point = &decoded_[i * genes_.size()];
    // A logarithm and back could change a given point's last digit.
    if (i < given.size())
      std::ranges::copy(given[i], point);
    else
      genes_.decode(row(i), point);
  }
}

/// Turns the evaluations into `results_`, and notes the best.
void generations::rank(std::span<const double> values, std::span<const double> violations) {
  const double sign = options_.maximize ? -1 : 1;
  results_.resize(asked_);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double violation = violations.empty() ? 0 : violations[i];
    results_[i] = fitness_of(sign * values[i], violation);
    if (results_[i] <= best_fitness_)
      consider(evaluations_ + i, {points() + i * genes_.size(), genes_.size()}, values[i],
               violation);
  }
}

void generations::consider(std::uint64_t id, std::span<const double> point, double value,
                           double violation) {
  const double sign = options_.maximize ? -1 : 1;
  const fitness result = fitness_of(sign * value, violation);
  if (result == failed || result > best_fitness_ ||
      (result == best_fitness_ && sign * value >= sign * best_.value))
    return;
  best_fitness_ = result;
  best_.x.assign(point.begin(), point.end());
  best_.value = value;
  best_.violation = std::max(0.0, violation);
  best_.id = id;
}

void generations::teach(std::size_t index, std::uint64_t generation, const double* rows,
                        std::span<const fitness> results) {
  island& pupil = islands_[index];
  pupil.left -= std::exchange(pupil.asked, 0);
  // A batch that was cut short is the island's last.
  if (results.size() < pupil.strategy->batch_size())
    return;
  island_stream random{options_.seed, index, generation, island_stream::purpose::learn};
  pupil.strategy->learn(rows, results, random);
  if (islands_.size() == 1)
    return;
  const auto winner = std::ranges::min_element(results);
  if (*winner < pupil.best) {
    pupil.best = *winner;
    const double* genes = rows + static_cast<std::size_t>(winner - results.begin()) * genes_.size();
    pupil.emigrant.assign(genes, genes + genes_.size());
  }
}

void generations::migrate() {
  for (std::size_t i = 0; i < islands_.size(); ++i) {
    island& from = islands_[i];
    if (!from.emigrant.empty())
      islands_[(i + 1) % islands_.size()].strategy->welcome(from.emigrant.data(), from.best);
    from.emigrant.clear();
  }
}

void generations::island_fields(auto& each, auto& archive) {
  archive(each.left, each.asked, each.best, each.emigrant);
}

void generations::fields(auto& self, auto& archive) {
  archive(self.best_.x, self.best_.value, self.best_.violation, self.best_.id, self.evaluations_,
          self.failures_, self.finished_, self.best_fitness_, self.asked_, self.rows_,
          self.decoded_, self.visited_);
  for (auto& each : self.islands_)
    island_fields(each, archive);
}

std::string generations::save_island(std::size_t index) const {
  return to_bytes([&](auto& archive) {
    island_fields(islands_[index], archive);
    islands_[index].strategy->save(archive);
  });
}

void generations::load_island(std::size_t index, const std::string& bytes) {
  make_island(index);
  std::istringstream stream{bytes};
  state_reader archive{stream};
  island& each = islands_[index];
  island_fields(each, archive);
  each.strategy->load(archive, each.left, each.asked);
}

std::string generations::fingerprint() const {
  return checksum(to_bytes([&](auto& archive) {
    archive(space_, options_.evaluations, options_.seed, options_.maximize, algorithm_,
            std::uint64_t{options_.population}, std::uint64_t{options_.islands},
            std::uint64_t{options_.migrate_every}, options_.starts);
    if (costly_)
      archive(costly_);
  }));
}

std::string generations::save() const {
  const std::string state = to_bytes([&](auto& archive) {
    archive(fingerprint());
    fields(*this, archive);
    for (const island& each : islands_)
      each.strategy->save(archive);
  });
  return fmt::format("{}{}{}", state_magic, state_version, checksum(state)) + state;
}

std::string_view generations::unwrap(std::string_view bytes) {
  const auto take = [&](std::string_view expected, const char* otherwise) {
    if (!bytes.starts_with(expected))
      throw input_error{otherwise};
    bytes.remove_prefix(expected.size());
  };
  take(state_magic, "this is not a saved search");
  take(state_version, "the search was saved by another version of Troupe");
  take(checksum(bytes.substr(std::min(checksum_size, bytes.size()))), damaged_state);
  return bytes;
}

bool generations::read(std::string_view state) {
  std::istringstream stream{std::string{state}};
  try {
    state_reader archive{stream};
    std::vector<char> saved;
    archive(saved);
    if (!std::ranges::equal(saved, fingerprint()))
      return false;
    read_fields(archive);
  } catch (const cereal::Exception&) {
    throw input_error{damaged_state};
  }
  require_sound(stream.peek() == std::istringstream::traits_type::eof());
  return true;
}

void generations::read_fields(state_reader& archive) {
  fields(*this, archive);
  const auto is_point_or_none = [&](const std::vector<double>& point) {
    return point.empty() || point.size() == genes_.size();
  };
  require_sound(evaluations_ <= options_.evaluations && is_point_or_none(best_.x));
  std::uint64_t unshared = options_.evaluations - evaluations_;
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

}  // namespace troupe::search
