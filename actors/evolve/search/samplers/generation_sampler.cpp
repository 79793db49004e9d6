#include "actors/evolve/search/generations.hpp"
#include "actors/evolve/search/samplers/sampler.hpp"

namespace troupe::search {
namespace {

class in_generations final : public sampler {
 public:
  explicit in_generations(std::unique_ptr<generations> search) : search_{std::move(search)} {}

  [[nodiscard]] std::string_view algorithm() const override {
    return to_string(search_->algorithm());
  }
  [[nodiscard]] bool done() const override { return search_->done(); }
  [[nodiscard]] std::string save() const override { return search_->save(); }

  point_batch propose(std::span<const std::vector<double>> recorded) override {
    return search_->ask(recorded);
  }

  void learn(std::span<const double> /*points*/, std::span<const double> values,
             std::span<const double> violations) override {
    search_->tell(values, violations);
  }

 private:
  std::unique_ptr<generations> search_;
};

}  // namespace

std::unique_ptr<sampler> generation_sampler(const search_space& space,
                                            const optimizer_options& options, bool costly,
                                            std::string_view saved) {
  return std::make_unique<in_generations>(
      saved.empty() ? std::make_unique<generations>(space, options, costly)
                    : generations::load(space, options, costly, saved));
}

}  // namespace troupe::search
