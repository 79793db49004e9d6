#include "actors/evolve/search/generations.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>
#include <fmt/format.h>

#include "actors/evolve/search/state_writer.hpp"
#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe::search {
namespace {

// Saved state is this line, a checksum of the rest in hexadecimal, and a portable Cereal archive.
// The version must change with any field, and with any step of an algorithm.
constexpr std::string_view state_magic = "troupe optimizer ";
constexpr std::string_view state_version = "1\n";
constexpr std::size_t checksum_size = 16;

std::string checksum(std::string_view bytes) {
  return fmt::format("{:016x}", base::checksum(bytes));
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
  for (std::size_t i = 0; i < options_.islands; ++i)
    islands_.emplace_back(genes_, options_, algorithm_, i);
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
  for (island& each : islands_) {
    const std::size_t count = each.asked();
    each.learn(finished_, row(first), std::span{results_}.subspan(first, count));
    first += count;
  }
  count_generation(std::exchange(asked_, 0), std::ranges::count(results_, failed));
  if (!migrates_after(options_, finished_))
    return;
  for (std::size_t i = 0; i < islands_.size(); ++i)
    islands_[(i + 1) % islands_.size()].welcome(islands_[i].take_emigrant());
}

void generations::count_generation(std::uint64_t evaluations, std::uint64_t failures) {
  evaluations_ += evaluations;
  failures_ += failures;
  ++finished_;
}

void generations::propose(std::span<const std::vector<double>> given) {
  for (island& each : islands_)
    asked_ += each.ask(visited_.left() - asked_);
  rows_.resize(asked_ * genes_.size() + genes_per_line);
  std::size_t first = 0;
  for (island& each : islands_) {
    each.propose(finished_, row(first));
    first += each.asked();
  }

  if (evaluations_ + given.size() < options_.starts.size())
    given = std::span{options_.starts}.subspan(evaluations_);
  given = given.first(std::min<std::size_t>(given.size(), asked_));
  if (visited_.active() || !given.empty()) {
    island_stream random{options_.seed, 0, finished_, island_stream::purpose::avoid_repeats};
    for (std::size_t i = 0; i < asked_; ++i) {
      if (evaluations_ + i < options_.starts.size())
        visited_.visit_given(given[i], row(i));
      else if (i < given.size())
        visited_.visit_recorded(given[i], row(i), random);
      else
        visited_.visit_new(row(i), random);
    }
  }
  if (genes_.are_values())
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

void generations::fields(auto& self, auto& archive) {
  archive(self.best_.x, self.best_.value, self.best_.violation, self.best_.id, self.evaluations_,
          self.failures_, self.finished_, self.best_fitness_, self.asked_, self.rows_,
          self.decoded_, self.visited_);
  for (auto& each : self.islands_)
    island::fields(each, archive);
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
      each.save_population(archive);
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
  require_sound(evaluations_ <= options_.evaluations);
  require_sound(best_.x.empty() || best_.x.size() == genes_.size());
  std::uint64_t unshared = options_.evaluations - evaluations_;
  std::uint64_t asked = 0;
  for (island& each : islands_) {
    require_sound(each.left() <= unshared);
    each.load_population(archive);
    unshared -= each.left();
    asked += each.asked();
  }
  require_sound(unshared == 0 && asked == asked_);
  require_sound(asked * genes_.size() <= rows_.size() &&
                (genes_.are_values() || decoded_.size() == rows_.size()));
}

}  // namespace troupe::search
