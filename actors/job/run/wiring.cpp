#include "actors/job/run/wiring.hpp"

#include <caf/send.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe {

namespace {

constexpr std::size_t stream_credit = 8;
constexpr int batches_per_turn = 64;

std::size_t index_of(const std::vector<port>& ports, std::string_view name,
                     std::optional<std::type_index> record = {}) {
  const auto found = std::ranges::find(ports, name, &port::name);
  if (found == ports.end())
    base::fail("its kind has no port '{}'{}", name, base::suggest(name, jobs::names_of(ports)));
  if (record && *record != found->record)
    base::fail("port '{}' carries {}, not this type", name, found->record_name);
  return found - ports.begin();
}

}  // namespace

job_actor::wiring::wiring(job_actor& self)
    : self_{self},
      run_{*self.context_.run},
      planned_{run_.plan[self.context_.actor]},
      inputs_(planned_.inputs.size()),
      outputs_(planned_.type->outputs.size()) {
  for (std::size_t port = 0; port < inputs_.size(); ++port)
    for (const jobs::port_address& source : planned_.inputs[port])
      inputs_[port].open_sources += run_.plan[source.actor].ranks.size();

  for (std::size_t reader = 0; reader < run_.plan.size(); ++reader) {
    const auto& ports = run_.plan[reader].inputs;
    for (std::uint32_t port = 0; port < ports.size(); ++port) {
      for (const jobs::port_address& source : ports[port]) {
        if (source.actor != self.context_.actor)
          continue;
        edge& added = outputs_[source.port].emplace_back(edge{port, {}, self.instance(), reader});
        for (const caf::actor& consumer : run_.instances_of(reader))
          added.instances.emplace_back(&self, consumer, stream_credit).on_credit([this] {
            advance();
          });
      }
    }
  }
}

caf::message_handler job_actor::wiring::handlers() {
  return jobs::serve<jobs::instance_handle>(
      [this](jobs::batch_atom, std::uint32_t port, caf::message& batch) {
        receive(port, batch);
        return caf::delegated<void>{};
      },
      [this](jobs::end_atom, std::uint32_t port) {
        --inputs_.at(port).open_sources;
        advance();
      },
      [this](jobs::rest_atom, std::uint32_t port) {
        ++inputs_.at(port).resting_sources;
        advance();
      },
      [this](jobs::rest_order order) {
        if (order == jobs::rest_order::pause)
          pause();
        else
          go_on();
        advance();
      },
      [this](const jobs::save_order& order) {
        save(order.part);
        advance();
      },
      [this](jobs::continuation& next) {
        const auto work = work_.extract(next.ticket);
        next.then();
        if (work.mapped())
          release(*work.mapped());
        advance();
      },
      [this](const jobs::wait_query& query) { query.answer(describe_waits()); },
      [this](jobs::recheck) {
        recheck_sent_ = false;
        advance();
      });
}

void job_actor::wiring::receive(std::uint32_t port, caf::message& batch) {
  input& target = inputs_.at(port);
  if (!target.on_batch)
    base::fail("start() must call on_batch for the input '{}'", planned_.type->inputs[port].name);
  ++target.open_batches;
  current_batch_ = std::make_shared<open_batch>(port, self_.make_response_promise());
  target.on_batch(batch);
  release(*std::exchange(current_batch_, nullptr));
  advance();
}

void job_actor::wiring::release(open_batch& batch) {
  if (--batch.users > 0)
    return;
  --inputs_[batch.input].open_batches;
  owed_credit_.push_back(std::move(batch.credit));
}

