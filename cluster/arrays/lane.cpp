#include "cluster/arrays/lane.hpp"

#include <algorithm>
#include <chrono>

#include <caf/send.hpp>
#include <fmt/format.h>

#include "cluster/protocol/local_rank.hpp"

namespace troupe::arrays {

namespace {

thread_local turn* current_turn = nullptr;

/// A lane forgets where other elements are once it knows this many, beyond 8 for each of its own.
constexpr std::size_t most_sightings = 4096;

}  // namespace

turn* turn::current() {
  return current_turn;
}

/// A message for an element that is not here goes to where it was last seen, or else to its home,
/// which hears of every move. The element then tells the sender's lane where it is.
class lane final : public lane_handle::base {
 public:
  lane(caf::actor_config& config, std::shared_ptr<array> owner, std::size_t which)
      : lane_handle::base{config},
        whole{std::move(owner)},
        store_{whole->stores[which]},
        rank_{whole->host.rank()},
        here_{cluster::local_rank::of(whole->host)} {
    homes_.reserve(store_.elements.size());
    for (const auto& [number, element] : store_.elements)
      homes_.push_back({.seen = {number, 0, rank_}});
    std::ranges::sort(homes_, {}, &home::number);
  }

  [[nodiscard]] const char* name() const override { return whole->where.name.c_str(); }

  /// One message at a time, so that the thread polls the network between two elements' handlers.
  resume_result resume(caf::execution_unit* context, std::size_t /*messages*/) override {
    const std::lock_guard lock{store_.mutex};
    return lane_handle::base::resume(context, 1);
  }

  behavior_type make_behavior() override {
    return {
        [this](enter_atom, envelope& letter) { receive(stamped(std::move(letter))); },
        [this](ask_atom, envelope& letter) {
          requests_.emplace(++last_request_, make_response_promise<parcel>());
          letter.answer_to = {.is = destination::type::open_request, .number = last_request_};
          receive(stamped(std::move(letter)));
          return caf::delegated<parcel>{};
        },
        [this](envelope& letter) { receive(std::move(letter)); },
        [this](output& sent) { pass_on_in_order(std::move(sent)); },
        [this](resident& arrived) { welcome(std::move(arrived)); },
        [this](const sighting& seen) { remember(seen); },
        [this](spread_atom, const parcel& message) {
          for (const home& each : homes_)
            route(stamped({.target = each.number(), .message = message, .is_shared = true}));
        },
        [this](measure_atom, bool running) { send(whole->coordinator(rank_), measure(running)); },
        [this](evict_atom, std::uint64_t number, int rank) {
          if (store_.elements.contains(number))
            depart(number, rank);
        },
    };
  }

  void on_exit() override {
    whole->ended = true;
    store_.elements = {};
    requests_.clear();
    early_outputs_.clear();
  }

  void route(envelope letter) {
    const int rank = next_stop(letter);
    send(whole->lane(whole->lane_number(letter.target), rank), std::move(letter));
  }

  void send_home(output sent) {
    if (find_home(sent.source) != nullptr)
      pass_on_in_order(std::move(sent));
    else
      send(whole->home_lane(sent.source), std::move(sent));
  }

  const std::shared_ptr<array> whole;

 private:
  /// What the home of an element keeps.
  struct home {
    sighting seen;
    std::uint64_t stamped = 0;
    std::uint64_t passed_on = 0;

    [[nodiscard]] std::uint64_t number() const { return seen.number; }
  };

  home* find_home(std::uint64_t number) {
    const auto found = std::ranges::lower_bound(homes_, number, {}, &home::number);
    return found != homes_.end() && found->number() == number ? &*found : nullptr;
  }

  envelope stamped(envelope letter) {
    letter.sequence = find_home(letter.target)->stamped++;
    return letter;
  }

