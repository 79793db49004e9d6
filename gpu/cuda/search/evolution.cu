#include <curand_philox4x32_x.h>

#include "gpu/cuda/search/evolution.hpp"
#include "gpu/cuda/search/ranking.hpp"
#include "gpu/cuda/sort/kernels/columns.hpp"

namespace troupe::gpu {
namespace {

constexpr double pi = 3.14159265358979323846;
constexpr unsigned lanes = 32;

/// A block breeds this many genes of 32 trials. One call of Philox serves four genes.
constexpr unsigned tile_genes = 4 * lanes;

// Genes take the draws from 0 upwards.
constexpr unsigned settings_draw = 0xffff'ffff;
constexpr unsigned partners_draw = 0xffff'fffe;
constexpr unsigned archive_draw = 0xffff'fffd;

__device__ uint4 draw(const population& all, const generation& now, unsigned individual,
                      unsigned number) {
  const auto high = [](std::uint64_t bits) { return static_cast<unsigned>(bits >> 32); };
  return curand_Philox4x32_10(
      uint4{number, individual, static_cast<unsigned>(now.number), high(now.number)},
      uint2{static_cast<unsigned>(all.seed), high(all.seed)});
}

/// Strictly between 0 and 1.
__device__ double fraction(unsigned bits) {
  return (bits + 0.5) * 0x1p-32;
}

__device__ unsigned below(unsigned bits, unsigned limit) {
  return static_cast<unsigned>(std::uint64_t{bits} * limit >> 32);
}

/// Below `limit`, and neither of two different numbers.
__device__ unsigned below_except(unsigned bits, unsigned limit, unsigned one, unsigned other) {
  unsigned pick = below(bits, limit - 2);
  pick += pick >= (one < other ? one : other) ? 1 : 0;
  return pick + (pick >= (one < other ? other : one) ? 1 : 0);
}

__global__ void __launch_bounds__(block_threads) plan_trials(population all, generation now) {
  const auto i = static_cast<unsigned>(grid_thread());
  if (i >= now.trials)
    return;
  recipe plan{};
  plan.row = all.spare_rows[i];
  if (now.number > 0) {
    const uint4 settings = draw(all, now, i, settings_draw);
    const unsigned slot = below(settings.x, remembered_generations);
    // A Cauchy variate, from the part of its distribution that is positive.
    const double mean = all.memory->scales[slot];
    const double least = atan(-10 * mean);
    plan.scale = fmin(1.0, mean + 0.1 * tan(least + fraction(settings.y) * (pi / 2 - least)));
    const double normal = sqrt(-2 * log(fraction(settings.z))) * cos(2 * pi * fraction(settings.w));
    plan.crossover = fmin(1.0, fmax(0.0, all.memory->crossovers[slot] + 0.1 * normal));

    const uint4 partners = draw(all, now, i, partners_draw);
    const auto row_of = [&](unsigned rank) { return static_cast<unsigned>(all.members[rank].row); };
    const unsigned leaders = now.members < 18 ? 2 : now.members / 9;
    unsigned added = below(partners.y, now.members - 1);
    added += added >= i ? 1 : 0;
    const unsigned other = below_except(partners.z, 2 * now.members, i, added);
    plan.parent = row_of(i);
    plan.leader = row_of(below(partners.x, leaders));
    plan.added = row_of(added);
    if (other < now.members)
      plan.subtracted = row_of(other);
    else if (all.archive[other - now.members].filled != 0)
      plan.subtracted = all.archive[other - now.members].row;
    else
      plan.subtracted =
          row_of(below_except(draw(all, now, i, archive_draw).y, now.members, i, added));
    plan.forced_gene = below(partners.w, all.dimensions);
  }
  all.recipes[i] = plan;
}

/// The scale on which an axis is searched evenly.
__device__ double scaled(const device_axis& axis, double gene) {
  return axis.kind == axis_kind::log ? log(gene) : gene;
}

__device__ double unscaled(const device_axis& axis, double place) {
  return axis.kind == axis_kind::log ? axis.clamp(exp(place)) : place;
}

__device__ double breed_gene(const population& all, bool first, const recipe& plan, unsigned j,
                             const device_axis& axis, double chance) {
  const auto gene_of = [&](unsigned row) {
    return all.genes[std::size_t{row} * all.dimensions + j];
  };
  if (!first && chance >= plan.crossover && j != plan.forced_gene)
    return gene_of(plan.parent);
  // The margin gives the first and the last integer as wide a share as the others.
  const double margin = axis.is_discrete() ? 0.5 : 0;
  const double low = scaled(axis, axis.low - margin);
  const double high = scaled(axis, axis.high + margin);
  if (first)
    return unscaled(axis, fmin(high, low + chance * (high - low)));
  // All four are read before any is used, so that the reads overlap.
  const double genes[] = {gene_of(plan.parent), gene_of(plan.leader), gene_of(plan.added),
                          gene_of(plan.subtracted)};
  const double parent = scaled(axis, genes[0]);
  const double place = parent + plan.scale * (scaled(axis, genes[1]) - parent) +
                       plan.scale * (scaled(axis, genes[2]) - scaled(axis, genes[3]));
  return unscaled(axis, place < low    ? low + (parent - low) / 2
                        : place > high ? high - (high - parent) / 2
                                       : place);
}

/// Partners are far apart, so a warp reads along rows. The objective has a thread for each point,
/// so the tile is turned on its way out.
__global__ void __launch_bounds__(block_threads) breed(population all, generation now) {
  __shared__ double tile[lanes][tile_genes + 1];
  constexpr unsigned warps = block_threads / lanes;
  const unsigned lane = threadIdx.x % lanes;
  const unsigned warp = threadIdx.x / lanes;
  const unsigned tiles = (all.dimensions + tile_genes - 1) / tile_genes;
  const unsigned first_trial = blockIdx.x / tiles * lanes;
  const unsigned first_gene = blockIdx.x % tiles * tile_genes;
  const unsigned width =
      all.dimensions - first_gene < tile_genes ? all.dimensions - first_gene : tile_genes;

  for (unsigned t = warp; lane < width && t < lanes && first_trial + t < now.trials; t += warps) {
    const unsigned i = first_trial + t;
    const recipe plan = all.recipes[i];
    uint4 bits = draw(all, now, i, first_gene / 4 + lane);
#pragma unroll 1
    for (unsigned g = lane; g < width; g += lanes) {
      const unsigned j = first_gene + g;
      const device_axis axis = all.axes[j];
      double& stored = all.genes[std::size_t{plan.row} * all.dimensions + j];
      const double gene = i < now.starts
                              ? stored
                              : breed_gene(all, now.number == 0, plan, j, axis, fraction(bits.x));
      stored = gene;
      const double x = axis.coordinate(gene);
      tile[t][g] = axis.kind == axis_kind::choice
                       ? all.choices[axis.first_choice + static_cast<unsigned>(x)]
                       : x;
      bits = uint4{bits.y, bits.z, bits.w, 0};
    }
  }
  __syncthreads();
  const std::size_t stride = point_stride(now.trials);
  for (unsigned g = warp; g < width && first_trial + lane < now.trials; g += warps)
    all.points[(first_gene + g) * stride + first_trial + lane] = tile[lane][g];
}

__device__ void add(tally& sum, const tally& part) {
  sum.scale += part.scale;
  sum.scale_squared += part.scale_squared;
  sum.crossover += part.crossover;
  sum.crossover_squared += part.crossover_squared;
  sum.failures += part.failures;
}

/// Thread 0 gets the block's sum. The tree is fixed, and so is the rounding.
__device__ tally block_sum(const tally& own) {
  __shared__ tally parts[block_threads];
  parts[threadIdx.x] = own;
  for (unsigned half = block_threads / 4; half > 0; half /= 4) {
    __syncthreads();
    for (unsigned k = 1; k < 4 && threadIdx.x < half; ++k)
      add(parts[threadIdx.x], parts[threadIdx.x + k * half]);
  }
  return parts[threadIdx.x];
}

__device__ bool failed(const member& one) {
  return std::isnan(one.cost);
}

__device__ bool beats(const member& one, const member& other) {
  if (failed(other))
    return !failed(one);
  return one.violation < other.violation ||
         (one.violation == other.violation && one.cost < other.cost);
}

/// Returns the better of member `i` and its trial, and gives the other's row its next use.
__device__ member contest(const population& all, const generation& now, unsigned i, tally& own) {
  const member parent = all.members[i];
  const recipe plan = all.recipes[i];
  member trial{all.maximize ? -all.values[i] : all.values[i],
               all.violations != nullptr ? all.violations[i] : 0, now.first_id + i, plan.row};
  if (failed(trial) || std::isnan(trial.violation)) {
    trial.cost = trial.violation = trial.cost + trial.violation;
    own.failures = 1;
  }
  if (beats(parent, trial))
    return parent;
  auto spare = static_cast<unsigned>(parent.row);
  if (!failed(parent) && beats(trial, parent)) {
    // A rotation gives every member a random place of its own, so that none has to be claimed.
    const unsigned turn = below(draw(all, now, 0, archive_draw).x, now.members);
    archive_place& place = all.archive[(i + turn) % now.members];
    const unsigned displaced = place.row;
    place = {spare, 1};
    spare = displaced;
    // The limit keeps the sums finite.
    const double gain =
        fmin(1e290, trial.violation < parent.violation ? parent.violation - trial.violation
                                                       : parent.cost - trial.cost);
    own.scale = gain * plan.scale;
    own.scale_squared = own.scale * plan.scale;
    own.crossover = gain * plan.crossover;
    own.crossover_squared = own.crossover * plan.crossover;
  }
  all.spare_rows[i] = spare;
  return trial;
}

__global__ void __launch_bounds__(block_threads)
    hold_contests(population all, generation now, double nan) {
  const auto i = static_cast<unsigned>(grid_thread());
  tally own{};
  if (i < now.members) {
    const member survivor = i < now.trials ? contest(all, now, i, own) : all.members[i];
    all.survivors[i] = survivor;
    all.cost_keys[i] = survivor.cost;
    all.violation_keys[i] = survivor.violation;
  } else if (now.members > tile_items) {
    all.cost_keys[i] = all.violation_keys[i] = nan;
  }
  const tally sum = block_sum(own);
  if (threadIdx.x == 0)
    all.tallies[blockIdx.x] = sum;
}

__global__ void __launch_bounds__(block_threads)
    close_generation(population all, generation now, generation_record* record) {
  if (const std::size_t i = grid_thread(); i < now.next_members)
    all.members[i] = all.survivors[all.ranking[i]];
  if (blockIdx.x != 0)
    return;
  tally own{};
  for (unsigned block = threadIdx.x; block * block_threads < now.members; block += block_threads)
    add(own, all.tallies[block]);
  const tally sum = block_sum(own);
  if (threadIdx.x != 0)
    return;
  adaptation& memory = *all.memory;
  if (sum.scale > 0) {
    memory.scales[memory.next] = sum.scale_squared / sum.scale;
    memory.crossovers[memory.next] = sum.crossover > 0 ? sum.crossover_squared / sum.crossover : 0;
    memory.next = (memory.next + 1) % remembered_generations;
  }
  memory.failures += sum.failures;
  const member best = all.members[0];
  record->evaluations = now.first_id + now.trials;
  record->failures = memory.failures;
  record->best_id = failed(best) ? 0 : best.id;
  record->best_value = all.maximize && !failed(best) ? -best.cost : best.cost;
  record->best_violation = failed(best) ? 0 : best.violation;
}

template <class Item>
__global__ void __launch_bounds__(block_threads)
    gather(population all, const Item* items, unsigned count) {
  for (std::size_t i = grid_thread(); i < std::size_t{count} * all.dimensions;
       i += grid_threads()) {
    const std::size_t row = items[i / all.dimensions].row;
    all.points[i] = all.genes[row * all.dimensions + i % all.dimensions];
  }
}

__global__ void __launch_bounds__(block_threads)
    spread(const double* rows, std::size_t row_stride, std::size_t dimensions, unsigned count,
           double* points) {
  for (std::size_t i = grid_thread(); i < count * dimensions; i += grid_threads()) {
    const std::size_t point = i % count;
    const std::size_t j = i / count;
    points[j * point_stride(count) + point] = rows[point * row_stride + j];
  }
}

}  // namespace

void breed_trials(stream_work& work, const population& all, const generation& now) {
  work.launch(plan_trials, divide_up(now.trials, block_threads), all, now);
  work.launch(breed, divide_up(now.trials, lanes) * divide_up(all.dimensions, tile_genes), all,
              now);
}

void select_survivors(stream_work& work, const population& all, const generation& now,
                      generation_record* record) {
  work.launch(hold_contests, divide_up(ranking_room(now.members), block_threads), all, now,
              std::nan(""));
  if (all.violations != nullptr)
    rank_members(work, all.violation_keys, all.cost_keys, now.members, all.ranking);
  else
    rank_members(work, all.cost_keys, nullptr, now.members, all.ranking);
  work.launch(close_generation, divide_up(now.next_members, block_threads), all, now, record);
}

template <class Item>
void gather_rows(stream_work& work, const population& all, const Item* items, unsigned count) {
  work.launch(gather<Item>, work.blocks_for(std::size_t{count} * all.dimensions), all, items,
              count);
}

template void gather_rows(stream_work&, const population&, const member*, unsigned);
template void gather_rows(stream_work&, const population&, const archive_place*, unsigned);
template void gather_rows(stream_work&, const population&, const recipe*, unsigned);

void spread_points(stream_work& work, const double* rows, std::size_t row_stride,
                   std::size_t dimensions, unsigned count, double* points) {
  work.launch(spread, work.blocks_for(count * dimensions), rows, row_stride, dimensions, count,
              points);
}

}  // namespace troupe::gpu
