#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include <fmt/ranges.h>

#include <troupe/job_actor.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/dealer.hpp"
#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/actors/protocol.hpp"
#include "base/core/messages.hpp"
#include "base/formats/vw/batch_cache.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::learn {

namespace {

std::string name_of(const std::vector<formats::input_file>& files) {
  const auto shown = [](const auto& file) { return formats::display_name(file.path); };
  return base::list_some(base::texts_of(files, shown), 3);
}

bool has_stream(const std::vector<formats::input_file>& files) {
  return std::ranges::any_of(files, &formats::input_file::stream);
}

/// A compressed file can be read only from its start, so such files are read side by side. Tables
/// are not, since what one shows about the columns and labels holds for the next.
std::uint32_t count_lanes(const std::vector<formats::input_file>& files, std::uint32_t replicas) {
  const auto stands_alone = [](const formats::input_file& file) {
    return !file.stream && !file.table && !file.undecided;
  };
  if (std::ranges::all_of(files, &formats::input_file::shared) ||
      !std::ranges::all_of(files, stands_alone))
    return 1;
  return static_cast<std::uint32_t>(std::min<std::size_t>(files.size(), replicas));
}

/// Parses the blocks that it is dealt. The first instance is also the dealer: it gives each block
/// to whoever asked first, so a rank that is busy learning parses less. Under `merge_every`, each
/// instance instead deals itself the blocks of the replicas beside it, unless the input is a pipe.
class reader_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    reading_ = hold();
    // Readers save nothing. The broker knows how far it has come, and ignores the blocks beyond.
    // Replicas rest only after a merge, and need their blocks to get there.
    on_pause([this](const hold_token&) { paused_ = true; },
             [this] {
               paused_ = false;
               deal();
             });
    return jobs::serve<reader_handle>(
        [this](const reading_order& order) { open_as_dealer(order); },
        [this](const reading_plan& plan) { follow(plan); },
        [this](allow_atom, std::uint64_t blocks) {
          allowed_ = blocks;
          deal();
        },
        [this](want_atom, std::uint64_t reader) {
          wanting_.push_back(reader);
          deal();
        },
        [this](parse_atom, std::uint64_t number, const formats::block_order& order, bool keep) {
          parse(number, order, keep);
        },
        [this](replay_atom, std::uint64_t number, std::uint64_t original) {
          replays_.emplace_back(number, original);
          replay();
        },
        [this](rewind_atom) { rewind(); }, [this](finish_atom) { finish(); },
        [this](leave_atom) { reading_.reset(); });
  }

 private:
  [[nodiscard]] std::vector<reader_handle> readers() const {
    return jobs::typed<reader_handle>(peers());
  }

  [[nodiscard]] reader_handle reader_at(std::size_t number) const {
    return caf::actor_cast<reader_handle>(peer(number));
  }

  [[nodiscard]] learner_handle learner_at(std::size_t part) const {
    const std::vector<caf::actor>& learners = plan_.order.learners;
    return caf::actor_cast<learner_handle>(learners[part % learners.size()]);
  }

  [[nodiscard]] std::size_t reader_of(std::uint32_t replica) const {
    return replica % plan_.order.learners.size() % instances();
  }

  void follow(const reading_plan& plan) {
    plan_ = plan;
    model_ = model_settings::from(plan.order.chosen);
    settings_ = parser_settings(parameters(), model_);
    settings_.keep_names = plan.order.keep_names;
    // Whether a rank gets a block is chance, but whether the job fails should not be.
    for (std::size_t file = 0; file < plan.files.size(); ++file) {
      if (plan.files[file].shared)
        open_shared(file);
    }
    if (plan.cached)
      cache_ = std::make_unique<formats::batch_cache>(cache_folder(parameters()));
    if (plan.order.rounds) {
      rounds_ = *plan.order.rounds;
      open_lanes();
      return deal();
    }
    // One more than the threads, so that none waits for the dealer's answer.
    for (unsigned i = 0; i <= host().workers().size(); ++i)
      ask_for_block();
  }

  void open_shared(std::size_t index) {
    if (open_file_ && open_index_ == index)
      return;
    const formats::input_file& file = plan_.files[index];
    const std::string advice =
        "; share the file, or set the reader's 'on' to the ranks that see it";
    try {
      open_file_ = std::make_shared<formats::block_file>(file.path, block_size_of(plan_.order));
    } catch (const input_error& cause) {
      base::refuse({}, "{} on rank {}{}", cause.what(), host().rank(), advice);
    }
    open_index_ = index;
    if (open_file_->size() == file.size)
      return;
    if (instance() == 0 || parsing_)
      throw input_error{{file.path}, "the file changed during the run"};
    base::refuse({file.path}, "has {} bytes on rank {}, but {} on the first reader's rank{}",
                 open_file_->size(), host().rank(), file.size, advice);
  }

  void ask_for_block() { send(reader_at(0), want_atom::value, std::uint64_t{instance()}); }

  /// A batch on its way, and what the shards get of it.
  struct parcel {
    example_batch batch;
    std::vector<shard_input> for_shards{};
  };

  /// Any thread may call this.
  [[nodiscard]] parcel pack(example_batch batch, std::uint64_t number) const {
    batch.block = number;
    if (model_.shards == 0)
      return {std::move(batch)};
    count_features(batch, model_);
    parcel packed{settings_.keep_names ? batch : batch.without_features(),
                  split_batch(batch, model_, plan_.order.learners.size())};
    for (const shard_input& each : packed.for_shards) {
      std::uint64_t& most = packed.batch.notes.bytes_elsewhere;
      most = std::max<std::uint64_t>(most, each.bytes());
    }
    return packed;
  }

  void deliver(parcel packed) {
    if (merges())
      return send(learner_at(rounds_.replica_of(packed.batch.block)), std::move(packed.batch));
    for (std::size_t each = 0; each < packed.for_shards.size(); ++each)
      send(learner_at(each), std::move(packed.for_shards[each]));
    emit("examples", std::move(packed.batch));
  }

  void parse(std::uint64_t number, const formats::block_order& order, bool keep) {
    parsing_ = true;
    if (!order.text)
      open_shared(order.file);
    using parsed = std::pair<parcel, formats::batch_cache::receipt>;
    offload(
        priority::low,
        [this, number, order, keep, file = open_file_] {
          const example_batch batch =
              formats::parse_block(order, plan_.files[order.file], file.get(), settings_);
          return parsed{pack(batch, number),
                        keep ? cache_->store(batch) : formats::batch_cache::receipt{}};
        },
        [this, number, keep](parsed result) {
          deliver(std::move(result.first));
          if (keep) {
            stored_.emplace(number, std::move(result.second));
            replay();
          }
          if (!merges())
            ask_for_block();
        });
  }

  /// The next pass may ask for a block that is still being parsed. It then waits in `replays_`.
  void replay() {
    for (; !replays_.empty() && stored_.contains(replays_.front().second); replays_.pop_front()) {
      offload(
          priority::low,
          [this, number = replays_.front().first, &stored = stored_.at(replays_.front().second)] {
            return pack(cache_->load(stored), number);
          },
          [this](parcel packed) { deliver(std::move(packed)); });
    }
  }

  // Dealing

  [[nodiscard]] bool merges() const { return plan_.order.rounds.has_value(); }

  static std::size_t block_size_of(const reading_order& order) {
    return order.rounds ? order.rounds->block_size() : formats::default_block_size;
  }

  [[nodiscard]] formats::input_options options_for(const reading_order& order) const {
    formats::input_options options = options_from(parameters());
    options.model = order.tables;
    options.block_size = block_size_of(order);
    options.eager = !order.tables.training;
    return options;
  }

  static dealer::repeat later_passes(const reading_plan& plan) {
    return plan.cached                 ? dealer::repeat::from_cache
           : plan.order.several_passes ? dealer::repeat::from_files
                                       : dealer::repeat::never;
  }

  void open_as_dealer(const reading_order& order) {
    if (instance() != 0)
      return;
    if (std::exchange(has_broker_, true))
      throw input_error{"a learn.reader can feed only one learn.broker"};
    formats::input_options options = options_for(order);
    if (std::ranges::count(options.paths, "-") > 0 && host().rank() != 0)
      parameters().refuse("data", "only rank 0 has standard input, so the reader must run there");
    formats::input_files input{std::move(options)};
    reading_plan plan{order, input.files()};
    plan.cached = order.several_passes && (wants_cache(parameters()) || has_stream(plan.files));
    input_description described{name_of(plan.files)};
    if (plan.order.rounds) {
      described.lanes = plan.order.rounds->lanes =
          count_lanes(plan.files, plan.order.rounds->replicas);
    } else {
      input.start_at(order.start);
      dealers_.emplace_back(std::move(input), later_passes(plan), order.start.files == 0);
    }
    broker_ = caf::actor_cast<broker_handle>(current_sender());
    for (const reader_handle& reader : readers())
      send(reader, plan);
    send(broker_, described);
  }

  [[nodiscard]] bool deals_for(std::uint32_t replica) const {
    return instance() == (is_piped_ ? 0 : reader_of(replica));
  }

  void open_lanes() {
    is_piped_ = has_stream(plan_.files);
    std::set<std::uint32_t> lanes;
    for (std::uint32_t replica = 0; replica < rounds_.replicas; ++replica) {
      if (deals_for(replica))
        lanes.insert(replica % rounds_.lanes);
    }
    for (const std::uint32_t lane : lanes) {
      formats::input_options options = options_for(plan_.order);
      options.paths.clear();
      for (std::size_t file = lane; file < plan_.files.size(); file += rounds_.lanes) {
        if (!plan_.files[file].stream)
          open_shared(file);
        options.paths.push_back(plan_.files[file].path);
      }
      dealers_.emplace_back(formats::input_files{std::move(options)}, later_passes(plan_),
                            plan_.order.first_turn == 0, lane);
    }
  }

  [[nodiscard]] std::uint64_t next_number(const dealer& from) const {
    return merges() ? rounds_.number_of(from.lane, from.position) : from.earlier + from.position;
  }

  void deal() {
    for (dealer& each : dealers_)
      deal(each);
  }

  void deal(dealer& from) {
    while (from.dealing && allowed_ > 0 && !from.awaiting_stream && (merges() || !paused_)) {
      const std::uint64_t number = next_number(from);
      if (from.is_at_end())
        end_pass(from);
      else if (merges() ? rounds_.turn_of(number) >= allowed_
                        : number >= allowed_ || (!from.replaying && wanting_.empty()))
        return;
      else if (from.replaying)
        hand_out_again(from);
      else if (from.input.next_is_ready())
        hand_out(from, from.input.next({}));
      else
        read_stream(from);
    }
  }

  void read_stream(dealer& from) {
    from.awaiting_stream = true;
    // How long a silent pipe may hold a thread. If that is the only one, answers wait as long.
    const std::chrono::milliseconds patience{host().workers().size() > 1 ? 10 : 1};
    offload(
        priority::normal, [&from, patience] { return from.input.next(patience); },
        [this, &from](std::optional<formats::block_order> order) {
          from.awaiting_stream = false;
          hand_out(from, std::move(order));
          deal(from);
        });
  }

  /// Nobody if the block is another dealer's, or from before a checkpoint.
  std::optional<std::uint64_t> choose_reader(const dealer& from, std::uint64_t number) {
    if (!merges()) {
      const std::uint64_t first = wanting_.front();
      wanting_.pop_front();
      return first;
    }
    const std::uint32_t replica = rounds_.replica_of(number);
    const bool is_done = from.earlier == 0 && rounds_.turn_of(number) < plan_.order.first_turn;
    return deals_for(replica) && !is_done ? std::optional{reader_of(replica)} : std::nullopt;
  }

  void hand_out(dealer& from, std::optional<formats::block_order> order) {
    if (!order || !from.dealing)
      return;
    const std::uint64_t number = next_number(from);
    ++from.position;
    const std::optional<std::uint64_t> reader = choose_reader(from, number);
    if (from.caching)
      from.cached.push_back(reader ? std::optional{dealer::cached_block{*reader, number}}
                                   : std::nullopt);
    order->file = order->file * rounds_.lanes + from.lane;
    if (reader)
      send(reader_at(*reader), parse_atom::value, number, std::move(*order), from.caching);
  }

  void hand_out_again(dealer& from) {
    if (const std::optional<dealer::cached_block>& held = from.cached[from.position])
      send(reader_at(held->reader), replay_atom::value, next_number(from), held->number);
    ++from.position;
  }

  void end_pass(dealer& from) {
    from.end_pass();
    if (!merges())
      return send(broker_, pass_end_atom::value, next_number(from));
    for (std::uint32_t replica = from.lane; replica < rounds_.replicas; replica += rounds_.lanes) {
      if (deals_for(replica))
        send(learner_at(replica), turns_atom::value, replica,
             rounds_.turns_of(replica, from.position));
    }
  }

  /// The word reaches each reader behind its blocks, and that holds for the dealer too.
  void finish() {
    for (dealer& each : dealers_)
      each.dealing = false;
    broker_ = nullptr;
    for (const reader_handle& reader : readers())
      send(reader, leave_atom::value);
  }

  void rewind() {
    if (merges())
      allowed_ = 0;
    std::ranges::for_each(dealers_, &dealer::rewind);
    deal();
  }

  hold_token reading_;
  reading_plan plan_;
  round_plan rounds_;  // Without `merge_every`, it has one lane.
  model_settings model_;
  formats::parse_settings settings_;
  std::shared_ptr<formats::block_file> open_file_;
  std::size_t open_index_ = 0;
  bool parsing_ = false;
  std::unique_ptr<formats::batch_cache> cache_;
  std::map<std::uint64_t, formats::batch_cache::receipt> stored_;
  std::deque<std::pair<std::uint64_t, std::uint64_t>> replays_;

  std::deque<dealer> dealers_;
  broker_handle broker_;
  bool has_broker_ = false;
  bool is_piped_ = false;
  std::deque<std::uint64_t> wanting_;
  std::uint64_t allowed_ = 0;
  bool paused_ = false;
};

}  // namespace

kind reader_kind() {
  return {
      .name = "learn.reader",
      .help = "Parses Vowpal Wabbit, LIBSVM, CSV or TSV text, in blocks, on any number of ranks",
      .parameters = reader_parameters(),
      .outputs = {examples_port()},
      .on = each_rank,
      .checkpoints = true,
      .check = [](const settings& given) { check_reader_parameters(given); },
      .spawn = spawner<reader_actor>,
  };
}

}  // namespace troupe::learn