  /// A letter follows only ever newer sightings, or old ones could send it round in a circle.
  int next_stop(envelope& letter) {
    if (store_.elements.contains(letter.target))
      return rank_;
    const sighting* seen = nullptr;
    if (const home* own = find_home(letter.target))
      seen = &own->seen;
    else if (const auto other = sightings_.find(letter.target);
             other != sightings_.end() && other->second.moves > letter.seen_moves)
      seen = &other->second;
    if (seen == nullptr)
      return whole->where.home_of(letter.target);
    letter.seen_moves = seen->moves;
    return seen->rank;
  }

  void remember(const sighting& seen) {
    if (sightings_.size() > most_sightings + 8 * store_.elements.size())
      sightings_.clear();
    home* own = find_home(seen.number);
    sighting& known =
        own != nullptr ? own->seen : sightings_.try_emplace(seen.number, seen).first->second;
    if (seen.moves > known.moves)
      known = seen;
  }

  void receive(envelope letter) {
    const auto found = store_.elements.find(letter.target);
    if (found == store_.elements.end()) {
      letter.was_forwarded = true;
      return route(std::move(letter));
    }
    resident& element = found->second;
    const std::uint64_t source = letter.source;
    if (letter.was_forwarded && source != envelope::from_home && letter.message.use != nullptr) {
      send(whole->lane(whole->lane_number(source), letter.rank),
           sighting{element.number, element.moves, rank_});
    }
    std::uint64_t& handled =
        (source == envelope::from_home ? element.with_home : element.with_element[source]).handled;
    if (letter.sequence != handled) {
      element.early.emplace(std::pair{source, letter.sequence}, std::move(letter));
      return;
    }
    const int next_rank = handle(element, letter);
    if (auto next = element.early.extract({source, ++handled})) {
      next.mapped().was_forwarded = false;
      send(this, std::move(next.mapped()));
    }
    if (next_rank >= 0)
      depart(element.number, next_rank);
  }

  /// Returns the rank that the element wants to be on, or -1.
  int handle(resident& element, envelope& letter) {
    if (letter.message.use == nullptr)
      return letter.rank;
    if (here_.interrupted() || whole->broken)
      return give_up(letter);
    turn now{*this, element};
    const auto start = std::chrono::steady_clock::now();
    parcel answer;
    try {
      current_turn = &now;
      answer = letter.message.use->handle(element.state.value.get(), now,
                                          letter.message.value.get(), letter.is_shared);
      current_turn = nullptr;
    } catch (...) {
      current_turn = nullptr;
      failure cause = failure::current();
      cause.message = fmt::format("rank {}, element {} of array '{}': {}", rank_,
                                  whole->where.describe(index_of(now)), name(), cause.message);
      whole->host.fail(cause);
      return give_up(letter);
    }
    element.seconds +=
        std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
    if (letter.answer_to)
      send_through_home(now, {.to = std::move(*letter.answer_to), .content = std::move(answer)});
    return now.move_to;
  }

  /// The other elements would wait for this one for ever, so the whole array is of no more use.
  int give_up(const envelope& letter) {
    if (!here_.interrupted()) {
      whole->host.fail(
          {exit_status::failed, fmt::format("array '{}' did not survive a failed run", name())});
    }
    if (!std::exchange(has_given_up_, true))
      send(whole->coordinator(rank_), break_atom::value);
    if (letter.answer_to && letter.answer_to->is == destination::type::open_request)
      send(whole->home_lane(letter.target), output{.sequence = refusal, .to = *letter.answer_to});
    return -1;
  }

  void pass_on_in_order(output sent) {
    if (sent.sequence == refusal) {
      take_request(sent).deliver(make_error(caf::sec::runtime_error, "the run has failed"));
      return;
    }
    home& own = *find_home(sent.source);
    early_outputs_.emplace(std::pair{sent.source, sent.sequence}, std::move(sent));
    while (auto next = early_outputs_.extract({own.number(), own.passed_on})) {
      ++own.passed_on;
      pass_on(next.mapped());
    }
  }

