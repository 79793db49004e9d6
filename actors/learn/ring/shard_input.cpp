#include "actors/learn/ring/shard_input.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "actors/learn/model/interactions.hpp"
#include "base/system/avx2.hpp"

namespace troupe::learn {

namespace {

/// Selected features take at most this many times the memory of their batch.
constexpr std::size_t most_growth = 32;

constexpr std::size_t feature_bytes = sizeof(std::uint32_t) + sizeof(float);

std::size_t pieces_per_example(const model_settings& chosen) {
  return chosen.interactions.empty() ? 1 : 2;
}

bool selection_is_smaller(const example_batch& batch, const model_settings& chosen,
                          std::size_t instances) {
  const auto& counts = batch.expanded;
  // Where products come in several pieces, the order of the additions would differ.
  if (std::ranges::any_of(counts, [](auto count) { return count > interactions::usual_capacity; }))
    return false;
  const std::size_t headers = instances + chosen.shards * pieces_per_example(chosen);
  const std::size_t selected =
      feature_bytes * std::reduce(counts.begin(), counts.end(), std::size_t{0}) +
      sizeof(float) * headers * batch.size();
  return instances > 1 && selected < batch.bytes() * std::min(instances, most_growth);
}

/// One field of the examples' headers, or nothing if all have the `usual` value.
shared_array<float> column_of(const example_batch& batch, float formats::example_record::* field,
                              float usual) {
  shared_array<float> column{batch.size()};
  for (std::size_t i = 0; i < batch.size(); ++i)
    column[i] = batch[i].header.*field;
  return std::ranges::count(column, usual) == std::ssize(column) ? shared_array<float>{} : column;
}

/// Visits each piece of each example, without a constant that the shards add themselves.
void for_each_piece(const example_batch& batch, const model_settings& chosen, const auto& visit) {
  interactions products{chosen.interactions};
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const example_view example = batch[i];
    feature_span plain = example.features;
    plain.size -= has_own_constants(chosen) ? 1 : 0;
    visit(plain);
    products.load(example);
    products.for_each_piece(visit);
  }
}

std::vector<selected_features> select_features(const example_batch& batch,
                                               const model_settings& chosen) {
  const shard_layout layout{chosen};
  const std::uint32_t mask = layout.row_mask();
  std::vector<std::uint32_t> sizes(chosen.shards);
  for_each_piece(batch, chosen, [&](feature_span piece) {
    for (const std::uint32_t id : std::span{piece.ids, piece.size})
      ++sizes[layout.shard_of_row(id & mask)];
  });

  std::vector<selected_features> selected;
  std::vector<std::uint32_t> first_rows;
  for (std::uint32_t& size : sizes) {
    first_rows.push_back(static_cast<std::uint32_t>(layout.first_row(selected.size())));
    selected.push_back({shared_array<std::uint32_t>{batch.size() * pieces_per_example(chosen)},
                        shared_array<std::uint32_t>{size}, shared_array<float>{size}});
    size = 0;
  }
  std::size_t pieces = 0;
  for_each_piece(batch, chosen, [&](feature_span piece) {
    for (std::size_t i = 0; i < piece.size; ++i) {
      const std::uint32_t row = piece.ids[i] & mask;
      const std::uint32_t shard = layout.shard_of_row(row);
      selected[shard].rows[sizes[shard]] = row - first_rows[shard];
      selected[shard].values[sizes[shard]++] = piece.values[i];
    }
    for (std::uint32_t shard = 0; shard < chosen.shards; ++shard)
      selected[shard].ends[pieces] = sizes[shard];
    ++pieces;
  });
  return selected;
}

#ifdef __x86_64__

/// For each set of lanes, their numbers in rising order, a byte each.
constexpr auto lanes_in = [] {
  std::array<std::uint64_t, 256> lists{};
  for (unsigned set = 1; set < lists.size(); ++set)
    lists[set] = lists[set & (set - 1)] << 8 | static_cast<unsigned>(std::countr_zero(set));
  return lists;
}();

/// As `select_rows`, but it leaves the last few in `features`.
TROUPE_AVX2 std::size_t select_in_eights(feature_span& features, row_range range,
                                         std::uint32_t* rows, float* values) {
  std::size_t size = 0;
  feature_span rest = features;
  for (; rest.size >= 8; rest = {rest.ids + 8, rest.values + 8, rest.size - 8}) {
    const avx2::words own = (avx2::load<avx2::words>(rest.ids) & range.mask) - range.first;
    const unsigned kept = avx2::bits_of(own <= range.last - range.first);
    const __m256i order = _mm256_cvtepu8_epi32(_mm_loadu_si64(&lanes_in[kept]));
    avx2::store(rows + size, _mm256_permutevar8x32_epi32(__m256i(own), order));
    avx2::store(values + size, _mm256_permutevar8x32_ps(avx2::load<__m256>(rest.values), order));
    size += static_cast<std::size_t>(_mm_popcnt_u32(kept));
  }
  features = rest;
  return size;
}

#endif

}  // namespace

std::size_t select_rows(feature_span features, row_range range, std::uint32_t* rows,
                        float* values) {
  std::size_t size = 0;
#ifdef __x86_64__
  if (avx2::is_available())
    size = select_in_eights(features, range, rows, values);
#endif
  // Without a branch, which would be wrong half of the time.
  for (std::size_t i = 0; i < features.size; ++i) {
    const std::uint32_t row = (features.ids[i] & range.mask) - range.first;
    rows[size] = row;
    values[size] = features.values[i];
    size += row <= range.last - range.first ? 1 : 0;
  }
  return size;
}

std::size_t shard_input::bytes() const {
  std::size_t total = whole ? whole->bytes() : sizeof(float) * labels.size();
  for (const auto& [shard, own] : by_shard)
    total += sizeof(std::uint32_t) * own.ends.size() + feature_bytes * own.rows.size();
  return total;
}

void count_features(example_batch& batch, const model_settings& chosen) {
  interactions products{chosen.interactions, 0};
  batch.expanded = shared_array<std::uint32_t>{batch.size()};
  for (std::size_t i = 0; i < batch.size(); ++i) {
    products.load(batch[i]);
    batch.expanded[i] = products.features_in(batch[i]);
  }
}

std::vector<shard_input> split_batch(const example_batch& batch, const model_settings& chosen,
                                     std::size_t instances) {
  shard_input common{.block = batch.block};
  if (!selection_is_smaller(batch, chosen, instances)) {
    example_batch& whole = common.whole.emplace(batch);
    whole.notes = {};
    whole.names = {};
    whole.expanded = {};
    return std::vector(instances, common);
  }
  using formats::example_record;
  common.labels = column_of(batch, &example_record::label, NAN);
  common.importances = column_of(batch, &example_record::importance, 1);
  common.bases = column_of(batch, &example_record::base, 0);
  if (chosen.rule == ring_rule::global || chosen.rule == ring_rule::corrective)
    common.features = batch.expanded;
  std::vector inputs(instances, common);
  std::uint32_t shard = 0;
  for (selected_features& own : select_features(batch, chosen)) {
    inputs[shard % instances].by_shard[shard] = std::move(own);
    ++shard;
  }
  return inputs;
}

}  // namespace troupe::learn
