// The parsers of what Troupe itself writes. docs/reference/formats.md has the layouts that the
// repairs follow.

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>

#include <fmt/format.h>
#include <xxhash.h>

#include <troupe/optimizer.hpp>

#include "actors/farm/journal/journal.hpp"
#include "actors/job/checkpoint/part.hpp"
#include "actors/learn/actors/training_state.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/ring/sharded_learner.hpp"
#include "base/formats/vw/input_files.hpp"
#include "cluster/protocol/messenger.hpp"
#include "cluster/transport/in_process_transport.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/scratch.hpp"

namespace troupe::fuzz {
namespace {

using texts = std::vector<std::string>;

/// Of the magic number and the version.
constexpr std::size_t start_size = 12;
constexpr std::size_t checksum_size = sizeof(std::uint64_t);

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

void put_checksum(std::string& bytes, std::size_t at, std::uint64_t checksum) {
  std::memcpy(&bytes[at], &checksum, sizeof checksum);
}

formats::example_batch example_for(const learn::model_settings& chosen) {
  return formats::parse_example("1 |a x |b y:2", chosen.for_parser());
}

std::string saved(const learn::linear_learner& learner) {
  std::string bytes;
  learn::save_model(
      learner, [&](std::string_view piece) { bytes += piece; },
      formats::table_schema{
          {{"y", formats::column_type::label}, {"zip", formats::column_type::category}}});
  return bytes;
}

void run_model(const std::string& input) {
  learn::model_reader reader{as_file(input)};
  const learn::model_settings chosen = reader.chosen();
  expect(learn::model_settings::from(chosen.list()).list() == chosen.list(),
         "settings can be written and read again");
  // A large table is the model's right, but it would make the run slow.
  if (chosen.bits > 10) {
    while (!reader.next_slots().empty())
      continue;
  } else if (chosen.shards > 0) {
    learn::sharded_learner{reader, chosen}.predict(example_for(chosen));
  } else {
    const auto learner = learn::load_model(reader, chosen);
    const std::string first = saved(*learner);
    learn::model_reader again{as_file(first)};
    expect(saved(*learn::load_model(again, chosen)) == first, "saving and loading loses nothing");
    learner->process(example_for(chosen), true);
  }
}

void repair_model(std::string& input) {
  constexpr std::size_t head_size = 8;
  std::uint64_t checksum = 0;
  for (std::size_t at = start_size; at + head_size + checksum_size <= input.size();) {
    // A chunk ends where the next one's type is, so that edits may change its size.
    const std::size_t least_end = at + head_size + checksum_size;
    std::size_t end = input.size();
    for (const char* type : {"STAT", "TABL", "SLOT", "DONE"})
      end = std::min(end, input.find(type, least_end));
    const auto size = static_cast<std::uint32_t>(end - least_end);
    std::memcpy(&input[at + 4], &size, sizeof size);
    checksum = XXH3_64bits_withSeed(&input[at + head_size], size,
                                    XXH3_64bits_withSeed(&input[at], head_size, checksum));
    put_checksum(input, end - checksum_size, checksum);
    at = end;
  }
}

texts model_seeds() {
  texts seeds;
  for (learn::setting_list flags : std::vector<learn::setting_list>{
           {{"quadratic", "ab"}, {"ngram", "a2"}, {"l1", "0.001"}},
           {{"oaa", "3"}, {"loss_function", "logistic"}, {"ftrl", "true"}}}) {
    flags.emplace("bit_precision", "4");
    learn::linear_learner learner{learn::model_settings::from(flags)};
    learner.process(example_for(learner.chosen()), true);
    seeds.push_back(saved(learner));
  }
  const auto sharded = learn::model_settings::from({{"bit_precision", "4"}, {"shards", "2"}});
  learn::setting_list state = learn::delay_ring{sharded, true}.saved_state();
  for (std::uint32_t index = 0; index < sharded.shards; ++index)
    state.merge(learn::shard{sharded, index, true}.saved_state());
  learn::model_writer writer{
      [&bytes = seeds.emplace_back()](std::string_view piece) { bytes += piece; }, sharded.list(),
      state};
  writer.add(std::vector<learn::stored_slot>{{3, 0.5, 1, 1}, {12, -2, 4, 1}});
  writer.finish();
  return seeds;
}

void run_journal(const std::string& input) {
  const std::string path = as_file(input);
  std::size_t commands = 0;
  try {
    commands = farm::journal{path, true}.take_histories().size();
  } catch (const error&) {
    expect(base::try_read_text(path) == input, "a journal that is refused stays as it was");
    throw;
  }
  const std::string kept = base::try_read_text(path).value_or("");
  expect(input.starts_with(kept) || kept.size() == start_size, "only a journal's end is cut");
  expect(farm::journal{path, true}.take_histories().size() == commands &&
             base::try_read_text(path) == kept,
         "a second resume finds the same");
}

void repair_journal(std::string& input) {
  constexpr std::size_t covered = 24;
  std::uint64_t position = 0;
  for (std::size_t at = start_size; at + covered + checksum_size <= input.size();
       at += covered + checksum_size)
    put_checksum(input, at + covered, XXH3_64bits_withSeed(&input[at], covered, position++));
}

texts journal_seeds() {
  const std::string path = as_file("");
  farm::journal written{path, false};
  written.started({1, 2});
  written.ended({1, 2}, {farm::outcome::cause::signalled, 9});
  written.started({3, 4});
  written.settled({1, 2}, {});
  return {base::try_read_text(path).value_or("")};
}

std::vector<optimizer> new_searches() {
  const search_space mixed{{"a", -1, 1}, search_parameter::integer("b", 1, 9)};
  const search_space few{search_parameter::choice("a", {"x", "y", "z"}),
                         search_parameter::integer("b", 1, 9)};
  using enum search_algorithm;
  std::vector<optimizer> all;
  all.push_back({search_space::box(2, -1, 1), {.evaluations = 60, .algorithm = jso}});
  all.push_back({mixed, {.evaluations = 60, .algorithm = jso, .population = 4}});
  all.push_back({few, {.evaluations = 60, .algorithm = genetic, .population = 4}});
  all.push_back(
      {mixed,
       {.evaluations = 60, .algorithm = cmaes, .population = 8, .islands = 2, .migrate_every = 2}});
  return all;
}

void step(optimizer& search) {
  const point_batch batch = search.ask();
  expect(!batch.empty(), "a search that is not done has points");
  std::vector<double> values(batch.size());
  for (std::size_t i = 0; i < batch.size(); ++i)
    values[i] = batch[i][0] * batch[i][0] + batch[i][1];
  search.tell(values);
}

void run_optimizer(const std::string& input) {
  for (optimizer& search : new_searches()) {
    const std::string before = search.save();
    try {
      search.load(input);
    } catch (const input_error&) {
      expect(search.save() == before, "a state that is refused changes nothing");
      continue;
    }
    while (!search.done())
      step(search);
    expect(search.evaluations() <= search.options().evaluations, "the budget holds");
    return;
  }
  throw input_error{"no search takes this state"};
}

void repair_optimizer(std::string& input) {
  constexpr std::size_t digits = 16;
  const std::size_t at = input.find('\n') + 1;
  if (at + digits <= input.size()) {
    const std::string_view state = std::string_view{input}.substr(at + digits);
    input.replace(at, digits, fmt::format("{:016x}", XXH3_64bits(state.data(), state.size())));
  }
}

texts optimizer_seeds() {
  texts seeds;
  for (optimizer& search : new_searches()) {
    step(search);
    step(search);
    seeds.push_back(search.save());
    search.ask();
    seeds.push_back(search.save());
  }
  return seeds;
}

void run_manifest(const std::string& input) {
  const auto bytes = jobs::manifest::decode(std::as_bytes(std::span{input}), "manifest").encode();
  expect(jobs::manifest::decode(bytes, "manifest").encode() == bytes,
         "a manifest can be written and read again");
}

void repair_manifest(std::string& input) {
  if (input.size() >= checksum_size) {
    const std::size_t covered = input.size() - checksum_size;
    put_checksum(input, covered, XXH3_64bits(input.data(), covered));
  }
}

texts manifest_seeds() {
  jobs::manifest written;
  written.identity.settings = {{"job.seed", "7"}, {"a.kind", "\"evolve\""}};
  written.identity.inputs = {{"data.vw", 100, 5, 77}, {"more.vw", 1, 2, std::nullopt}};
  written.actors["a"]["state"] = {"1.a.0.troupe-part", 0, {12, 20000}, 99};
  return {text_of(written.encode())};
}

/// One of each kind of value that messages and checkpoints hold.
struct nested {
  std::map<std::string, std::vector<std::optional<double>>> columns{{"a", {1.5, std::nullopt}}};
  std::vector<std::variant<std::int64_t, std::string, place>> items{7, "text", place{"f", 1, 2}};
  std::pair<bool, std::vector<std::uint32_t>> numbers{true, {1, 2, 3}};
  shared_array<float> weights = shared_array<float>::copy_of(std::array{0.5F, 2.0F});

