#include "cluster/services/respawner.hpp"

#include <fmt/format.h>

#include "cluster/caf/actor_host.hpp"
#include "cluster/caf/forwarder.hpp"
#include "cluster/protocol/local_rank.hpp"
#include "cluster/services/service.hpp"

namespace troupe::cluster {

namespace {

class respawner final : public caf::event_based_actor {
 public:
  respawner(caf::actor_config& config, int rank, caf::message order, std::string kind,
            caf::response_promise spawned)
      : event_based_actor{config},
        rank_{rank},
        order_{std::move(order)},
        kind_{std::move(kind)},
        spawned_{std::move(spawned)} {}

  [[nodiscard]] const char* name() const override { return "troupe.respawner"; }

  caf::behavior make_behavior() override {
    set_down_handler([this](const caf::down_msg& down) {
      if (down.reason != caf::exit_reason::remote_link_unreachable || !is_lost())
        return end(down.reason);
      spawn_on_living_rank();
      local_rank::of(host_).warn(fmt::format("restarting '{}' on rank {}", kind_, rank_));
    });
    spawn_on_living_rank();
    return {[](caf::ok_atom) {}};  // An actor without a handler would end.
  }

  void on_exit() override {
    forwarder::of(handle_).end(caf::exit_reason::kill);
    handle_ = nullptr;
    spawned_ = {};
  }

 private:
  [[nodiscard]] bool is_lost() const {
    return std::ranges::binary_search(host_.lost_ranks(), rank_);
  }

  void spawn_on_living_rank() {
    while (is_lost())
      rank_ = (rank_ + 1) % host_.size();
    ask(this, service_of(host_, rank_), order_,
        {[this](const caf::strong_actor_ptr& made) {
           monitor(made);
           forwarder::of(handle_).point_to(made);
           if (spawned_.pending())
             spawned_.deliver(handle_);
         },
         [this](const caf::error& problem) {
           if (is_lost())
             return spawn_on_living_rank();
           if (spawned_.pending())
             spawned_.deliver(problem);
           else
             host_.fail({exit_status::failed, fmt::format("cannot spawn '{}' again on rank {}: {}",
                                                          kind_, rank_, describe(problem))});
           end(problem);
         }});
  }

  void end(const caf::error& reason) {
    forwarder::of(handle_).end(reason);
    quit();
  }

  runtime& host_ = runtime::of(system());
  int rank_;
  caf::message order_;
  std::string kind_;
  caf::response_promise spawned_;
  caf::strong_actor_ptr handle_ = forwarder::make(system());
};

}  // namespace

void spawn_surviving(caf::actor_system& system, int rank, caf::message order, std::string kind,
                     caf::response_promise spawned) {
  const caf::actor made =
      system.spawn<respawner>(rank, std::move(order), std::move(kind), std::move(spawned));
  // Nothing else refers to it. As an exported actor, it is stopped with the runtime.
  actor_host::of(system).remote().exports().pin(caf::actor_cast<caf::strong_actor_ptr>(made));
}

}  // namespace troupe::cluster
