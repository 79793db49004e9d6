#include "actors/sort/actors/worker_actor.hpp"

#include <fmt/format.h>

#include <troupe/job.hpp>
#include <troupe/records.hpp>

#include "actors/job/run/run_state.hpp"
#include "actors/sort/actors/kinds.hpp"
#include "actors/sort/actors/parameters.hpp"

namespace troupe::sort {

namespace {

constexpr std::uint64_t items_per_batch = 4096;
constexpr std::uint64_t most_winners_reported = 100;

}  // namespace

worker_actor::worker_actor(caf::actor_config& config, const job_context& context)
    : job_actor{config, context},
      ranks_{context.run->plan[context.actor].ranks},
      group_{this, fmt::format("sort {}", name()), instance(), instances()},
      serial_{host().workers()} {}

caf::message_handler worker_actor::start() {
  check_place_in_job();
  hold_ = hold();
  step([this, is_read = is_read(port())] { prepare(is_read); }, [this] { agree_on_memory(); });
  on_batch<scored_items>("items", [this](scored_items batch) {
    step([this, batch = std::move(batch)] { scored_->add(batch); }, [] {});
  });
  on_save([this](const checkpoint_writer& out) {
    step([this, out] { scored_->save(out, part_->spilled()); }, [] {});
  });
  on_end("items", [this] { begin_when_ready(); });
  return jobs::serve<worker_handle>(
      [this](relay_atom, std::vector<parcel>& runs) {
        to_relay_.add(std::move(runs));
        relay_when_ready();
      },
      [this](runs_atom, std::vector<parcel>& runs) {
        to_merge_.add(std::move(runs));
        merge_when_ready();
      },
      [this](blocks_atom, std::uint64_t from, bool is_last, std::vector<parcel>& blocks) {
        store_blocks(from, is_last, std::move(blocks));
      },
      [this](stored_atom) { send_blocks(); },
      [this](winners_atom, std::uint64_t from, payload& winners) {
        inbox_[from] = std::move(winners);
        merge_winners();
      },
      [this](piece_atom, std::uint64_t from, payload& piece) {
        inbox_[from] = std::move(piece);
        write_received();
      },
      [this](more_atom) { send_next_piece(); });
}

void worker_actor::step(std::function<void()> work, std::function<void()> then) {
  offload(serial_, std::move(work), std::move(then));
}

void worker_actor::all_reduce(group_member& among, std::function<payloads()> work, combiner combine,
                              gathered then) {
  offload(serial_, std::move(work),
          [&among, combine = std::move(combine), then = std::move(then)](payloads own) {
            among.all_reduce(std::move(own), combine, then);
          });
}

void worker_actor::gather(std::function<payloads()> work, gathered then) {
  all_reduce(group_, std::move(work), concatenate, std::move(then));
}

payloads worker_actor::concatenate(payloads earlier, payloads later) {
  std::ranges::move(later, std::back_inserter(earlier));
  return earlier;
}

std::optional<payload> worker_actor::take_payload() {
  auto found = awaited_part_ ? inbox_.extract(*awaited_part_) : decltype(inbox_)::node_type{};
  if (!found)
    return std::nullopt;
  awaited_part_.reset();
  return std::move(found.mapped());
}

// Setting out

/// What `check_parameters` cannot see.
void worker_actor::check_place_in_job() const {
  const settings& given = parameters();
  if (given.has("input") && given.get<std::string>("input") == "-" && instance() == 0 &&
      host().rank() != 0)
    given.refuse("input", "only rank 0 has standard input, so 'on' must start with rank 0");
  if (given.has("input") && is_read(port())) {
    given.refuse("input", fmt::format("'{}.{}' passes on items from 'in.items', not from a file",
                                      name(), port()));
  }
  if (!given.has("input") && !is_topk() && !given.has("output") && !is_read(port())) {
    given.refuse("output", fmt::format("actor '{0}' has no 'output', and nothing reads '{0}.{1}'",
                                       name(), port()));
  }
}

void worker_actor::prepare(bool result_is_read) {
  const std::vector<int>& nodes = host().node_of_rank();
  const auto neighbours =
      std::ranges::count(ranks_, nodes[host().rank()], [&](int rank) { return nodes[rank]; });
  part_ = std::make_unique<part>(
      part::context{.actor = name(),
                    .parameters = parameters(),
                    .threads = host().workers(),
                    .cancelled = cancelled(),
                    .device = device(),
                    .number = instance(),
                    .parts = instances(),
                    .parts_on_node = static_cast<std::size_t>(neighbours),
                    .result_is_read = result_is_read,
                    .warn = [this](std::string_view line) { warn(line); },
                    .progress = [this](const std::string& text) { progress(text); }});
  if (instance() == 0) {
    part_->files().create([this](const std::string& path) -> auto& { return create_output(path); },
                          [this](std::string_view text) { print(text); });
  }
  if (parameters().has("input"))
    return;
  auto items = std::make_unique<scored_dataset>(part_->work());
  if (const std::optional<checkpoint_reader> saved = resumed())
    items->load(*saved);
  scored_ = items.get();
  part_->use(std::move(items));
}

/// No part loads a file before all have looked at how much is free.
void worker_actor::agree_on_memory() {
  all_reduce(
      group_, [this] { return part_->own_memory(); }, part::least_memory,
      [this](const payloads& least) {
        step([this, least] { part_->agree_on_memory(least); }, [this] { begin_when_ready(); });
      });
}

void worker_actor::begin_when_ready() {
  if (--awaited_ == 0)
    survey({});
}

void worker_actor::survey(const payloads& heard) {
  gather([this, heard] { return payloads{part_->survey(heard)}; },
         [this](const payloads& told) { part::survey_is_over(told) ? order() : survey(told); });
}

void worker_actor::order() {
  if (part_->independent())
    open_outputs();
  else if (is_topk())
    step([this] { part_->select(); }, [this] { reduce_winners(); });
  else
    step([this] { part_->sorting().sort(); },
         [this] { part_->sorts_alone() ? open_outputs() : take_census(false); });
}

// Top-k

void worker_actor::reduce_winners() {
  for (; distance_ < instances(); distance_ *= 2) {
    if ((instance() & distance_) != 0) {
      send(worker(instance() - distance_), winners_atom::value, std::uint64_t{instance()},
           part_->take_winners());
      return open_outputs();
    }
    if (instance() + distance_ < instances()) {
      awaited_part_ = instance() + distance_;
      return merge_winners();
    }
  }
  step([this] { part_->keep_winners(); }, [this] { open_outputs(); });
}

void worker_actor::merge_winners() {
  const std::optional<payload> later = take_payload();
  if (!later)
    return;
  distance_ *= 2;
  step([this, later = *later] { part_->merge_winners(later); }, [this] { reduce_winners(); });
}

// Output

void worker_actor::open_outputs() {
  gather([this] { return part_->share_outputs(); },
         [this](const payloads& shared) {
           gather([this, shared] { return payloads{part_->join_outputs(shared)}; },
                  [this](const payloads& joined) { write(joined); });
         });
}

void worker_actor::write(const payloads& joined) {
  plan_ = part_->plan_output(joined);
  report("items", plan_.items);
  report("largest_share", plan_.largest_share);
  if (plan_.direct)
    write_directly();
  else if (instance() == 0)
    step([this] { part_->append_own(); }, [this] { await_pieces(1); });
  else
    send_piece(part::first_piece());
}

void worker_actor::write_directly() {
  offload(
      serial_, [this] { return part_->write(plan_); },
      [this](payloads own) {
        group_.reduce(0, std::move(own), concatenate, [this](std::optional<payloads> given) {
          step([this, all = std::move(given).value_or(payloads{})] { part_->write_scraps(all); },
               [this] { conclude(); });
        });
      });
}

void worker_actor::send_next_piece() {
  offload(
      serial_, [this] { return part_->next_piece(); },
      [this](const payload& piece) { send_piece(piece); });
}

void worker_actor::send_piece(const payload& piece) {
  send(worker(0), piece_atom::value, std::uint64_t{instance()}, piece);
  if (piece.blocks.empty())
    conclude();
}

void worker_actor::await_pieces(std::size_t from) {
  if (from == instances())
    return conclude();
  awaited_part_ = from;
  write_received();
}

void worker_actor::write_received() {
  const std::size_t from = awaited_part_.value_or(0);
  const std::optional<payload> piece = take_payload();
  if (!piece)
    return;
  if (piece->blocks.empty())
    return await_pieces(from + 1);
  send(worker(from), more_atom::value);
  step([this, piece = *piece] { part_->append(piece); }, [this, from] { await_pieces(from); });
}

// The end

void worker_actor::conclude() {
  gather([this] { return part_->conclude(); },
         [this](const payloads& told) {
           say_what_ran(part::gpus(told));
           if (scored_ != nullptr)
             pass_on();
           hold_.reset();
         });
}

void worker_actor::say_what_ran(const value::list& gpus) const {
  std::string where = gpus.empty() ? "cpu" : "cuda";
  report("device", where);
  if (!gpus.empty())
    report("gpus", gpus);
  if (instance() != 0)
    return;
  if (!gpus.empty() && gpus.size() < instances())
    where += fmt::format(" for {} of {} ranks", gpus.size(), instances());
  const bool picked = device().choice == device_choice::automatic;
  progress(fmt::format("{}: {} items, {} {}\n", name(), plan_.items, picked ? "auto picked" : "on",
                       where));
}

void worker_actor::pass_on() {
  if (is_topk() && instance() != 0)
    return;
  if (is_topk() && part_->work().k <= most_winners_reported)
    report("winners", scored_->as_report());
  // The first part sends a batch even if it is empty, for the sake of the header.
  if (is_read(port()))
    emit_items(plan_.position, instance() == 0);
}

/// Emits the items that are in memory, and then has the next ones fetched from the disk.
void worker_actor::emit_items(std::uint64_t position, bool owes_header) {
  generate(port(), [this, position, owes_header, sent = std::uint64_t{0}]() mutable {
    std::optional batch{scored_->batch_at(sent, items_per_batch)};
    batch->position = position + sent;
    sent += batch->scores.size();
    if (std::exchange(owes_header, false) || !batch->scores.empty())
      return batch;
    offload(
        serial_, [this] { return part_->sorting().merge_next_batch(); },
        [this, next = position + sent](bool has_more) {
          if (has_more)
            emit_items(next, false);
        });
    return std::optional<scored_items>{};
  });
}

kind worker_kind(std::string name, std::string help, std::vector<parameter> parameters,
                 port output) {
  port items = scored_port("items", "Instead of a file. Of equal scores, the lower id comes first");
  items.optional = true;
  return {.name = std::move(name),
          .help = std::move(help),
          .parameters = std::move(parameters),
          .inputs = {std::move(items)},
          .outputs = {std::move(output)},
          .on = each_rank,
          .gpu = true,
          .checkpoints = true,
          .check = check_parameters,
          .spawn = spawner<worker_actor>};
}

}  // namespace troupe::sort