  template <class Archive>
  void serialize(Archive& archive) {
    archive(columns, items, numbers, weights);
  }
};

std::string encoded(const nested& value) {
  wire::writer out;
  wire::write(out, value);
  return text_of(out.bytes());
}

/// The manifest's checksum of a value is made here, so this needs no repair.
void run_saved_value(const std::string& input) {
  const std::filesystem::path path = as_file(input);
  const jobs::section stored{
      path.filename(), 0, {input.size()}, XXH3_64bits(input.data(), input.size())};
  nested value;
  jobs::saved_actor{path.parent_path(), {{"key", stored}}}.get(
      "key", [&](wire::reader& in) { wire::read(in, value); });
  expect(encoded(value).size() <= input.size(), "a value holds no more than was read");
}

/// The state of a broker, its learner and its reader, which train on one thread.
class training {
 public:
  static constexpr std::uint64_t most_passes = 2;

  explicit training(const learn::setting_list& flags)
      : chosen_{learn::model_settings::from(flags)} {
    if (chosen_.shards > 0) {
      ring_.emplace(chosen_, true);
    } else {
      whole_ = std::make_unique<learn::linear_learner>(chosen_);
      names_.emplace(chosen_);
    }
    for (std::uint32_t index = 0; index < chosen_.shards; ++index)
      shards_.emplace_back(chosen_, index, true);
  }

