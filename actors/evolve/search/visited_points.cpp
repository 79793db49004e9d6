#include "actors/evolve/search/visited_points.hpp"

#include "base/files/envelope.hpp"

namespace troupe::search {

visited_points::visited_points(const genome& genes, std::uint64_t budget)
    : genes_{genes}, point_(genes.size()) {
  double points = 1;
  for (std::size_t j = 0; j < genes.size(); ++j)
    points *= genes.whole(j) ? genes.width(j) : HUGE_VAL;
  active_ = genes.count_whole() > 0 && (budget <= most || points <= most);
  if (active_ && points < 1e15)
    total_ = static_cast<std::uint64_t>(points);
}

bool visited_points::visit(const double* genes) {
  genes_.decode(genes, point_.data());
  const std::uint64_t hash = base::checksum(std::as_bytes(std::span{point_}));
  if (!known_.insert(hash).second)
    return false;
  order_.push_back(hash);
  return true;
}

void visited_points::visit_new(double* genes, island_stream& random) {
  constexpr int longest_walk = 32;
  for (int step = 0; step < longest_walk; ++step) {
    if (visit(genes))
      return;
    const std::size_t j = random.below(genes_.size());
    genes[j] = genes_.mutate(j, genes[j], random);
  }
  // The space is nearly used up, so a walk would take too long to find the rest.
  while (!visit(genes) && total_ != endless && cursor_ < total_) {
    std::uint64_t digits = cursor_++;
    for (std::size_t j = 0; j < genes_.size(); ++j) {
      const auto base = static_cast<std::uint64_t>(genes_.width(j));
      genes[j] = genes_.low()[j] + 0.5 + static_cast<double>(digits % base);
      digits /= base;
    }
  }
}

}  // namespace troupe::search
