#include <utility>

#include <troupe/optimizer.hpp>

#include "actors/evolve/search/generations.hpp"
#include "actors/evolve/search/settings.hpp"

namespace troupe {
class optimizer::implementation : public search::generations {
  using generations::generations;
};

double total_violation(std::span<const double> constraints) {
  double total = 0;
  for (const double constraint : constraints)
    total += constraint <= 0 ? 0 : constraint;
  return total;
}

optimizer::optimizer(search_space space, optimizer_options options) {
  search::check_options(space, options);
  const search_algorithm algorithm = search::choose_algorithm(space, options);
  self_ = std::make_unique<implementation>(std::move(space), std::move(options), false, algorithm);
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
  return self_->best();
}

std::uint64_t optimizer::evaluations() const {
  return self_->evaluations();
}

std::uint64_t optimizer::failures() const {
  return self_->failures();
}

std::uint64_t optimizer::generations() const {
  return self_->finished();
}

search_algorithm optimizer::algorithm() const {
  return self_->algorithm();
}

const search_space& optimizer::space() const {
  return self_->space();
}

const optimizer_options& optimizer::options() const {
  return self_->options();
}

std::string optimizer::save() const {
  return self_->save();
}

void optimizer::load(std::string_view bytes) {
  self_ = search::generations::load<implementation>(self_->space(), self_->options(), false, bytes);
}

}  // namespace troupe