  void save(const checkpoint_writer& out) {
    learn::save_broker(out, progress_, state());
    if (whole_)
      learn::save_part(out, 0, *whole_);
    for (std::uint32_t index = 0; index < shards_.size(); ++index)
      learn::save_part(out, index, shards_[index]);
  }

  void load(const checkpoint_reader& in) {
    progress_ = learn::load_progress(in);
    input_.start_at(progress_.position);
    learn::load_broker(in, progress_, state());
    if (whole_)
      learn::load_part(in, 0, *whole_);
    for (std::uint32_t index = 0; index < shards_.size(); ++index)
      learn::load_part(in, index, shards_[index]);
  }

  // NOLINTBEGIN(bugprone-unchecked-optional-access): the broker's state is made of optionals

  void learn_block() {
    const std::optional<formats::block_order> order = input_.next({});
    if (!order)
      return;
    static const formats::block_file text{data()};
    formats::parse_settings parsing = chosen_.for_parser();
    parsing.keep_names = true;
    formats::example_batch batch =
        formats::parse_block(*order, input_.files()[order->file], &text, parsing);
    passes_->admit(batch);
    progress_.position.pass(batch);
    log_->add(batch.notes);
    if (names_)
      names_->add(batch);
    scores_->add(batch, whole_ ? whole_->process(batch, true) : through_ring(batch));
  }

  void finish() {
    for (std::uint64_t passes = 0; !progress_.concluded; input_.start_at()) {
      expect(++passes <= most_passes, "training ends within its passes");
      while (!input_.finished())
        learn_block();
      for (learn::shard& each : shards_)
        each.end_pass(1);
      progress_.concluded = !passes_->end_pass(scores_->end_pass()).go_on;
    }
  }

 private:
  learn::batch_results through_ring(formats::example_batch batch) {
    learn::count_features(batch, chosen_);
    ring_->add(batch);
    for (learn::shard& each : shards_)
      each.add(batch);
    for (bool moved = true; std::exchange(moved, false);) {
      for (learn::shard& next : shards_) {
        const auto partial = next.advance();
        moved |= partial.has_value();
        if (const auto feedback = partial ? ring_->add({&*partial, 1}) : std::nullopt)
          for (learn::shard& each : shards_)
            each.add(*feedback);
      }
    }
    return ring_->take_finished().value();
  }

  // NOLINTEND(bugprone-unchecked-optional-access)

  static const std::string& data() {
    static const test::scratch folder;
    static const std::string path =
        folder.write("data", "1 |a x y |b z\n2 |a u v:2\n| w\n2 |b x\n");
    return path;
  }

  learn::broker_state state() { return {passes_, ring_, log_, scores_, names_, {}}; }

