#include "actors/evolve/search/island.hpp"

#include <algorithm>
#include <sstream>

#include <cereal/archives/portable_binary.hpp>
#include <cereal/types/vector.hpp>

#include "actors/evolve/search/settings.hpp"
#include "actors/evolve/search/state_reader.hpp"
#include "actors/evolve/search/state_writer.hpp"

namespace troupe::search {
namespace {

constexpr std::size_t usual_migration_interval = 20;

strategy_setup share_of(const genome& genes, const optimizer_options& options, std::size_t index) {
  const std::size_t count = options.islands;
  // The budget is dealt out in rounds, so that all islands end in the same generation.
  const std::uint64_t round = options.population != 0 ? options.population : count;
  const std::uint64_t share = round / count + (index < round % count ? 1 : 0);
  const std::uint64_t before =
      index * (round / count) + std::min<std::uint64_t>(index, round % count);
  const std::uint64_t last_round = options.evaluations % round;
  const std::uint64_t extra = std::min(share, last_round - std::min(last_round, before));
  strategy_setup setup{.genes = &genes,
                       .budget = options.evaluations / round * share + extra,
                       .population = options.population != 0 ? share : 0,
                       .most_rows = usual_most_rows(genes, count)};
  if (index < options.starts.size()) {
    setup.start.resize(genes.size());
    genes.encode(options.starts[index], setup.start.data());
  }
  return setup;
}

}  // namespace

bool migrates_after(const optimizer_options& options, std::uint64_t finished) {
  const std::size_t interval =
      options.migrate_every != 0 ? options.migrate_every : usual_migration_interval;
  return finished % interval == 0;
}

island::island(const genome& genes, const optimizer_options& options, search_algorithm algorithm,
               std::size_t index)
    : algorithm_{algorithm},
      setup_{share_of(genes, options, index)},
      seed_{options.seed},
      index_{index},
      has_neighbours_{options.islands > 1},
      left_{setup_.budget} {}

strategy& island::population() {
  if (!population_)
    population_ = make_strategy(algorithm_, setup_);
  return *population_;
}

std::size_t island::ask(std::uint64_t most) {
  asked_ = std::min<std::uint64_t>({population().batch_size(), left_, most});
  return asked_;
}

void island::propose(std::uint64_t generation, double* rows) {
  island_stream random{seed_, index_, generation, island_stream::purpose::propose};
  if (asked_ > 0)
    population().propose(rows, asked_, random);
}

void island::learn(std::uint64_t generation, const double* rows, std::span<const fitness> results) {
  left_ -= std::exchange(asked_, 0);
  // A batch that was cut short is the island's last.
  if (results.size() < population().batch_size())
    return;
  island_stream random{seed_, index_, generation, island_stream::purpose::learn};
  population().learn(rows, results, random);
  if (!has_neighbours_)
    return;
  const auto winner = std::ranges::min_element(results);
  if (*winner < best_) {
    best_ = *winner;
    const std::size_t width = setup_.genes->size();
    const double* genes = rows + static_cast<std::size_t>(winner - results.begin()) * width;
    emigrant_.assign(genes, genes + width);
  }
}

void island::welcome(const migrant& arrived) {
  if (!arrived.genes.empty())
    population().welcome(arrived.genes.data(), arrived.result);
}

std::string island::save() const {
  if (!population_)
    return {};
  return to_bytes([&](auto& archive) {
    fields(*this, archive);
    save_population(archive);
  });
}

void island::load(const std::string& bytes) {
  if (bytes.empty())
    return;
  std::istringstream stream{bytes};
  state_reader archive{stream};
  fields(*this, archive);
  load_population(archive);
}

void island::save_population(cereal::PortableBinaryOutputArchive& archive) const {
  if (population_)
    population_->save(archive);
  else
    make_strategy(algorithm_, setup_)->save(archive);
}

void island::load_population(state_reader& archive) {
  population_.reset();
  population().load(archive, left_, asked_);
  require_sound(emigrant_.empty() || emigrant_.size() == setup_.genes->size());
  require_sound(asked_ <= left_ && asked_ <= population().batch_size());
}

}  // namespace troupe::search
