#include <unistd.h>

#include <troupe/runtime.hpp>

#include "cluster/caf/actor_host.hpp"
#include "cluster/runtime/node.hpp"

namespace troupe {

using cluster::collective;

runtime::runtime(const runtime_options& options)
    : node_{cluster::node::create(
          *this, cluster::mpi_is_wanted() ? std::optional{MPI_COMM_WORLD} : std::nullopt,
          options)} {
  node_->open();
}

runtime::runtime(MPI_Comm ranks, const runtime_options& options)
    : node_{cluster::node::create(*this, ranks, options)} {
  node_->open();
}

runtime::runtime(std::unique_ptr<cluster::transport> network, const runtime_options& options)
    : node_{cluster::node::create(*this, std::move(network), options)} {
  node_->open();
}

runtime::~runtime() {
  // Actors may use the runtime until they have stopped.
  if (!node_->stop())
    cluster::node::abandon(std::move(node_));
}

runtime& runtime::of(caf::actor_system& system) {
  return cluster::actor_host::of(system).owner();
}

int runtime::rank() const {
  return node_->rank();
}

int runtime::size() const {
  return node_->size();
}

const std::vector<int>& runtime::node_of_rank() const {
  return node_->layout().node_of_rank;
}

std::vector<int> runtime::lost_ranks() const {
  return node_->lost();
}

caf::actor_system& runtime::system() const {
  return node_->actors().system();
}

pool& runtime::workers() const {
  return node_->workers();
}

void runtime::run(const std::function<void(caf::blocking_actor*)>& body) {
  node_->run(body);
}

void runtime::quiesce() {
  node_->quiesce_after([] {});
}

void runtime::gather(const std::function<void(wire::writer&)>& write,
                     const std::function<void(wire::reader*)>& read) {
  wire::handle_table handles{node_->actors().remote(), size()};
  wire::writer out{&handles};
  write(out);
  const auto shares = node_->gather(collective::gather, out.take());
  auto next = shares.begin();
  for (int rank = 0; rank < size(); ++rank) {
    if (next == shares.end() || next->rank != rank) {
      read(nullptr);
      continue;
    }
    wire::reader in{next->data.body, next->data.attachments, out.handles()};
    read(&in);
    ++next;
  }
}

void runtime::agree(const std::function<void()>& step) {
  std::optional<failure> mine;
  try {
    step();
  } catch (...) {
    mine = failure::current();
  }
  if (const auto chosen = node_->choose_failure(mine))
    chosen->raise();
}

void runtime::fail(const failure& cause) const {
  node_->fail(cause);
}

void runtime::print(std::string_view text) const {
  node_->write(STDOUT_FILENO, text);
}

void runtime::log(std::string_view text) const {
  node_->write(STDERR_FILENO, text);
}

}  // namespace troupe
