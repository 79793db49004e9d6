#include "cluster/caf/bridge.hpp"

#include <caf/actor_proxy.hpp>
#include <caf/default_attachable.hpp>
#include <caf/exit_reason.hpp>
#include <fmt/format.h>

#include <troupe/message.hpp>

#include "base/core/messages.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/remote_element.hpp"
#include "cluster/caf/reply_guard.hpp"
#include "cluster/caf/scheduler.hpp"

namespace troupe {

namespace {

constexpr int no_rank = -1;

wire::handle_table& table_of(wire::handle_table* handles) {
  if (handles == nullptr)
    throw error{"actor handles can only be serialized by a runtime"};
  return *handles;
}

}  // namespace

void wire::write_handle(writer& out, caf::actor_control_block* actor) {
  if (actor == nullptr)
    return out.put(no_rank);
  const cluster::address where = table_of(out.handles()).address_of(*actor);
  write(out, where.rank, where.id);
}

caf::strong_actor_ptr wire::read_handle(reader& in) {
  const int rank = in.get<int>();
  if (rank == no_rank)
    return nullptr;
  return table_of(in.handles()).actor_at({in.get<caf::actor_id>(), rank});
}

}  // namespace troupe

namespace troupe::cluster {

namespace {

/// What a decoded message occupies beyond its bytes on the wire.
constexpr std::int64_t message_overhead = 256;
constexpr std::size_t exits_remembered = 1024;

int rank_of(const caf::node_id& node) {
  return static_cast<int>(static_cast<const caf::node_id::default_data&>(*node).process_id()) - 1;
}

}  // namespace

caf::node_id node_id_of(int rank) {
  return caf::make_node_id(rank + 1, {'t', 'r', 'o', 'u', 'p', 'e'});
}

class bridge::proxy final : public caf::actor_proxy {
 public:
  proxy(caf::actor_config& config, bridge& owner, cluster::address where)
      : actor_proxy{config}, owner_{owner}, where_{where} {}

  static proxy& of(const caf::strong_actor_ptr& handle) {
    return static_cast<proxy&>(*handle->get());
  }

  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit*) override {
    reply_guard::remove_from(element->stages);
    if (getf(is_terminated_flag))
      refuse(element->sender, element->mid, caf::sec::request_receiver_down);
    else if (!is_broken_link(*element))
      owner_.send(where_, *window, *element);
  }

  bool add_backlink(caf::abstract_actor* local) override {
    const bool added = monitorable_actor::add_backlink(local);
    if (added)
      owner_.send_link(frame_type::link, where_, *local);
    return added;
  }

  bool remove_backlink(caf::abstract_actor* local) override {
    const bool removed = monitorable_actor::remove_backlink(local);
    if (removed)
      owner_.send_link(frame_type::unlink, where_, *local);
    return removed;
  }

  void kill_proxy(caf::execution_unit* host, caf::error reason) override {
    cleanup(std::move(reason), host);
  }

  std::shared_ptr<flow_control::window> window;

 private:
  /// The other rank mirrors each link, and learns of the exit anyway. It must not hear it twice.
  bool is_broken_link(const caf::mailbox_element& element) {
    if (!element.sender || !has_exited(element.sender) ||
        !element.content().match_elements<caf::exit_msg>())
      return false;
    const caf::default_attachable::observe_token link{element.sender->address(),
                                                      caf::default_attachable::link};
    return detach(link) > 0;
  }

  bridge& owner_;
  cluster::address where_;
};

bridge::bridge(caf::actor_system& system, scheduler& threads, messenger& post, flow_control& flow,
               hooks callbacks)
    : system_{system}, scheduler_{threads}, post_{post}, flow_{flow}, hooks_{std::move(callbacks)} {
  post_.on(frame_type::message, std::bind_front(&bridge::receive, this), this);
  post_.on(frame_type::watch,
           [this](int from, wire::reader& in) { watch(from, in.get<caf::actor_id>()); });
  post_.on(
      frame_type::down,
      [this](int from, wire::reader& in) {
        const address where{in.get<caf::actor_id>(), from};
        kill_proxy(where, wire::read_error(in));
      },
      this);
  for (const auto& [type, change] :
       {std::pair{frame_type::link, &caf::abstract_actor::add_link},
        std::pair{frame_type::unlink, &caf::abstract_actor::remove_link}}) {
    const auto mirror = [this, change](int, wire::reader& in) {
      const caf::strong_actor_ptr local = find_export(in.get<caf::actor_id>());
      const caf::strong_actor_ptr remote = wire::read_handle(in);
      if (local)
        (remote->get()->*change)(local->get());
    };
    post_.on(type, mirror, this);
  }
}

