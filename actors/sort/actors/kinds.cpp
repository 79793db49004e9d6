#include "actors/sort/actors/kinds.hpp"

#include <mutex>

#include <troupe/records.hpp>
#include <troupe/sorting.hpp>

#include "actors/sort/actors/parameters.hpp"

void troupe::register_sorting_kinds() {
  static std::once_flag once;
  std::call_once(once, [] {
    using namespace sort;
    register_kind(worker_kind("sort",
                              "Sorts an array, a table or scored items across ranks, stably",
                              sort_parameters(), scored_port("sorted", "The items in order")));
    register_kind(worker_kind("topk", "Keeps the k best of an array, a table or scored items",
                              topk_parameters(),
                              scored_port("best", "The winners, the best first")));
    register_kind(auc_kind());
  });
}