  learn::model_settings chosen_;
  formats::input_files input_{{.paths = {data(), data()}}};
  learn::training_progress progress_;
  std::optional<learn::pass_tracker> passes_{
      learn::pass_tracker::rules{.passes = most_passes, .holdout_period = 4}};
  std::optional<learn::delay_ring> ring_;
  std::optional<learn::input_log> log_{std::in_place, "data", true};
  std::optional<learn::score_keeper> scores_{std::in_place, chosen_, true, true};
  std::optional<learn::name_book> names_;
  std::unique_ptr<learn::linear_learner> whole_;
  std::deque<learn::shard> shards_;
};

/// One value of a checkpoint in mid-pass, and the whole of that checkpoint.
struct training_value {
  learn::setting_list flags;
  jobs::section_index index;
  std::string part;
  std::string key;
};

const std::vector<training_value>& training_values() {
  static const auto all = [] {
    std::vector<training_value> values;
    for (learn::setting_list flags : std::vector<learn::setting_list>{
             {{"oaa", "2"}, {"probabilities", "true"}, {"l1", "0.001"}},
             {{"shards", "1"}, {"delay", "1"}, {"rule", "global"}, {"quadratic", "ab"}},
             {{"shards", "2"}, {"delay", "3"}, {"rule", "corrective"}}}) {
      flags.emplace("bit_precision", "4");
      training begun{flags};
      begun.learn_block();
      const test::scratch folder;
      const auto part = std::make_shared<jobs::part_writer>(folder.path(), "part");
      begun.save(checkpoint_writer{part});
      const jobs::section_index index = part->commit();
      for (const auto& entry : index)
        values.push_back({flags, index, folder.read("part"), entry.first});
    }
    return values;
  }();
  return all;
}

/// The first byte chooses a value, and the others replace it.
void run_training(const std::string& input) {
  const training_value& chosen =
      training_values()[static_cast<unsigned char>(input[0]) % training_values().size()];
  const std::string bytes = input.substr(input.empty() ? 0 : 1);
  const std::filesystem::path path = as_file(chosen.part + bytes);
  jobs::section_index index = chosen.index;
  index[chosen.key] = {
      {}, chosen.part.size(), {bytes.size()}, XXH3_64bits(bytes.data(), bytes.size())};
  for (auto& [key, stored] : index)
    stored.file = path.filename();
  training resumed{chosen.flags};
  resumed.load(checkpoint_reader{std::make_shared<jobs::saved_actor>(path.parent_path(), index)});
  resumed.finish();
}

texts training_seeds() {
  texts seeds;
  for (const training_value& each : training_values()) {
    const jobs::section& stored = each.index.at(each.key);
    seeds.push_back(static_cast<char>(seeds.size()) +
                    each.part.substr(stored.offset, stored.sizes.front()));
  }
  return seeds;
}

/// The input is one packet from another rank.
void run_frames(const std::string& input) {
  auto ranks = cluster::make_in_process_transports({2});
  std::optional<failure> failed;
  cluster::messenger receiver{std::move(ranks[0]),
                              {.wake = [] {}, .fail = [&](const failure& why) { failed = why; }}};
  std::size_t delivered = 0;
  receiver.on(cluster::frame_type::message, [&](int /*from*/, wire::reader& in) {
    delivered += sizeof(std::uint64_t) + in.remaining();
    nested value;
    wire::read(in, value);
  });
  ranks[1]->send(0, {buffer::copy_of(std::as_bytes(std::span{input})), {buffer{8}}});
  receiver.progress();
  if (failed)
    failed->raise();
  expect(delivered == input.size(), "every byte of a packet is in one frame");
}

texts frame_seeds() {
  auto ranks = cluster::make_in_process_transports({2});
  cluster::messenger sender{std::move(ranks[0]), {.wake = [] {}}};
  sender.post(1, cluster::frame_type::message, nested{});
  sender.post(1, cluster::frame_type::message, nested{.columns = {}, .items = {}});
  sender.progress();
  texts seeds;
  ranks[1]->poll([&](int /*from*/, std::span<const std::byte> body, auto /*attachments*/) {
    seeds.push_back(text_of(body));
  });
  return seeds;
}

}  // namespace

std::vector<target> binary_targets() {
  return {{"model", run_model, model_seeds, repair_model},
          {"journal", run_journal, journal_seeds, repair_journal},
          {"training", run_training, training_seeds},
          {"optimizer", run_optimizer, optimizer_seeds, repair_optimizer},
          {"manifest", run_manifest, manifest_seeds, repair_manifest},
          {"saved_value", run_saved_value, [] { return texts{encoded({})}; }},
          {"frames", run_frames, frame_seeds}};
}

}  // namespace troupe::fuzz