void job_actor::wiring::advance() {
  if (has_room() && std::exchange(was_full_, false) && on_room_)
    on_room_();
  for (input& each : inputs_) {
    if (each.open_sources + each.open_batches > 0 || std::exchange(each.ended, true))
      continue;
    if (std::ranges::all_of(inputs_, &input::ended) &&
        !std::ranges::all_of(planned_.inputs, [](const auto& sources) { return sources.empty(); }))
      run_.closing = true;
    if (each.on_end)
      each.on_end();
  }
  if (stage_ == stage::running)
    generate();
  if (has_room()) {
    for (caf::response_promise& credit : owed_credit_)
      credit.deliver(caf::unit);
    owed_credit_.clear();
  }
  if (stage_ != stage::running)
    advance_checkpoint();
  else if (!done_ && generators_.empty() && work_.empty() && *holds_ == 0 &&
           std::ranges::all_of(inputs_, &input::ended))
    finish();
}

void job_actor::wiring::generate() {
  for (int batches = 0; !generators_.empty() && has_room(); ++batches) {
    if (batches == batches_per_turn) {
      if (!std::exchange(recheck_sent_, true))
        self_.send(&self_, jobs::recheck{});
      return;
    }
    std::function<bool()> step = std::move(generators_.front());
    generators_.pop_front();
    if (step())
      generators_.push_back(std::move(step));
  }
}

template <class Atom>
void job_actor::wiring::mark_outputs() {
  for (std::vector<edge>& edges : outputs_)
    for (edge& each : edges)
      for (outlet& instance : each.instances)
        instance.push(Atom::value, each.input);
}

void job_actor::wiring::finish() {
  done_ = true;
  mark_outputs<jobs::end_atom>();
  {
    const std::lock_guard lock{run_.mutex};
    run_.not_done.extract(self_.context_.actor);
  }
  --run_.unfinished;
  cluster::local_rank::of(run_.host).notify();
}

void job_actor::on_pause(std::function<void(hold_token)> pause, std::function<void()> go_on) {
  wiring_->on_pause_ = std::move(pause);
  wiring_->on_go_on_ = std::move(go_on);
}

void job_actor::wiring::pause() {
  stage_ = stage::pausing;
  if (on_pause_)
    on_pause_(token_for(step_holds_));
}

void job_actor::wiring::save(const std::shared_ptr<jobs::part_writer>& part) {
  stage_ = stage::saving;
  if (!on_save_)
    return;
  // The writer's copies keep the token, and the checkpointer keeps the part.
  const auto owner = std::make_shared<std::pair<hold_token, std::shared_ptr<jobs::part_writer>>>(
      token_for(step_holds_), part);
  on_save_(checkpoint_writer{{owner, part.get()}});
}

void job_actor::wiring::go_on() {
  stage_ = stage::running;
  for (input& each : inputs_)
    each.resting_sources = 0;
  if (on_go_on_)
    on_go_on_();
}

/// Work that threw never finishes, so a step that failed does not count as done.
void job_actor::wiring::advance_checkpoint() {
  const auto is_still = [](const input& each) {
    return each.resting_sources == each.open_sources && each.open_batches == 0;
  };
  if (stage_ == stage::resting || *step_holds_ > 0 || !work_.empty())
    return;
  if (stage_ == stage::pausing) {
    if (!std::ranges::all_of(inputs_, is_still))
      return;
    if (!done_)
      mark_outputs<jobs::rest_atom>();
  }
  stage_ = stage::resting;
  --run_.awaited;
  cluster::local_rank::of(run_.host).notify();
}