  void pass_on(output& sent) {
    if (sent.to.is == destination::type::open_request) {
      take_request(sent).deliver(std::move(sent.content));
    } else if (sent.move_to >= 0) {
      send(find_named(whole->host, sent.to.array)->home_lane(sent.to.number), enter_atom::value,
           envelope{.target = sent.to.number, .rank = sent.move_to});
    } else {
      whole->deliver(sent.to, std::move(sent.content.value), std::move(sent.answer_to));
    }
  }

  caf::typed_response_promise<parcel> take_request(const output& answer) {
    return std::move(requests_.extract(answer.to.number).mapped());
  }

  void depart(std::uint64_t number, int rank) {
    if (rank == rank_)
      return;
    resident leaving = std::move(store_.elements.extract(number).mapped());
    const sighting next{number, ++leaving.moves, rank};
    send(whole->lane(whole->lane_number(number), rank), std::move(leaving));
    remember(next);
  }

  void welcome(resident arrived) {
    send(whole->home_lane(arrived.number), sighting{arrived.number, arrived.moves, rank_});
    store_.elements.emplace(arrived.number, std::move(arrived));
  }

  lane_loads measure(bool running) {
    lane_loads loads;
    loads.elements.reserve(store_.elements.size());
    for (auto& [number, element] : store_.elements) {
      double seconds = std::exchange(element.seconds, 0);
      const std::uint64_t steps =
          element.steps - std::exchange(element.steps_at_balancing, element.steps);
      if (running && steps > 0)
        seconds *= static_cast<double>(whole->balance_every) / static_cast<double>(steps);
      loads.elements.push_back({number, seconds});
    }
    return loads;
  }

  /// Stands for the sequence of an output that only says that a request gets no answer.
  static constexpr std::uint64_t refusal = ~std::uint64_t{0};

  lane_store& store_;
  int rank_;
  cluster::local_rank& here_;
  std::vector<home> homes_;
  std::unordered_map<std::uint64_t, sighting> sightings_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, output> early_outputs_;
  std::unordered_map<std::uint64_t, caf::typed_response_promise<parcel>> requests_;
  std::uint64_t last_request_ = 0;
  bool has_given_up_ = false;
};

caf::actor spawn_lane(std::shared_ptr<array> whole, std::size_t which) {
  caf::actor_system& system = whole->host.system();
  return caf::actor_cast<caf::actor>(system.spawn<lane>(std::move(whole), which));
}

void send_within_array(turn& now, envelope letter) {
  letter.source = now.element.number;
  letter.sequence = now.element.with_element[letter.target].sent++;
  if (letter.message.use != nullptr)
    letter.rank = host_of(now).rank();
  now.runner.route(std::move(letter));
}

void send_through_home(turn& now, output sent) {
  sent.source = now.element.number;
  sent.sequence = now.element.with_home.sent++;
  now.runner.send_home(std::move(sent));
}

const std::shared_ptr<array>& array_of(const turn& now) {
  return now.runner.whole;
}

runtime& host_of(const turn& now) {
  return array_of(now)->host;
}

array_index index_of(const turn& now) {
  return array_of(now)->where.index_of(now.element.number);
}

void emit(turn& now, destination to, std::shared_ptr<void> value) {
  parcel content{to.label.use, std::move(value)};
  send_through_home(now, {.to = std::move(to), .content = std::move(content)});
}

void contribute(turn& now, parcel value, destination to) {
  const array& whole = *array_of(now);
  const std::uint64_t number = now.element.number;
  now.runner.send(whole.coordinator(whole.where.home_of(number & ~std::uint64_t{1})),
                  partial_result{now.element.contributions++, number, 0, std::move(value),
                                 number == 0 ? std::optional{std::move(to)} : std::nullopt});
}

void move(turn& now, int rank) {
  array_of(now)->where.check_rank(rank, now.element.number);
  now.move_to = rank;
}

void end_step(turn& now) {
  const array& whole = *array_of(now);
  ++now.element.steps;
  if (now.element.number == 0 && whole.balance_every > 0 &&
      now.element.steps % whole.balance_every == 0)
    now.runner.send(whole.coordinator(0), measure_atom::value, true);
}

}  // namespace troupe::arrays
