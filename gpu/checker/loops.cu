#include <cstdint>

#include <troupe/gpu_evolution.hpp>

#include "gpu/checker/loops.hpp"
#include "gpu/cuda/resources.hpp"

// The loops need only these two of Troupe's libraries, which gpu/check must do without. Its sizes
// and options are all valid.
std::size_t troupe::detail::cell_count(std::size_t rows, std::size_t columns) {
  return rows * columns;
}

void troupe::detail::refuse(const run_options& /*options*/) {
  throw error{"the options of a loop are wrong"};
}

namespace troupe::checker {
namespace {

constexpr std::size_t rows = 301;
constexpr std::size_t columns = 997;

struct number_items {
  std::uint64_t* items;
  __host__ __device__ void operator()(std::size_t i) const { items[i] = i * i; }
};

struct add_places {
  std::uint64_t* items;
  __host__ __device__ void operator()(std::size_t row, std::size_t column) const {
    items[row * columns + column] += 3 * row + column;
  }
};

/// The map `x -> factor * x + offset`. Composing these is associative, and shows any change of
/// order.
struct affine {
  std::uint64_t factor = 1;
  std::uint64_t offset = 0;
};

struct as_affine {
  const std::uint64_t* items;
  __host__ __device__ affine operator()(std::size_t i) const { return {2 * items[i] + 1, i}; }
};

struct compose {
  __host__ __device__ affine operator()(affine first, affine then) const {
    return {first.factor * then.factor, first.offset * then.factor + then.offset};
  }
};

struct scramble {
  __host__ __device__ void operator()(std::uint64_t& item, random_stream& random) const {
    item ^= random();
  }
};

}  // namespace

std::vector<std::string> compare_loops() {
  std::vector<std::string> differing;
  std::vector<std::uint64_t> expected(rows * columns), found(expected.size());
  affine all;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    number_items{expected.data()}(i);
    add_places{expected.data()}(i / columns, i % columns);
    all = compose{}(all, as_affine{expected.data()}(i));
  }
  const std::size_t bytes = expected.size() * sizeof(std::uint64_t);
  const gpu::device_memory memory = gpu::make_device_memory(bytes);
  auto* const items = static_cast<std::uint64_t*>(memory.get());
  gpu::parallel_for(expected.size(), number_items{items});
  gpu::parallel_for_2d(rows, columns, add_places{items});
  gpu::check_cuda(cudaMemcpy(found.data(), items, bytes, cudaMemcpyDeviceToHost),
                  "copy from the device");
  if (found != expected)
    differing.emplace_back("parallel_for and parallel_for_2d");
  for (const std::size_t least : {7, 1024}) {
    const affine reduced =
        gpu::parallel_reduce(expected.size(), affine{}, as_affine{items}, compose{}, least);
    if (reduced.factor != all.factor || reduced.offset != all.offset)
      differing.push_back("parallel_reduce with a min_size of " + std::to_string(least));
  }

  const random_key key{.seed = 5};
  found = expected;
  gpu::detail::device_mapper<std::uint64_t, scramble>{}(found, key, 1000);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    random_stream random{key, i};
    scramble{}(expected[i], random);
  }
  if (found != expected)
    differing.emplace_back("device_map");
  return differing;
}

}  // namespace troupe::checker
