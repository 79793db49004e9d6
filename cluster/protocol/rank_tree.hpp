#pragma once

#include <algorithm>
#include <vector>

namespace troupe::cluster {

/// One rank's place in the tree, rooted at rank 0, that control traffic follows.
struct rank_tree {
  static constexpr int fan_out = 8;

  rank_tree(int rank, int size) : is_root{rank == 0}, parent{(rank - 1) / fan_out} {
    for (int child = rank * fan_out + 1; child < std::min(size, (rank + 1) * fan_out + 1); ++child)
      children.push_back(child);
  }

  bool is_root;
  int parent;
  std::vector<int> children;
};

}  // namespace troupe::cluster