// This takes no actor's lock, because CAF holds those while it adds a link.
address bridge::address_of(caf::actor_control_block& actor) {
  if (actor.home_system != &system_)
    throw error{"an actor handle belongs to another runtime"};
  const address where{actor.id(), rank_of(actor.node())};
  if (where.rank == post_.rank()) {
    const std::lock_guard lock{mutex_};
    if (!stopping_ && !exports_.contains(where.id) && intrusive_ptr_upgrade_weak(&actor))
      exports_[where.id].actor.reset(&actor, false);
  }
  return where;
}

caf::strong_actor_ptr bridge::actor_at(address where) {
  if (where.rank < 0 || where.rank >= post_.size())
    base::fail("there is no rank {}; the last is {}", where.rank, post_.size() - 1);
  const bool is_local = where.rank == post_.rank();
  if (caf::strong_actor_ptr local = is_local ? find_export(where.id) : nullptr)
    return local;
  std::unique_lock lock{mutex_};
  if (const auto known = proxies_.find(where); known != proxies_.end())
    return known->second;
  caf::actor_config config;
  auto added = caf::make_actor<proxy, caf::strong_actor_ptr>(where.id, node_id_of(where.rank),
                                                             &system_, config, *this, where);
  if (is_local || stopping_) {
    // A handle to an actor that has exited stays a handle, and requests to it fail.
    proxy::of(added).kill_proxy(nullptr, caf::exit_reason::unknown);
    return added;
  }
  proxy::of(added).window = flow_.open_window(where);
  proxies_.emplace(where, added);
  lock.unlock();
  post_.post(where.rank, frame_type::watch, where.id);
  return added;
}

void bridge::export_as(caf::actor_id id, caf::strong_actor_ptr actor) {
  const std::lock_guard lock{mutex_};
  exports_[id].actor = std::move(actor);
}

caf::strong_actor_ptr bridge::find_export(caf::actor_id id) {
  const std::lock_guard lock{mutex_};
  const auto found = exports_.find(id);
  return found != exports_.end() ? found->second.actor : nullptr;
}

void bridge::send(address to, flow_control::window& window, caf::mailbox_element& element) {
  // Answers are bounded by the requests that caused them. Exits come from code that holds locks.
  // Group operations go through service actors, and promise not to block.
  const bool is_answer = element.mid.is_response();
  const caf::type_erased_tuple& content = std::as_const(element).content();
  if (!is_answer && window.is_full() && to.id != service_id &&
      !content.match_elements<caf::exit_msg>() && !timer::is_this_thread() && hooks_.may_wait()) {
    caf::actor_id sender = scheduler::current_actor();
    if (sender == 0 && element.sender && element.sender->node() == system_.node())
      sender = element.sender->id();
    const scheduler::blocking_section waiting{scheduler_};
    flow_.pause(window, to, sender);
  }

  frame out{frame_type::message, this};
  const std::size_t cost_offset = out.bytes().size();
  try {
    wire::write(out, std::int64_t{0}, to.id, element.mid.integer_value(),
                static_cast<std::uint32_t>(element.stages.size()));
    wire::write_handle(out, element.sender.get());
    for (const caf::strong_actor_ptr& stage : element.stages)
      wire::write_handle(out, stage.get());
    wire::write_message(out, content);
  } catch (...) {
    const std::string text = fmt::format("rank {} cannot send a message to rank {}: {}",
                                         post_.rank(), to.rank, failure::current().message);
    hooks_.fail({exit_status::failed, text});
    const caf::error problem = make_error(caf::sec::unknown_type, text);
    refuse(element.sender, element.mid, problem);
    if (is_answer)
      send(to, window, *caf::make_mailbox_element(nullptr, element.mid, {}, problem));
    return;
  }
  if (!is_answer) {
    auto cost = message_overhead + static_cast<std::int64_t>(out.bytes().size());
    for (const buffer& attached : out.attachments())
      cost += static_cast<std::int64_t>(attached.size());
    out.patch(cost_offset, cost);
    window.used += cost;
  }
  post_.send(to.rank, out);
}

