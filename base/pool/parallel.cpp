#include <fmt/core.h>

#include <troupe/error.hpp>
#include <troupe/parallel.hpp>
#include <troupe/task_group.hpp>

#include "base/core/messages.hpp"

namespace troupe {
namespace detail {
namespace {

/// More pieces than threads, so that stealing can even out uneven work.
constexpr std::size_t pieces_per_thread = 16;

struct splitter {
  task_group& group;
  const std::function<void(std::size_t, std::size_t)>& piece;
  std::size_t size;
  std::size_t pieces;

  [[nodiscard]] std::size_t start_of(std::size_t index) const {
    return index * (size / pieces) + std::min(index, size % pieces);
  }

  /// Halving lets a thief take half of what is left with one steal.
  void run(std::size_t first, std::size_t last) const {
    while (last - first > 1) {
      const std::size_t middle = first + (last - first) / 2;
      group.run([self = *this, middle, last] { self.run(middle, last); });
      last = middle;
    }
    piece(start_of(first), start_of(last));
  }
};

}  // namespace

void refuse(const run_options& options) {
  if (options.min_size == 0)
    throw input_error{"min_size must be at least 1"};
  throw input_error{
      "the gpu method needs a device functor: include <troupe/gpu.hpp> in a CUDA source file and "
      "call the functions of troupe::gpu"};
}

std::size_t cell_count(std::size_t rows, std::size_t columns) {
  std::size_t cells = 0;
  if (__builtin_mul_overflow(rows, columns, &cells))
    base::refuse({}, "a grid of {} by {} has too many cells", rows, columns);
  return cells;
}

void run_pieces(pool& threads, std::size_t size, const run_options& options,
                const std::function<void(std::size_t, std::size_t)>& piece) {
  task_group group{threads, options.level};
  const std::size_t pieces = std::min(size / options.min_size, pieces_per_thread * threads.size());
  group.run([&] { splitter{group, piece, size, pieces}.run(0, pieces); });
  group.wait();
}

void run_both(pool& threads, priority level, const std::function<void()>& first,
              const std::function<void()>& second) {
  task_group group{threads, level};
  group.run([&] { second(); });
  group.run([&] { first(); });
  group.wait();
}

}  // namespace detail

void run_all(pool& threads, const std::vector<std::function<void()>>& jobs, run_method method,
             priority level) {
  if (detail::runs_inline(jobs.size(), {method, 1, level})) {
    for (const auto& job : jobs)
      job();
    return;
  }
  task_group group{threads, level};
  for (const auto& job : jobs)
    group.run([&job] { job(); });
  group.wait();
}

}  // namespace troupe
