#include "actors/evolve/islands/island_runner.hpp"

#include <algorithm>

#include <troupe/parallel.hpp>

namespace troupe::engines {

island_context::island_context(pool& workers, const island_setup& setup)
    : threads{workers},
      spec{{setup.given, setup.defaults, {}}, setup.seed},
      genes{spec.space},
      algorithm{setup.algorithm},
      lists_points{setup.lists_points},
      on_gpu{setup.device.choice == device_choice::cuda},
      expressions{spec, on_gpu ? std::optional{setup.device} : std::nullopt} {}

island_runner::island_runner(island_context& shared, std::size_t index, std::uint64_t finished)
    : shared_{shared},
      island_{shared.genes, shared.spec.options, shared.algorithm, index},
      finished_{finished},
      sign_{shared.spec.options.maximize ? -1.0 : 1.0} {}

std::optional<search::migrant> island_runner::run_until(std::uint64_t end) {
  while (finished_ < end) {
    const point_batch points = propose();
    evaluate(points);
    island_.learn(finished_, rows_.data(), results_);
    add_to_report(points);
    if (search::migrates_after(shared_.spec.options, ++finished_))
      return island_.take_emigrant();
  }
  return std::nullopt;
}

point_batch island_runner::propose() {
  const std::size_t width = shared_.genes.size();
  const std::size_t count = island_.ask();
  rows_.resize(count * width + search::genes_per_line);
  island_.propose(finished_, rows_.data());
  if (shared_.genes.are_values())
    return {rows_.data(), count, width};
  decoded_.resize(rows_.size());
  for (std::size_t row = 0; row < count; ++row)
    shared_.genes.decode(&rows_[row * width], &decoded_[row * width]);
  return {decoded_.data(), count, width};
}

void island_runner::evaluate(const point_batch& points) {
  values_.resize(points.size());
  violations_.assign(points.size(), 0);
  results_.resize(points.size());
  const std::size_t length =
      shared_.on_gpu ? std::max<std::size_t>(1, points.size()) : shared_.expressions.part_size();
  const auto evaluate_part = [&](std::size_t part) {
    const std::size_t first = part * length;
    const std::size_t count = std::min(length, points.size() - first);
    shared_.expressions.evaluate({points[first].data(), count, points.dimensions},
                                 std::span{values_}.subspan(first, count),
                                 std::span{violations_}.subspan(first, count));
    for (std::size_t row = first; row < first + count; ++row)
      results_[row] = search::fitness_of(sign_ * values_[row], violations_[row]);
  };
  parallel_for(shared_.threads, (points.size() + length - 1) / length, evaluate_part,
               {.min_size = 1});
}

void island_runner::add_to_report(const point_batch& points) {
  island_report::generation& summary = report_.generations.emplace_back();
  summary.evaluations = points.size();
  std::size_t winner = points.size();
  std::size_t first_failure = points.size();
  for (std::size_t row = 0; row < points.size(); ++row) {
    if (results_[row] == search::failed) {
      ++summary.failures;
      first_failure = std::exchange(has_failed_, true) ? first_failure : row;
    } else if (const std::pair result{results_[row], sign_ * values_[row]}; result < best_) {
      best_ = result;
      winner = row;
    }
  }
  for (std::size_t row = 0; row < points.size(); ++row) {
    if (!shared_.lists_points && row != winner && row != first_failure)
      continue;
    ++summary.listed;
    report_.rows.push_back(row);
    report_.numbers.insert(report_.numbers.end(), {values_[row], violations_[row]});
    report_.numbers.insert(report_.numbers.end(), points[row].begin(), points[row].end());
  }
}

}  // namespace troupe::engines