std::string job_actor::wiring::describe_waits() const {
  std::vector<std::string> waits;
  for (std::size_t port = 0; port < inputs_.size(); ++port) {
    if (inputs_[port].open_sources == 0)
      continue;
    std::vector<std::string_view> sources;
    for (const jobs::port_address& source : planned_.inputs[port])
      sources.push_back(run_.plan[source.actor].name);
    waits.push_back(fmt::format("input '{}' from '{}' ({} open)", planned_.type->inputs[port].name,
                                fmt::join(sources, "', '"),
                                base::counted(inputs_[port].open_sources, "instance")));
  }
  // Batches are requests too, and are told apart from the actor's own by their number.
  std::size_t requests = cluster::open_requests(self_);
  for (std::size_t port = 0; port < outputs_.size(); ++port) {
    for (const edge& each : outputs_[port]) {
      for (const outlet& instance : each.instances)
        requests -= std::min({requests, instance.unanswered(), stream_credit});
      if (!std::ranges::all_of(each.instances, &outlet::has_room)) {
        waits.push_back(fmt::format("credit from '{}' on output '{}'", run_.plan[each.reader].name,
                                    planned_.type->outputs[port].name));
      }
    }
  }
  if (requests > 0) {
    std::string text = "the answer to " + base::counted(requests, "request");
    std::vector<std::string_view> servers;
    for (const std::optional<std::size_t>& server : planned_.uses)
      if (server)
        servers.push_back(run_.plan[*server].name);
    if (!servers.empty())
      text += fmt::format(" (it uses '{}')", fmt::join(servers, "', '"));
    waits.push_back(std::move(text));
  }
  if (!work_.empty())
    waits.push_back(base::counted(work_.size(), "piece") + " of offloaded work");
  if (*holds_ > 0)
    waits.push_back("the release of " + base::counted(*holds_, "hold"));
  if (*step_holds_ > 0)
    waits.emplace_back("the release of a checkpoint's token or writer");
  return fmt::to_string(fmt::join(waits, "; "));
}

std::size_t job_actor::wiring::input_index(std::string_view name) const {
  return index_of(planned_.type->inputs, name);
}

bool job_actor::is_read(std::string_view port_name) const {
  return !wiring_->outputs_[index_of(wiring_->planned_.type->outputs, port_name)].empty();
}

bool job_actor::wiring::has_room() const {
  return std::ranges::all_of(outputs_, [](const std::vector<edge>& edges) {
    return std::ranges::all_of(edges, [](const edge& each) {
      return std::ranges::all_of(each.instances, &outlet::has_room);
    });
  });
}

void job_actor::listen(std::string_view port_name, std::type_index record,
                       std::function<void(caf::message&)> handler) {
  wiring_->inputs_[index_of(wiring_->planned_.type->inputs, port_name, record)].on_batch =
      std::move(handler);
}

void job_actor::on_end(std::string_view port_name, std::function<void()> handler) {
  wiring_->inputs_[wiring_->input_index(port_name)].on_end = std::move(handler);
}

void job_actor::push(std::string_view port_name, std::type_index record,
                     const caf::message& batch) {
  if (wiring_->done_)
    base::fail("it emitted on '{}' after it was done; keep a hold() until then", port_name);
  for (wiring::edge& each :
       wiring_->outputs_[index_of(wiring_->planned_.type->outputs, port_name, record)]) {
    outlet& consumer = each.instances[each.turn++ % each.instances.size()];
    consumer.push(jobs::batch_atom::value, each.input, batch);
    wiring_->was_full_ |= !consumer.has_room();
  }
}

void job_actor::drive(std::function<bool()> step) {
  wiring_->generators_.push_back(std::move(step));
  if (!std::exchange(wiring_->recheck_sent_, true))
    send(this, jobs::recheck{});
}

void job_actor::on_room(std::function<void()> handler) {
  wiring_->on_room_ = std::move(handler);
}

void job_actor::on_save(std::function<void(checkpoint_writer)> handler) {
  wiring_->on_save_ = std::move(handler);
}

job_actor::hold_token job_actor::hold() {
  return wiring_->token_for(wiring_->holds_);
}

job_actor::hold_token job_actor::wiring::token_for(const counter& count) {
  ++*count;
  return {count.get(), [holds = count, owner = self_.address()](void*) {
            const auto actor = caf::actor_cast<caf::actor>(owner);
            if (--*holds == 0 && actor)
              caf::anon_send(actor, jobs::recheck{});
          }};
}

std::uint64_t job_actor::wiring::begin_work() {
  if (current_batch_)
    ++current_batch_->users;
  work_[++tickets_] = current_batch_;
  return tickets_;
}

}  // namespace troupe
