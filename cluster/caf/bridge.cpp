#include "cluster/caf/bridge.hpp"

#include <fmt/format.h>

#include <troupe/message.hpp>

#include "base/core/messages.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/remote_element.hpp"
#include "cluster/caf/reply_guard.hpp"
#include "cluster/caf/scheduler.hpp"

namespace troupe {

namespace {

wire::handle_table& table_of(wire::handle_table* handles) {
  if (handles == nullptr)
    throw error{"actor handles can only be serialized by a runtime"};
  return *handles;
}

}  // namespace

void wire::write_handle(writer& out, caf::actor_control_block* actor) {
  if (actor == nullptr)
    return out.put(cluster::reference{});
  const handle_table& table = table_of(out.handles());
  out.put(table.bridge.write_reference(actor, table.readers));
}

caf::strong_actor_ptr wire::read_handle(reader& in) {
  const auto arrived = in.get<cluster::reference>();
  if (arrived.rank == cluster::reference{}.rank)
    return nullptr;
  return table_of(in.handles()).bridge.read_reference(arrived);
}

}  // namespace troupe

namespace troupe::cluster {

namespace {

/// What a decoded message occupies beyond its bytes on the wire.
constexpr std::int64_t message_overhead = 256;

/// Sweeps grow rare as the tables grow, so that they take a small share of the time.
constexpr std::chrono::milliseconds between_sweeps{100};
constexpr std::chrono::microseconds sweep_delay_per_entry{4};

/// The start of a message's frame. Its stages and its content follow.
struct message_head {
  std::int64_t cost = 0;  // An answer has none, because its request bounds it.
  caf::actor_id receiver = 0;
  std::uint64_t id = 0;
  std::uint64_t stages = 0;
  reference sender;
};

caf::error death_of(int rank) {
  return make_error(caf::sec::request_receiver_down, fmt::format("rank {} has died", rank));
}

std::uint64_t request_number(caf::message_id id) {
  return id.request_id().integer_value();
}

thread_local const std::function<flow_control::receipt()>* instead_of_pausing = nullptr;

}  // namespace

bridge::without_pausing::without_pausing(const std::function<flow_control::receipt()>& make_receipt)
    : outer_{std::exchange(instead_of_pausing, &make_receipt)} {}

bridge::without_pausing::~without_pausing() {
  instead_of_pausing = outer_;
}

bridge::bridge(caf::actor_system& system, scheduler& threads, messenger& post, flow_control& flow,
               hooks callbacks)
    : system_{system},
      scheduler_{threads},
      post_{post},
      flow_{flow},
      hooks_{std::move(callbacks)},
      exports_{post.rank(), std::bind_front(&bridge::announce_exit, this)},
      proxies_{system, *this, post, flow} {
  post_.on(frame_type::message, std::bind_front(&bridge::receive, this), handles());
  post_.on(frame_type::watch,
           [this](int from, wire::reader& in) { exports_.watch(in.get<caf::actor_id>(), from); });
  post_.on(frame_type::release, [this](int, wire::reader& in) {
    caf::actor_id id = 0;
    reference_counts counts;
    wire::read(in, id, counts);
    exports_.release(id, counts);
  });
  const auto on_down = [this](int from, wire::reader& in) {
    proxy* const watcher = proxies_.find({in.get<caf::actor_id>(), from});
    caf::error reason = wire::read_error(in);
    if (watcher != nullptr)
      watcher->kill_proxy(nullptr, std::move(reason));
  };
  post_.on(frame_type::down, on_down, handles());
  for (const auto& [type, change] :
       {std::pair{frame_type::link, &caf::abstract_actor::add_link},
        std::pair{frame_type::unlink, &caf::abstract_actor::remove_link}}) {
    const auto mirror = [this, change](int, wire::reader& in) {
      const caf::strong_actor_ptr local = exports_.read({in.get<caf::actor_id>()});
      const caf::strong_actor_ptr remote = wire::read_handle(in);
      if (local)
        (remote->get()->*change)(local->get());
    };
    post_.on(type, mirror, handles());
  }
  post_.on(frame_type::delegated, [this](int, wire::reader& in) {
    request_table<requester>::key request;
    int rank = 0;
    wire::read(in, request.first, request.second, rank);
    requests_.add_rank(request, rank);
    if (post_.is_lost(rank))
      fail_requests(rank);
  });
  post_.on_loss([this](int rank) {
    forget_recent();
    proxies_.lose(rank);
    fail_requests(rank);
  });
  post_.on_progress([this] {
    sweep_when_due();
    return flow_.is_congested();
  });
}

reference bridge::write_reference(caf::actor_control_block* actor, std::int64_t copies) {
  if (actor == nullptr)
    return {};
  if (actor->home_system != &system_)
    throw error{"an actor handle belongs to another runtime"};
  if (rank_of(actor->node()) != post_.rank())
    return proxies_.write(proxy::of(*actor), copies);
  // Such an id belongs to the stand-in for an actor that is gone.
  if (actor->id() >= first_well_known_id)
    return {actor->id(), post_.rank()};
  return exports_.write(*actor, copies);
}

caf::strong_actor_ptr bridge::read_reference(reference arrived) {
  if (arrived.rank < 0 || arrived.rank >= post_.size())
    base::fail("there is no rank {}; the last is {}", arrived.rank, post_.size() - 1);
  if (arrived.rank != post_.rank())
    return proxies_.read(arrived);
  caf::strong_actor_ptr local = exports_.read(arrived);
  return local ? local : proxies_.make_dead({arrived.id, arrived.rank});
}

std::shared_ptr<void> bridge::open_block(std::uint64_t number) {
  auto lease = std::make_shared<char>();
  const std::lock_guard lock{blocks_mutex_};
  blocks_[last_block_ = number] = lease;
  return lease;
}

void bridge::send(proxy& to, caf::mailbox_element& element) {
  const bool is_answer = element.mid.is_response();
  frame out{frame_type::message, handles()};
  const std::size_t head_offset = out.bytes().size();
  reference sender;
  try {
    sender = write_reference(element.sender.get());
    out.put(
        message_head{0, to.where().id, element.mid.integer_value(), element.stages.size(), sender});
    for (const caf::strong_actor_ptr& stage : element.stages)
      wire::write_handle(out, stage.get());
    wire::write_message(out, std::as_const(element).content());
  } catch (...) {
    const std::string text = fmt::format("rank {} cannot send a message to rank {}: {}",
                                         post_.rank(), to.where().rank, failure::current().message);
    hooks_.fail({exit_status::failed, text});
    const caf::error problem = make_error(caf::sec::unknown_type, text);
    refuse(element.sender, element.mid, problem);
    if (is_answer)
      send(to, *caf::make_mailbox_element(nullptr, element.mid, {}, problem));
    return;
  }
  if (post_.survives() && element.mid.is_request() && element.sender &&
      !note_request(element, sender, to.where().rank))
    return refuse(element.sender, element.mid, death_of(to.where().rank));
  const auto size = static_cast<std::int64_t>(size_of(out.bytes().size(), out.attachments()));
  const std::int64_t cost = is_answer ? 0 : message_overhead + size;
  out.patch(head_offset, cost);
  if (!flow_.try_send(to.window(), out, cost))
    send_without_credit(to, out, cost, element);
}

/// Returns false if the request cannot be answered, because its receiver's rank is dead.
bool bridge::note_request(const caf::mailbox_element& element, reference sender, int to) {
  if (sender.rank == post_.rank())
    return requests_.add({sender.id, request_number(element.mid)}, {element.sender, element.mid},
                         to);
  post_.post(sender.rank, frame_type::delegated, sender.id, request_number(element.mid), to);
  return true;
}

void bridge::fail_requests(int dead) {
  for (const auto& [actor, id] : requests_.take_lost(dead))
    refuse(actor, id, death_of(dead));
}

void bridge::send_without_credit(proxy& to, frame& out, std::int64_t cost,
                                 const caf::mailbox_element& element) {
  caf::actor_id sender = scheduler::current_actor();
  if (sender == 0 && element.sender && element.sender->node() == system_.node())
    sender = element.sender->id();
  // Exits come from code that holds locks. Group operations go through service actors, and promise
  // not to block.
  const bool is_urgent =
      cost == 0 || to.where().id == service_id || element.content().match_elements<caf::exit_msg>();
  if (!is_urgent && instead_of_pausing != nullptr) {
    flow_.send(to.window(), out, cost, {.sender = sender, .make_receipt = *instead_of_pausing});
  } else if (is_urgent || timer::is_this_thread() || !hooks_.may_wait()) {
    flow_.send(to.window(), out, cost, {.sender = sender, .is_exempt = true});
  } else {
    const scheduler::blocking_section waiting{scheduler_};
    flow_.send_and_pause(to.window(), out, cost, sender);
  }
}

caf::strong_actor_ptr bridge::read_sender(reference from) {
  if (from.rank < 0)
    return nullptr;
  if (from.rank == post_.rank())
    return read_reference(from);
  if (from == recent_.from) {
    ++recent_.repeats;
  } else {
    count_repeats();
    recent_.sender = read_reference(from);
    recent_.from = from;
  }
  return recent_.sender;
}

void bridge::count_repeats() {
  if (recent_.repeats > 0)
    proxies_.read(recent_.from, std::exchange(recent_.repeats, 0));
}

bool bridge::forget_recent() {
  count_repeats();
  const recent_ends last = std::exchange(recent_, {});
  return last.sender || last.receiver;
}

void bridge::receive(int from, wire::reader& in) {
  const auto head = in.get<message_head>();
  auto* const account =
      head.cost > 0 ? &flow_.accounts().charge(head.receiver, from, head.cost) : nullptr;
  std::unique_ptr<remote_element> element{new remote_element{
      read_sender(head.sender), caf::message_id{head.id}, flow_.accounts(), account, head.cost}};
  while (element->stages.size() < head.stages)
    element->stages.push_back(wire::read_handle(in));

  if (post_.survives() && element->mid.is_response())
    requests_.remove({head.receiver, request_number(element->mid)});
  else if (post_.survives() && element->mid.is_request() && head.sender.rank == post_.rank())
    requests_.remove({head.sender.id, request_number(element->mid)});  // It has come home.

  if (std::exchange(recent_.to, head.receiver) != head.receiver || !recent_.receiver)
    recent_.receiver = exports_.read({head.receiver});
  const caf::strong_actor_ptr& receiver = recent_.receiver;
  try {
    element->read_content(in);  // Even for no receiver, because the handles in it are counted.
  } catch (...) {
    const caf::error problem = make_error(caf::sec::unknown_type, failure::current().message);
    refuse(element->sender, element->mid, problem);
    if (receiver && element->mid.is_response())
      receiver->enqueue(nullptr, element->mid, caf::make_message(problem), nullptr);
    throw;
  }
  if (!receiver || has_exited(receiver))
    return refuse(element->sender, element->mid, caf::sec::request_receiver_down);
  if (element->mid.is_request() && element->sender && element->stages.empty())
    element->stages.push_back(
        reply_guard::make(element->sender, element->mid, receiver, post_.rank()));
  receiver->get()->enqueue(caf::mailbox_element_ptr{element.release()}, nullptr);
}

void bridge::send_link(frame_type type, address to, caf::abstract_actor& local) {
  frame out{type, handles()};
  out.put(to.id);
  wire::write_handle(out, local.ctrl());
  post_.send(to.rank, out);
}

void bridge::announce_exit(caf::actor_id local, caf::actor_id known_as,
                           const std::vector<int>& watchers, const caf::error& reason) {
  if (watchers.empty())
    return;
  // The news must not overtake the actor's last messages.
  flow_.keep_until_sent(local, {nullptr, [this, known_as, watchers, reason](void*) {
                                  for (const int watcher : watchers)
                                    send_down(watcher, known_as, reason);
                                }});
}

void bridge::send_down(int to, caf::actor_id id, const caf::error& reason) {
  frame out{frame_type::down, handles()};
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

void bridge::sweep_when_due() {
  if (base::coarse_time() < next_sweep_)
    return;
  flow_.probe_congested();
  sweep();
  next_sweep_ = base::coarse_time() + between_sweeps +
                sweep_delay_per_entry * (exports_.size() + proxies_.size());
}

bool bridge::sweep() {
  if (!sweeps_)
    return false;
  std::unique_lock lock{blocks_mutex_};
  std::erase_if(blocks_, [](const auto& block) { return block.second.expired(); });
  const auto is_retired = [open = blocks_, last = last_block_](caf::actor_id id) {
    const std::uint64_t block = (id - first_well_known_id) / ids_per_block;
    return id > service_id && block <= last && !open.contains(block);
  };
  lock.unlock();
  bool found = forget_recent();
  found |= exports_.sweep(is_retired);
  found |= proxies_.sweep(is_retired);
  return flow_.accounts().sweep(is_retired) || found;
}

}  // namespace troupe::cluster
