// Each rank sends 10 million random updates of 8 bytes to their owners, which have 2^20 slots each.
#include <numeric>
#include <random>
#include <vector>

#include <mpi.h>

#include <troupe/aggregator.hpp>

#include "apps/bench/arrays/cases.hpp"

namespace troupe::bench {

namespace {

constexpr std::size_t updates_per_rank = 10'000'000;
constexpr int slot_bits = 20;
constexpr std::uint64_t slots = std::uint64_t{1} << slot_bits;

/// The first round touches all memory, and the second is timed.
constexpr int rounds = 2;

std::vector<std::uint64_t> random_slots(int rank, int ranks) {
  std::mt19937_64 random(rank);
  std::vector<std::uint64_t> all(updates_per_rank);
  for (std::uint64_t& slot : all)
    slot = random() % (slots * ranks);
  return all;
}

double sum_of_squares(const std::vector<std::uint64_t>& counts) {
  return std::inner_product(counts.begin(), counts.end(), counts.begin(), 0.0);
}

}  // namespace

measurement histogram_with_mpi() {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::vector<std::uint64_t> updates = random_slots(rank, ranks);
  std::vector<std::uint64_t> counts(slots);
  shared_array<std::uint64_t> outgoing{updates.size()};  // It has huge pages.
  shared_array<std::uint64_t> incoming{2 * updates.size()};
  const auto starts_of = [](const std::vector<int>& sizes) {
    std::vector<int> starts(sizes.size());
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    return starts;
  };
  const auto exchange = [&] {
    std::vector<int> sent(ranks);
    std::vector<int> received(ranks);
    for (const std::uint64_t slot : updates)
      ++sent[slot >> slot_bits];
    std::vector<int> next = starts_of(sent);
    for (const std::uint64_t slot : updates)
      outgoing[next[slot >> slot_bits]++] = slot;
    MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Alltoallv(outgoing.data(), sent.data(), starts_of(sent).data(), MPI_UINT64_T,
                  incoming.data(), received.data(), starts_of(received).data(), MPI_UINT64_T,
                  MPI_COMM_WORLD);
    for (const std::uint64_t slot :
         incoming.slice(0, std::reduce(received.begin(), received.end())))
      ++counts[slot % slots];
    MPI_Barrier(MPI_COMM_WORLD);
  };
  double seconds = 0;
  for (int round = 0; round < rounds; ++round)
    seconds = seconds_of(exchange);
  MPI_Finalize();
  return {seconds, sum_of_squares(counts)};
}

measurement histogram_with_troupe() {
  runtime host;
  const std::vector<std::uint64_t> updates = random_slots(host.rank(), host.size());
  std::vector<std::uint64_t> counts(slots);
  const update_receivers<std::uint64_t> owners{
      host, [table = counts.data()](std::uint64_t slot) { ++table[slot % slots]; }};
  const auto push_all = [&](caf::blocking_actor*) {
    aggregator<std::uint64_t> out{owners};
    for (const std::uint64_t slot : updates)
      out.push(static_cast<int>(slot >> slot_bits), slot);
  };
  double seconds = 0;
  for (int round = 0; round < rounds; ++round)
    seconds = seconds_of([&] { host.run(push_all); });
  return {seconds, sum_of_squares(counts)};
}

}  // namespace troupe::bench
