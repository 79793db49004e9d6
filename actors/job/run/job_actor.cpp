#include <caf/send.hpp>
#include <fmt/format.h>

#include <troupe/job_actor.hpp>

#include "actors/job/run/wiring.hpp"
#include "base/core/messages.hpp"
#include "base/trace/trace.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe {

job_actor::job_actor(caf::actor_config& config, job_context context)
    : event_based_actor{config}, context_{std::move(context)} {}

job_actor::~job_actor() = default;

const char* job_actor::name() const {
  return context_.run->plan[context_.actor].name.c_str();
}

caf::behavior job_actor::make_behavior() {
  // Actors of other ranks may start first, and their messages wait.
  set_default_handler(caf::skip);
  return {[this](jobs::start_order) {
    wiring_ = std::make_unique<wiring>(*this);
    set_default_handler(
        [](caf::scheduled_actor*, caf::message_view& unknown) -> caf::result<caf::message> {
          throw error{"it has no handler for the message " + unknown.content().stringify()};
        });
    const caf::message_handler own = start();
    become(own.as_behavior_impl() ? wiring_->handlers().or_else(own) : wiring_->handlers());
    wiring_->advance();
  }};
}

void job_actor::on_exit() {
  if (!context_.run->stopping)
    host().fail({exit_status::failed, fmt::format("rank {}, actor '{}' exited early: {}",
                                                  host().rank(), name(), describe(fail_state_))});
  wiring_.reset();
}

const settings& job_actor::parameters() const {
  return context_.run->plan[context_.actor].parameters;
}

std::uint64_t job_actor::seed() const {
  return context_.run->options.seed;
}

std::size_t job_actor::instance() const {
  return context_.instance;
}

std::size_t job_actor::instances() const {
  return context_.run->plan[context_.actor].ranks.size();
}

runtime& job_actor::host() const {
  return context_.run->host;
}

device_options job_actor::device() const {
  const jobs::planned_actor& planned = context_.run->plan[context_.actor];
  return jobs::share_gpus(planned.device, planned.ranks, host(), instance());
}

const std::atomic<bool>& job_actor::cancelled() const {
  return cluster::local_rank::of(host()).interrupted();
}

std::vector<caf::actor> job_actor::peers() const {
  return context_.run->instances_of(context_.actor);
}

caf::actor job_actor::peer(std::size_t number) const {
  return context_.run->instance_of(context_.actor, number);
}

std::vector<caf::actor> job_actor::used(std::string_view name) const {
  const jobs::planned_actor& planned = context_.run->plan[context_.actor];
  const auto found = std::ranges::find(planned.type->calls, name, &call::name);
  if (found == planned.type->calls.end())
    base::fail("its kind has no call '{}'", name);
  const std::optional<std::size_t> server = planned.uses[found - planned.type->calls.begin()];
  return server ? context_.run->instances_of(*server) : std::vector<caf::actor>{};
}

std::vector<caf::actor> job_actor::sources(std::string_view input) const {
  std::vector<caf::actor> all;
  for (const auto& source : context_.run->plan[context_.actor].inputs[wiring_->input_index(input)])
    std::ranges::copy(context_.run->instances_of(source.actor), std::back_inserter(all));
  return all;
}

bool job_actor::has_room() const {
  return wiring_->has_room();
}

void job_actor::submit(priority level, job_work work) {
  host().workers().post(as_task(std::move(work)), level);
}

void job_actor::submit(const strand& serial, job_work work) {
  serial.post(as_task(std::move(work)));
}

std::function<void()> job_actor::as_task(job_work work) {
  return [this, self = caf::actor{this}, ticket = wiring_->begin_work(), work = std::move(work)] {
    if (cancelled())
      return;
    const base::trace::span traced{&host(), base::trace::activity::offload, name()};
    try {
      caf::anon_send(self, jobs::continuation{ticket, work()});
    } catch (...) {
      host().fail(cluster::actor_failure(*this, std::current_exception()));
    }
  };
}

std::optional<checkpoint_reader> job_actor::resumed() const {
  const std::vector<checkpoint_reader>& all = context_.run->resumed;
  return all.empty() ? std::nullopt : std::optional{all[context_.actor]};
}

const job_options& job_actor::options() const {
  return context_.run->options;
}

void job_actor::report(const std::string& field, value reported) const {
  const std::lock_guard lock{context_.run->mutex};
  context_.run->reports.add({context_.actor, field}, {context_.instance, std::move(reported)});
}

void job_actor::plot(std::string_view x_name, double x, std::string_view y_name, double y) const {
  base::trace::note_point(&host(), name(), x_name, x, y_name, y);
}

void job_actor::progress(std::string_view text) const {
  if (!context_.run->options.quiet)
    host().log(text);
}

void job_actor::warn(std::string_view line) const {
  cluster::local_rank::of(host()).warn(std::string{line});
}

void job_actor::print(std::string_view text) const {
  host().print(text);
}

atomic_file& job_actor::create_output(const std::string& path) const {
  atomic_file file{path};
  const std::lock_guard lock{context_.run->mutex};
  return context_.run->outputs[context_.actor].emplace_back(std::move(file));
}

}  // namespace troupe