void bridge::receive(int from, wire::reader& in) {
  const auto cost = in.get<std::int64_t>();
  const auto id = in.get<caf::actor_id>();
  const caf::message_id mid{in.get<std::uint64_t>()};
  const auto stage_count = in.get<std::uint32_t>();
  caf::strong_actor_ptr sender = wire::read_handle(in);
  caf::mailbox_element::forwarding_stack stages;
  while (stages.size() < stage_count)
    stages.push_back(wire::read_handle(in));

  const caf::strong_actor_ptr receiver = find_export(id);
  if (!receiver || has_exited(receiver))
    return refuse(sender, mid, caf::sec::request_receiver_down);
  auto account = cost > 0 ? flow_.account_of(id, from) : nullptr;
  caf::message content;
  try {
    content = wire::read_message(in);
  } catch (...) {
    const caf::error problem = make_error(caf::sec::unknown_type, failure::current().message);
    refuse(sender, mid, problem);
    if (mid.is_response())
      receiver->enqueue(nullptr, mid, caf::make_message(problem), nullptr);
    else
      flow_.consume(*account, cost);
    throw;
  }
  if (mid.is_request() && sender && stages.empty())
    stages.push_back(reply_guard::make(sender, mid, receiver, post_.rank()));
  receiver->enqueue(caf::mailbox_element_ptr{new remote_element{
                        std::move(sender), mid, std::move(stages), std::move(content), flow_,
                        std::move(account), cost}},
                    nullptr);
}

void bridge::send_link(frame_type type, address to, caf::abstract_actor& local) {
  frame out{type, this};
  out.put(to.id);
  wire::write_handle(out, local.ctrl());
  post_.send(to.rank, out);
}

void bridge::send_down(int to, caf::actor_id id, const caf::error& reason) {
  frame out{frame_type::down, this};
  out.put(id);
  try {
    wire::write_error(out, reason);
  } catch (const error&) {
    // The reason holds a type that cannot cross ranks, so it travels as text.
    return send_down(to, id,
                     {reason.code(), reason.category(), caf::make_message(to_string(reason))});
  }
  post_.send(to, out);
}

void bridge::watch(int from, caf::actor_id id) {
  std::unique_lock lock{mutex_};
  const auto found = exports_.find(id);
  if (found == exports_.end()) {
    const auto recent = std::ranges::find(recent_exits_, id, [](auto& exit) { return exit.first; });
    const caf::error reason =
        recent != recent_exits_.end() ? recent->second : caf::exit_reason::unknown;
    lock.unlock();
    return send_down(from, id, reason);
  }
  found->second.watchers.push_back(from);
  if (found->second.watchers.size() > 1)
    return;
  const caf::strong_actor_ptr actor = found->second.actor;
  lock.unlock();
  actor->get()->attach_functor([this, id](const caf::error& reason) { announce_exit(id, reason); });
}

void bridge::announce_exit(caf::actor_id id, const caf::error& reason) {
  std::pair<caf::actor_id, caf::error> forgotten;  // May hold handles, so it outlives the lock.
  std::unique_lock lock{mutex_};
  const auto entry = exports_.extract(id);
  if (entry.empty())
    return;
  recent_exits_.emplace_front(id, reason);
  if (recent_exits_.size() > exits_remembered) {
    forgotten = std::move(recent_exits_.back());
    recent_exits_.pop_back();
  }
  lock.unlock();
  flow_.close_accounts(id);
  for (const int watcher : entry.mapped().watchers)
    send_down(watcher, id, reason);
}

void bridge::kill_proxy(address where, caf::error reason) {
  std::unique_lock lock{mutex_};
  const auto entry = proxies_.extract(where);
  if (entry.empty())
    return;
  flow_.close_window(where);
  lock.unlock();
  proxy::of(entry.mapped()).kill_proxy(nullptr, std::move(reason));
}

void bridge::forget_exited() {
  std::vector<caf::strong_actor_ptr> exited;  // Outlives the lock.
  const std::lock_guard lock{mutex_};
  std::erase_if(exports_, [&](const auto& entry) {
    const auto& [actor, watchers] = entry.second;
    return watchers.empty() && has_exited(actor) && exited.emplace_back(actor);
  });
}

std::vector<caf::strong_actor_ptr> bridge::release_exports() {
  std::vector<caf::strong_actor_ptr> actors;
  decltype(recent_exits_) forgotten;
  const std::lock_guard lock{mutex_};
  stopping_ = true;
  for (const auto& [where, handle] : proxies_)
    flow_.close_window(where);
  actors.reserve(exports_.size());
  for (auto& [id, entry] : exports_)
    actors.push_back(std::move(entry.actor));
  exports_.clear();
  forgotten.swap(recent_exits_);
  return actors;
}

void bridge::kill_proxies() {
  std::unique_lock lock{mutex_};
  const auto all = std::exchange(proxies_, {});
  lock.unlock();
  for (const auto& [where, handle] : all)
    proxy::of(handle).kill_proxy(nullptr, caf::exit_reason::remote_link_unreachable);
}

}  // namespace troupe::cluster
