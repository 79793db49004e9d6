#include "actors/learn/broker/broker_actor.hpp"

#include <fmt/format.h>

#include <troupe/job.hpp>

#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/broker/broker_parameters.hpp"

namespace troupe::learn {

caf::message_handler broker_actor::start() {
  running_ = hold();
  readers_ = jobs::typed<reader_handle>(sources("examples"));
  // The dealer holds this actor's handle, and a cycle would outlive a failed job.
  attach_functor([this] { readers_.clear(); });
  learners_ = jobs::typed<learner_handle>(used("learner"));
  on_batch<example_batch>("examples", [this](example_batch batch) {
    flow_.accept(std::move(batch));
    move_on();
  });
  on_room([this] { allow_blocks(); });
  const auto pause = [this](hold_token token) {
    paused_ = true;
    pause_token_ = std::move(token);
    settle_if_still();
  };
  on_pause(pause, [this] { go_on(); });
  on_save([this](const checkpoint_writer& out) { save(out); });
  send(learners_.front(), describe_atom::value, wants_raw());
  return jobs::serve<broker_handle>(
      [this](const model_description& model) { on_description(model); },
      [this](const input_description& input) { begin(input); },
      [this](const prediction_bundle& more) { combine(more); },
      [this](const replica_results& part) {
        flow_.collect(part.block, part.replica, part.results);
        move_on();
      },
      [this](const turn_report& report) {
        turns_->accept(report);
        move_on();
      },
      [this](turns_atom, std::uint32_t replica, std::uint64_t count) {
        turns_->end(replica, count);
        move_on();
      },
      [this](pass_end_atom, std::uint64_t blocks) {
        pass_end_ = blocks;
        end_pass_if_scored();
      },
      [this](end_pass_atom, const setting_list& state) { note_state(state); },
      [this](const slot_range& slots) { write_slots(slots); },
      [this](settle_atom) { unsettled_.pop_back(); });
}

void broker_actor::on_description(const model_description& model) {
  if (described_++ == 0) {
    model_ = model;
    settings_ = model_settings::from(model.chosen);
    learners_.resize(std::min<std::size_t>(learners_.size(), model.parts));
    tree_ = {ring_tree::root, learners_.size(), model.parts};
    for (const learner_handle& other : std::span{learners_}.subspan(1))
      send(other, describe_atom::value, wants_raw());
  }
  if (described_ < learners_.size())
    return;
  passes_.emplace(pass_rules(parameters(), settings_, model_.training));
  if (is_read("scored"))
    check_scored_port(parameters(), settings_);
  if (model_.rounds)
    check_with_merges(parameters());
  if (settings_.shards > 0) {
    ring_.emplace(settings_, model_.training, wants_raw());
    if (!model_.saved_state.empty())
      ring_->restore(model_.saved_state);
  }
  open_outputs();
  flow_ = {window(), settings_.kept_scores(wants_raw())};
  tables_ = model_.tables;
  if (const std::optional<checkpoint_reader> in = resumed()) {
    so_far_ = load_progress(*in);
    load_tables(*in, tables_);
    first_turn_ = model_.rounds ? load_turn(*in) : 0;
  }
  reading_order order{model_.chosen,    tables_,     has_passes(), names_ || model_.audits,
                      so_far_.position, first_turn_, model_.rounds};
  if (ring_ || model_.rounds) {
    order.learners = used("learner");
    order.learners.resize(learners_.size());
  }
  // Only a dealer answers, so a second answer means a second reader.
  for (const reader_handle& reader : readers_)
    send(reader, order);
}

void broker_actor::open_outputs() {
  if (!model_.paths.named.empty())
    names_.emplace(settings_);
  if (parameters().get<bool>("auc"))
    curve_.emplace();
  if (model_.audits && !options().checkpoint.empty())
    check_output(parameters(), "audit", "-", true);
  for (const std::string& path : {model_.paths.binary, model_.paths.readable, model_.paths.named})
    check_model_output(parameters(), passes_->chosen(), path);
  outputs_.open(
      {open("predictions", jobs::text_or_empty(parameters(), "predictions")),
       open("raw_predictions", jobs::text_or_empty(parameters(), "raw_predictions")),
       open("final_regressor", model_.paths.binary), open("readable_model", model_.paths.readable),
       open("invert_hash", model_.paths.named)},
      has_passes(), [this](std::string_view text) { print(text); });
}

training_outputs::output broker_actor::open(const std::string& name,
                                            const std::string& path) const {
  if (path.empty())
    return {};
  check_output(parameters(), name, path, !options().checkpoint.empty());
  return {name, path, path == "-" ? nullptr : &create_output(path)};
}

void broker_actor::begin(const input_description& input) {
  if (log_)
    throw input_error{"a learn.broker takes its examples from only one learn.reader"};
  if (input.lanes > 1 && is_read("scored")) {
    throw input_error{
        "the port 'scored' numbers the examples in order, but merge_every reads several compressed "
        "files side by side; join or unpack them"};
  }
  if (model_.rounds) {
    model_.rounds->lanes = input.lanes;
    held_.emplace();
  }
  log_.emplace(input.name, model_.training, input.lanes);
  scores_.emplace(settings_, wants("predictions"), wants_raw(), spacing_of_rows(parameters()));
  if (tables_.known)
    scores_->name_labels(tables_.known->labels);
  progress(fmt::format("Reading datafile = {}\n{}", input.name, scores_->heading()));
  started_ = std::chrono::steady_clock::now() - so_far_.elapsed;
  if (const std::optional<checkpoint_reader> in = resumed())
    return offload(writing_, [this, in] { load(*in); }, [this] { resume_pass(); });
  enter_pass();
}

void broker_actor::resume_pass() {
  if (so_far_.concluded)
    return conclude();
  progress(fmt::format("Resuming pass {} after {} examples\n", passes_->finished() + 1,
                       passes_->examples()));
  enter_pass();
}

/// The broker rests between two blocks, with all before them learned and scored. Under
/// `merge_every` it rests between two rounds.
void broker_actor::settle_if_still() {
  if (!pause_token_ || between_passes_ || !flow_.still() || (turns_ && !turns_->still()))
    return;
  unsettled_.assign(model_.parts, std::exchange(pause_token_, nullptr));
  tell_learners(settle_atom::value);
}

void broker_actor::go_on() {
  paused_ = false;
  move_on();
}

void broker_actor::save(const checkpoint_writer& out) {
  so_far_.elapsed = std::chrono::steady_clock::now() - started_;
  const auto work = [this, out, turn = turns_ ? turns_->round_end() : 0] {
    save_broker(out, so_far_, state());
    save_tables(out, tables_);
    if (held_)
      save_rounds(out, turn, *log_, *held_);
    if (curve_)
      save_curve(out, *curve_, area_);
  };
  offload(writing_, work, [] {});
}

void broker_actor::load(const checkpoint_reader& in) {
  load_broker(in, so_far_, state());
  if (held_)
    load_lanes(in, *log_, *held_);
  if (curve_)
    load_curve(in, *curve_, area_);
}

broker_state broker_actor::state() {
  return {passes_, ring_, log_, scores_, names_, outputs_.files()};
}

kind broker_kind() {
  return {
      .name = "learn.broker",
      .help =
          "Takes examples to a learner in file order, combines its shards' predictions, and scores "
          "them",
      .parameters = broker_parameters(),
      .inputs = {examples_port()},
      .outputs = {scored_port("scored", "Each example's prediction, before --link and --binary")},
      .calls = {{"learner", learner_protocol, "The model that predicts and learns"}},
      .single = true,
      .checkpoints = true,
      .check = check_broker_parameters,
      .spawn = spawner<broker_actor>,
  };
}

}  // namespace troupe::learn
