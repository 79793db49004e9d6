#include <map>

#include <fmt/format.h>

#include <troupe/group.hpp>
#include <troupe/job.hpp>
#include <troupe/job_actor.hpp>
#include <troupe/records.hpp>

#include "actors/job/run/run_state.hpp"
#include "actors/sort/actors/kinds.hpp"
#include "actors/sort/actors/parameters.hpp"
#include "actors/sort/actors/protocol.hpp"
#include "actors/sort/algorithm/part.hpp"
#include "actors/sort/datasets/scored_dataset.hpp"

namespace troupe::sort {

namespace {

constexpr std::uint64_t items_per_batch = 4096;
constexpr std::uint64_t most_winners_reported = 100;

payloads concatenate(payloads earlier, payloads later) {
  std::ranges::move(later, std::back_inserter(earlier));
  return earlier;
}

/// One instance of `sort` or `topk`. It runs the steps of its `part` on the pool, one at a time,
/// and carries the payloads between them.
class worker_actor : public job_actor {
 public:
  worker_actor(caf::actor_config& config, const job_context& context)
      : job_actor{config, context},
        ranks_{context.run->plan[context.actor].ranks},
        group_{this, fmt::format("sort {}", name()), instance(), instances()},
        serial_{host().workers()} {}

 protected:
  caf::message_handler start() override {
    check_place_in_job();
    hold_ = hold();
    step([this, is_read = is_read(port())] { prepare(is_read); }, [this] { share_memory(); });
    on_batch<scored_items>("items", [this](scored_items batch) {
      step([this, batch = std::move(batch)] { scored_->add(batch); }, [] {});
    });
    on_save(
        [this](const checkpoint_writer& out) { step([this, out] { scored_->save(out); }, [] {}); });
    on_end("items", [this] { begin_when_ready(); });
    return jobs::serve<worker_handle>(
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

 private:
  using gathered = std::function<void(payloads)>;

  [[nodiscard]] worker_handle worker(std::size_t number) const {
    return caf::actor_cast<worker_handle>(peer(number));
  }
  [[nodiscard]] bool is_topk() const { return parameters().has("k"); }
  [[nodiscard]] const char* port() const { return is_topk() ? "best" : "sorted"; }

  void step(std::function<void()> work, std::function<void()> then) {
    offload(serial_, std::move(work), std::move(then));
  }

  /// Hands `then` what `work` has made on each part, in order. A part's empty list adds nothing.
  void gather(std::function<payloads()> work, gathered then) {
    offload(serial_, std::move(work), [this, then = std::move(then)](payloads own) {
      group_.all_reduce(std::move(own), concatenate, then);
    });
  }

  /// The payload of the part whose turn it is, if it has come. No part has the turn afterwards.
  std::optional<payload> take_payload() {
    auto found = awaited_part_ ? inbox_.extract(*awaited_part_) : decltype(inbox_)::node_type{};
    if (!found)
      return std::nullopt;
    awaited_part_.reset();
    return std::move(found.mapped());
  }

  // Setting out

  /// What `check_parameters` cannot see.
  void check_place_in_job() const {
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

  void prepare(bool result_is_read) {
    part_ = std::make_unique<part>(
        part::context{.actor = name(),
                      .parameters = parameters(),
                      .threads = host().workers(),
                      .cancelled = cancelled(),
                      .device = device(),
                      .number = instance(),
                      .parts = instances(),
                      .result_is_read = result_is_read,
                      .warn = [this](std::string_view line) { warn(line); }});
    if (instance() == 0) {
      part_->files().create(
          [this](const std::string& path) -> auto& { return create_output(path); },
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

  void share_memory() {
    const std::vector<int>& nodes = host().node_of_rank();
    part_->share_memory(
        std::ranges::count(ranks_, nodes[host().rank()], [&](int rank) { return nodes[rank]; }));
    // No part takes memory before all have looked at how much is free.
    gather([] { return payloads{}; }, [this](const payloads&) { begin_when_ready(); });
  }

  void begin_when_ready() {
    if (--awaited_ == 0)
      survey({});
  }

  void survey(const payloads& heard) {
    gather([this, heard] { return payloads{part_->survey(heard)}; },
           [this](const payloads& told) { part::survey_is_over(told) ? order() : survey(told); });
  }

  void order() {
    if (part_->independent())
      open_outputs();
    else if (is_topk())
      step([this] { part_->select(); }, [this] { reduce_winners(); });
    else
      step([this] { part_->sort(); }, [this] { instances() == 1 ? open_outputs() : sample(); });
  }

  // Sample sort

  void sample() {
    offload(
        serial_, [this] { return payloads{part_->samples()}; },
        [this](payloads own) {
          group_.reduce(0, std::move(own), concatenate, [this](std::optional<payloads> given) {
            gather(
                [this, all = std::move(given)] {
                  return all ? payloads{part::splitters(*all)} : payloads{};
                },
                [this](const payloads& splitters) { exchange_runs(splitters); });
          });
        });
  }

  void exchange_runs(const payloads& splitters) {
    offload(
        serial_, [this, splitters] { return part_->runs(splitters); },
        [this](payloads outgoing) {
          group_.all_to_all(std::move(outgoing), [this](payloads runs) {
            step([this, runs = std::move(runs)]() mutable { part_->merge(std::move(runs)); },
                 [this] { open_outputs(); });
          });
        });
  }

  // Top-k by a binomial tree, in which a part takes in the parts that follow it

  void reduce_winners() {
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

  void merge_winners() {
    const std::optional<payload> later = take_payload();
    if (!later)
      return;
    distance_ *= 2;
    step([this, later = *later] { part_->merge_winners(later); }, [this] { reduce_winners(); });
  }

  // Output

  void open_outputs() {
    gather([this] { return part_->share_outputs(); },
           [this](const payloads& shared) {
             gather([this, shared] { return payloads{part_->join_outputs(shared)}; },
                    [this](const payloads& joined) { write(joined); });
           });
  }

  void write(const payloads& joined) {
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

  void write_directly() {
    offload(
        serial_, [this] { return part_->write(plan_); },
        [this](payloads own) {
          group_.reduce(0, std::move(own), concatenate, [this](std::optional<payloads> given) {
            step([this, all = std::move(given).value_or(payloads{})] { part_->write_scraps(all); },
                 [this] { conclude(); });
          });
        });
  }

  void send_next_piece() {
    offload(
        serial_, [this] { return part_->next_piece(); },
        [this](const payload& piece) { send_piece(piece); });
  }

  void send_piece(const payload& piece) {
    send(worker(0), piece_atom::value, std::uint64_t{instance()}, piece);
    if (piece.blocks.empty())
      conclude();
  }

  void await_pieces(std::size_t from) {
    if (from == instances())
      return conclude();
    awaited_part_ = from;
    write_received();
  }

  void write_received() {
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

  void conclude() {
    gather([this] { return part_->used_gpu(); },
           [this](const payloads& told) {
             say_what_ran(part::gpus(told));
             if (scored_ != nullptr)
               pass_on();
             hold_.reset();
           });
  }

  void say_what_ran(const value::list& gpus) const {
    std::string where = gpus.empty() ? "cpu" : "cuda";
    report("device", where);
    if (!gpus.empty())
      report("gpus", gpus);
    if (instance() != 0)
      return;
    if (!gpus.empty() && gpus.size() < instances())
      where += fmt::format(" for {} of {} ranks", gpus.size(), instances());
    const bool picked = device().choice == device_choice::automatic;
    progress(fmt::format("{}: {} items, {} {}\n", name(), plan_.items,
                         picked ? "auto picked" : "on", where));
  }

  void pass_on() {
    if (is_topk() && instance() != 0)
      return;
    if (is_topk() && part_->work().k <= most_winners_reported)
      report("winners", scored_->as_report());
    if (!is_read(port()))
      return;
    // The first part sends a batch even if it is empty, for the sake of the header.
    generate(port(), [this, sent = std::uint64_t{0}, owed = instance() == 0]() mutable {
      std::optional batch{scored_->batch_at(sent, items_per_batch)};
      batch->position = plan_.position + sent;
      sent += batch->scores.size();
      return std::exchange(owed, false) || !batch->scores.empty() ? std::move(batch) : std::nullopt;
    });
  }

  const std::vector<int>& ranks_;  // Of the parts.
  group_member group_;
  strand serial_;
  hold_token hold_;
  int awaited_ = 2;  // The other parts, and the end of the port `items`.

  std::unique_ptr<part> part_;
  scored_dataset* scored_ = nullptr;  // Its data, if the input is the port.
  part::output_plan plan_;

  std::map<std::size_t, payload> inbox_;  // Winners or pieces of output, by their sender.
  std::optional<std::size_t> awaited_part_;
  std::size_t distance_ = 1;
};

}  // namespace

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
