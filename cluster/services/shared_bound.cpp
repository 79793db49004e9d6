#include <limits>

#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include <troupe/shared_bound.hpp>

#include "cluster/protocol/local_rank.hpp"
#include "cluster/services/well_known_actors.hpp"
#include "cluster/transport/transport.hpp"

namespace troupe::detail {

namespace {

bool lower(std::atomic<std::uint64_t>& least, std::uint64_t key) {
  for (std::uint64_t known = least; key < known;) {
    if (least.compare_exchange_weak(known, key))
      return true;
  }
  return false;
}

/// Tells its neighbours in the tree of each new least key. One that is outdated by then is skipped.
class key_spreader final : public caf::event_based_actor {
 public:
  key_spreader(caf::actor_config& config, std::string label, cluster::well_known_actors everyone,
               std::shared_ptr<std::atomic<std::uint64_t>> least)
      : event_based_actor{config},
        name_{std::move(label)},
        everyone_{std::move(everyone)},
        least_{std::move(least)},
        told_{*least_} {}

  [[nodiscard]] const char* name() const override { return name_.c_str(); }

  caf::behavior make_behavior() override {
    losses_ = cluster::local_rank::of(runtime::of(system())).on_loss([self = address()](int) {
      caf::anon_send(caf::actor_cast<caf::actor>(self), std::numeric_limits<std::uint64_t>::max(),
                     after_loss);
    });
    return {[this](std::uint64_t key, int from) {
      const runtime& host = runtime::of(system());
      lower(*least_, key);
      const std::uint64_t least = *least_;
      if (std::exchange(told_, least) == least && from != after_loss)
        return;
      for (const int neighbour :
           cluster::rank_tree{host.rank(), host.size(), host.lost_ranks()}.neighbours()) {
        if (neighbour != from || key != least)
          send(everyone_.find(0, neighbour), least, host.rank());
      }
    }};
  }

  void on_exit() override { losses_.reset(); }

 private:
  /// Stands for a sender. The tree has changed, so new neighbours may not know the key.
  static constexpr int after_loss = -2;

  std::shared_ptr<void> losses_;
  std::string name_;
  cluster::well_known_actors everyone_;
  std::shared_ptr<std::atomic<std::uint64_t>> least_;
  std::uint64_t told_;
};

}  // namespace

least_key::least_key(runtime& host, const std::string& name, std::uint64_t start)
    : key_{std::make_shared<std::atomic<std::uint64_t>>(cluster::local_rank::of(host).all_reduce(
          start,
          [](std::uint64_t& least, std::uint64_t other) { least = std::min(least, other); }))} {
  const cluster::well_known_actors everyone{host};
  spreader_ = host.system().spawn<key_spreader>(name, everyone, key_);
  host.agree([&] { everyone.add(0, spreader_); });
}

least_key::~least_key() {
  caf::anon_send_exit(spreader_, caf::exit_reason::kill);
}

bool least_key::lower_to(std::uint64_t key) {
  const bool is_better = lower(*key_, key);
  if (is_better)
    caf::anon_send(spreader_, key, -1);
  return is_better;
}

}  // namespace troupe::detail
