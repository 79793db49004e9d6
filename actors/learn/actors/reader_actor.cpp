#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <memory>
#include <optional>

#include <fmt/ranges.h>

#include <troupe/job_actor.hpp>

#include "actors/job/spec/parameters.hpp"
#include "actors/learn/actors/kinds.hpp"
#include "actors/learn/actors/parameters.hpp"
#include "actors/learn/actors/protocol.hpp"
#include "base/core/messages.hpp"
#include "base/formats/vw/batch_cache.hpp"
#include "base/formats/vw/input_files.hpp"

namespace troupe::learn {

namespace {

/// How long a silent pipe may hold a pool thread before other work gets a turn.
constexpr std::chrono::milliseconds longest_wait{10};

std::string name_of(const std::vector<formats::input_file>& files) {
  const auto shown = [](const auto& file) { return formats::display_name(file.path); };
  return base::list_some(base::texts_of(files, shown), 3);
}

/// Parses the blocks that it is dealt. The first instance is also the dealer: it gives each block
/// to whoever asked first, so a rank that is busy learning parses less.
class reader_actor : public job_actor {
 public:
  using job_actor::job_actor;

 protected:
  caf::message_handler start() override {
    reading_ = hold();
    // Readers save nothing. The broker knows how far it has come, and ignores the blocks beyond.
    on_pause([this](const hold_token&) { paused_ = true; },
             [this] {
               paused_ = false;
               deal();
             });
    return jobs::serve<reader_handle>(
        [this](const reading_order& order) { open_as_dealer(order); },
        [this](const reading_plan& plan) { start_parsing(plan); },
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

  void start_parsing(const reading_plan& plan) {
    settings_ = model_settings::from(plan.order.chosen).for_parser();
    settings_.skip_bad_lines = parameters().get<bool>("skip_bad_lines");
    settings_.keep_names = plan.order.keep_names;
    files_ = plan.files;
    // Whether a rank gets a block is chance, but whether the job fails should not be.
    for (std::size_t file = 0; file < files_.size(); ++file) {
      if (files_[file].shared)
        open_shared(file);
    }
    if (plan.cached) {
      cache_ =
          std::make_unique<formats::batch_cache>(jobs::text_or_empty(parameters(), "cache_folder"));
    }
    // One more than the threads, so that none waits for the dealer's answer.
    for (unsigned i = 0; i <= host().workers().size(); ++i)
      ask_for_block();
  }

  void open_shared(std::size_t index) {
    if (open_file_ && open_index_ == index)
      return;
    const formats::input_file& file = files_[index];
    const std::string advice =
        "; share the file, or set the reader's 'on' to the ranks that see it";
    try {
      open_file_ = std::make_shared<formats::block_file>(file.path);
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

  void parse(std::uint64_t number, const formats::block_order& order, bool keep) {
    parsing_ = true;
    if (!order.text)
      open_shared(order.file);
    using parsed = std::pair<example_batch, formats::batch_cache::receipt>;
    offload(
        priority::low,
        [this, number, order, keep, file = open_file_] {
          example_batch batch =
              formats::parse_block(order, files_[order.file], file.get(), settings_);
          batch.block = number;
          return parsed{batch, keep ? cache_->store(batch) : formats::batch_cache::receipt{}};
        },
        [this, number, keep](parsed result) {
          emit("examples", std::move(result.first));
          if (keep) {
            stored_.emplace(number, std::move(result.second));
            replay();
          }
          ask_for_block();
        });
  }

  /// The next pass may ask for a block that is still being parsed. It then waits in `replays_`.
  void replay() {
    for (; !replays_.empty() && stored_.contains(replays_.front().second); replays_.pop_front()) {
      const auto [number, original] = replays_.front();
      offload(
          priority::low, [this, &stored = stored_.at(original)] { return cache_->load(stored); },
          [this, number](example_batch batch) {
            batch.block = number;
            emit("examples", std::move(batch));
          });
    }
  }

  // The dealer

  void open_as_dealer(const reading_order& order) {
    if (instance() != 0)
      return;
    if (input_)
      throw input_error{"a learn.reader can feed only one learn.broker"};
    formats::input_options options = options_from(parameters());
    options.model = order.tables;
    if (std::ranges::count(options.paths, "-") > 0 && host().rank() != 0)
      parameters().refuse("data", "only rank 0 has standard input, so the reader must run there");
    const std::vector<formats::input_file>& files = input_.emplace(std::move(options)).files();
    const bool cached = order.several_passes &&
                        (parameters().get<bool>("cache") || parameters().has("cache_folder") ||
                         std::ranges::any_of(files, &formats::input_file::stream));
    later_passes_ = cached                 ? repeat::from_cache
                    : order.several_passes ? repeat::from_files
                                           : repeat::never;
    // Only a whole pass can fill the cache.
    caching_ = cached && order.start.files == 0;
    input_->start_at(order.start);
    broker_ = caf::actor_cast<broker_handle>(current_sender());
    send(broker_, input_description{name_of(files)});
    for (const reader_handle& reader : readers())
      send(reader, reading_plan{order, files, cached});
    dealing_ = true;
  }

  void deal() {
    while (dealing_ && allowed_ > 0 && !awaiting_stream_ && !paused_) {
      const std::uint64_t position = dealt_ - pass_start_;
      if (replaying_ ? position == owners_.size() : input_->finished())
        end_pass();
      else if (dealt_ >= allowed_ || (!replaying_ && wanting_.empty()))
        return;
      else if (replaying_)
        send(reader_at(owners_[position]), replay_atom::value, dealt_++, cache_start_ + position);
      else if (input_->next_is_ready())
        hand_out(input_->next(longest_wait));
      else
        read_stream();
    }
  }

  void read_stream() {
    awaiting_stream_ = true;
    offload(
        priority::normal, [this] { return input_->next(longest_wait); },
        [this](std::optional<formats::block_order> order) {
          awaiting_stream_ = false;
          hand_out(std::move(order));
          deal();
        });
  }

  void hand_out(std::optional<formats::block_order> order) {
    if (!order || !dealing_)
      return;
    const std::uint64_t reader = wanting_.front();
    wanting_.pop_front();
    if (caching_)
      owners_.push_back(reader);
    send(reader_at(reader), parse_atom::value, dealt_++, std::move(*order), caching_);
  }

  void end_pass() {
    if (later_passes_ != repeat::never && !caching_ && !replaying_)
      input_->check_unchanged();
    dealing_ = false;
    send(broker_, pass_end_atom::value, dealt_);
  }

  /// The word reaches each reader behind its blocks, and that holds for the dealer too.
  void finish() {
    dealing_ = false;
    broker_ = nullptr;
    for (const reader_handle& reader : readers())
      send(reader, leave_atom::value);
  }

  void rewind() {
    if (std::exchange(caching_, false)) {
      replaying_ = true;
      cache_start_ = pass_start_;
    } else if (!replaying_) {
      input_->check_unchanged();
      input_->start_at();
      caching_ = later_passes_ == repeat::from_cache;
    }
    pass_start_ = dealt_;
    dealing_ = true;
    deal();
  }

  hold_token reading_;
  formats::parse_settings settings_;
  std::vector<formats::input_file> files_;
  std::shared_ptr<formats::block_file> open_file_;
  std::size_t open_index_ = 0;
  bool parsing_ = false;
  std::unique_ptr<formats::batch_cache> cache_;
  std::map<std::uint64_t, formats::batch_cache::receipt> stored_;
  std::deque<std::pair<std::uint64_t, std::uint64_t>> replays_;

  // The dealer's. While it awaits the stream, the pool has `input_`.
  enum class repeat { never, from_files, from_cache };
  std::optional<formats::input_files> input_;
  broker_handle broker_;
  repeat later_passes_ = repeat::never;
  std::vector<std::uint64_t> owners_;  // The reader that has each block in its cache.
  std::deque<std::uint64_t> wanting_;
  std::uint64_t dealt_ = 0;
  std::uint64_t allowed_ = 0;
  std::uint64_t pass_start_ = 0;
  std::uint64_t cache_start_ = 0;  // The number of the first block in the cache.
  bool caching_ = false;           // This and the next describe the current pass.
  bool replaying_ = false;
  bool paused_ = false;
  bool dealing_ = false;
  bool awaiting_stream_ = false;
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
      .check = [](const settings& given) { options_from(given); },
      .spawn = spawner<reader_actor>,
  };
}

}  // namespace troupe::learn
