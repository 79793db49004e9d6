#include "actors/evolve/search/samplers/pointwise_sampler.hpp"
#include "actors/evolve/search/settings.hpp"

namespace troupe::search {
namespace {

/// Runs a strategy without waiting for its generations. Points come from its latest state, and it
/// learns each time that a batch's worth of results has arrived, whenever those were proposed.
class in_a_stream final : public pointwise_sampler {
 public:
  in_a_stream(const search_space& space, const optimizer_options& given, bool costly,
              std::size_t in_flight)
      : pointwise_sampler{space, given, costly} {
    // Results that are many generations old would mislead.
    const std::size_t least_size = in_flight > 2 * least_batch ? in_flight : 0;
    strategy_setup setup{.genes = &genes_,
                         .budget = given.evaluations,
                         .population = given.population != 0 ? given.population : least_size,
                         .most_rows = usual_most_rows(genes_, 1),
                         .streaming = true};
    if (!given.starts.empty()) {
      setup.start.resize(genes_.size());
      genes_.encode(given.starts.front(), setup.start.data());
    }
    strategy_ = make_strategy(given.algorithm, setup);
  }

  [[nodiscard]] std::string_view algorithm() const override {
    return to_string(options_.algorithm);
  }

  void learn(std::span<const double> point, std::span<const double> values,
             std::span<const double> violations) override {
    arrived_.resize(arrived_.size() + genes_.size());
    genes_.encode(point, &arrived_[results_.size() * genes_.size()]);
    results_.push_back(fitness_of(options_.maximize ? -values[0] : values[0], violations[0]));
    if (results_.size() < strategy_->batch_size())
      return;
    island_stream random{options_.seed, 0, lessons_++, island_stream::purpose::learn};
    strategy_->learn(arrived_.data(), results_, random);
    arrived_.clear();
    results_.clear();
    unused_ = 0;
  }

 private:
  [[nodiscard]] std::size_t batch_size() const override { return 1; }

  void breed(double* genes, island_stream& random) override {
    if (unused_ == 0) {
      unused_ = strategy_->batch_size();
      stock_.resize(unused_ * genes_.size() + genes_per_line);
      strategy_->propose(stock_.data(), unused_, random);
    }
    std::copy_n(&stock_[--unused_ * genes_.size()], genes_.size(), genes);
  }

  std::unique_ptr<strategy> strategy_;
  gene_rows stock_;
  std::size_t unused_ = 0;  // The first rows of the stock.
  gene_rows arrived_;
  std::vector<fitness> results_;
  std::uint64_t lessons_ = 0;
};

}  // namespace

std::unique_ptr<sampler> stream_sampler(const search_space& space, const optimizer_options& options,
                                        bool costly, std::size_t in_flight) {
  optimizer_options resolved = options;
  resolved.algorithm = choose_streaming_algorithm(space, options);
  return std::make_unique<in_a_stream>(space, resolved, costly, in_flight);
}

}  // namespace troupe::search
