#include "cluster/services/well_known_actors.hpp"

#include "cluster/caf/actor_host.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::cluster {

namespace {

caf::actor_id well_known_id(std::uint64_t block, std::size_t number) {
  return first_well_known_id + block * ids_per_block + number;
}

}  // namespace

well_known_actors::well_known_actors(const runtime& host)
    : bridge_{&actor_host::of(host.system()).remote()},
      block_{local_rank::of(host).next_collective() + 1},
      lease_{bridge_->open_block(block_)} {}

void well_known_actors::add(std::size_t number, const caf::actor& local) const {
  bridge_->exports().pin(caf::actor_cast<caf::strong_actor_ptr>(local),
                         well_known_id(block_, number));
}

caf::actor well_known_actors::find(std::size_t number, int rank) const {
  return caf::actor_cast<caf::actor>(
      bridge_->read_reference({well_known_id(block_, number), rank}));
}

}  // namespace troupe::cluster
