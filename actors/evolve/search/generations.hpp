#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <troupe/optimizer.hpp>

#include "actors/evolve/search/island.hpp"
#include "actors/evolve/search/settings.hpp"
#include "actors/evolve/search/visited_points.hpp"

namespace troupe::search {

/// A search in generations, over one or more islands. `optimizer` is its public face, and explains
/// the members that the two share.
class generations {
 public:
  /// The options must have passed `check_options`. A `costly` objective never gets a point twice.
  generations(const search_space& space, const optimizer_options& options, bool costly);
  generations(const generations&) = delete;
  generations& operator=(const generations&) = delete;

  /// Continues from `save`, with the method that the search began with. Throws `input_error`.
  template <class Search = generations>
  static std::unique_ptr<Search> load(const search_space& space, const optimizer_options& options,
                                      bool costly, std::string_view bytes) {
    bytes = unwrap(bytes);
    for (const search_algorithm algorithm : possible_algorithms(space, options)) {
      for (const bool distinct : {costly, false}) {
        auto loaded = std::make_unique<Search>(space, options, distinct, algorithm);
        if (loaded->read(bytes))
          return loaded;
      }
    }
    throw input_error{"the saved search has another space or other options"};
  }

  generations(search_space space, optimizer_options options, bool costly,
              search_algorithm algorithm);

  /// A new batch starts with the points that are `given`, in place of its own.
  point_batch ask(std::span<const std::vector<double>> given = {});
  void tell(std::span<const double> values, std::span<const double> violations);

  [[nodiscard]] bool exhausted() const { return asked_ == 0 && visited_.left() == 0; }
  [[nodiscard]] bool done() const { return evaluations_ == options_.evaluations || exhausted(); }

  [[nodiscard]] const best_point& best() const { return best_; }
  [[nodiscard]] std::uint64_t evaluations() const { return evaluations_; }
  [[nodiscard]] std::uint64_t failures() const { return failures_; }
  [[nodiscard]] std::uint64_t finished() const { return finished_; }  ///< Generations.
  [[nodiscard]] search_algorithm algorithm() const { return algorithm_; }
  [[nodiscard]] const search_space& space() const { return space_; }
  [[nodiscard]] const optimizer_options& options() const { return options_; }

  [[nodiscard]] std::string save() const;

  /// Whether each island can now go on by itself until the next migration.
  /// That takes a search between two generations, whose points need not be told from earlier ones.
  [[nodiscard]] bool is_separable() const {
    return islands_.size() > 1 && asked_ == 0 && !visited_.active() &&
           evaluations_ >= options_.starts.size();
  }

  /// For a search whose islands run elsewhere: `consider` takes each point that may be the best, in
  /// their order, and `count_generation` follows them. `save` is whole again once the islands are
  /// back.
  void consider(std::uint64_t id, std::span<const double> point, double value, double violation);
  void count_generation(std::uint64_t evaluations, std::uint64_t failures);
  std::span<island> islands() { return islands_; }

 private:
  /// Checks the version and the checksum, and returns what follows them.
  static std::string_view unwrap(std::string_view bytes);

  /// Returns false if the state is that of another search.
  bool read(std::string_view state);
  void read_fields(state_reader& archive);
  static void fields(auto& self, auto& archive);
  [[nodiscard]] std::string fingerprint() const;

  [[nodiscard]] const double* points() const {
    return genes_.are_values() ? rows_.data() : decoded_.data();
  }
  double* row(std::size_t i) { return &rows_[i * genes_.size()]; }

  void propose(std::span<const std::vector<double>> given);
  void rank(std::span<const double> values, std::span<const double> violations);

  const search_space space_;
  const optimizer_options options_;
  const bool costly_;
  const search_algorithm algorithm_;
  const genome genes_{space_};
  visited_points visited_{genes_, options_.evaluations, costly_};
  std::vector<island> islands_;

  best_point best_;
  fitness best_fitness_ = failed;
  std::uint64_t evaluations_ = 0;
  std::uint64_t failures_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t asked_ = 0;
  gene_rows rows_;
  gene_rows decoded_;
  std::vector<fitness> results_;
};

}  // namespace troupe::search
