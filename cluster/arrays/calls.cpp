// The calls behind the public handles of an array.

#include <numeric>

#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <fmt/format.h>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "cluster/arrays/lane.hpp"
#include "cluster/arrays/storage.hpp"
#include "cluster/caf/actor_access.hpp"
#include "cluster/caf/codecs.hpp"
#include "cluster/protocol/local_rank.hpp"

namespace troupe::arrays {

namespace {

/// With several lanes for each thread, the scheduler can even out the work within a rank. A count
/// that shares no factor with the ranks' lets a cyclic placement use them all.
std::size_t lanes_for(std::size_t threads, int ranks) {
  std::size_t lanes = threads > 1 ? 4 * threads : 1;
  while (std::gcd(lanes, ranks) > 1)
    ++lanes;
  return lanes;
}

/// What the ranks must agree on for an array, and the most threads that any of them has.
struct agreement {
  std::string description;
  std::size_t threads = 0;
  bool differs = false;

  void serialize(auto& archive) { archive(description, threads, differs); }
};

/// Collective. Throws on all ranks unless they gave the same description.
std::size_t agree_on(runtime& host, const std::string& description, const std::string& complaint) {
  const agreement all = cluster::local_rank::of(host).all_reduce(
      agreement{description, host.workers().size()}, [](agreement& into, const agreement& other) {
        into.differs |= other.differs || into.description != other.description;
        into.threads = std::max(into.threads, other.threads);
      });
  if (all.differs)
    throw input_error{complaint};
  return all.threads;
}

void require_same_placement(const array& whole) {
  std::uint64_t digest = 0;
  for (std::uint64_t number = 0; number < whole.where.size(); ++number) {
    const int home = whole.where.home_of(number);
    digest = base::checksum(std::as_bytes(std::span{&home, 1}), digest);
  }
  agree_on(whole.host, std::to_string(digest),
           fmt::format("the ranks differ in the placement of array '{}'", whole.where.name));
}

/// Collective. `fill` is collective too, and adds this rank's elements.
std::shared_ptr<array> create(runtime& host, const std::string& name, const array_shape& shape,
                              const array_options& options, element_type type,
                              const std::function<void(array&)>& fill) {
  const std::string description = fmt::format(
      "{} {} {} {} {} {}", name, describe(shape), type.name->name(), options.balance_every,
      static_cast<int>(options.placement.how), static_cast<bool>(options.placement.rank_of));
  const std::size_t threads = agree_on(
      host, description,
      fmt::format("the ranks differ in the name, shape, type or options of array '{}'", name));
  const auto whole =
      std::make_shared<array>(host, layout{name, shape, options.placement, host.size()},
                              options.balance_every, type, lanes_for(threads, host.size()));
  fill(*whole);
  if (options.placement.rank_of)
    require_same_placement(*whole);
  try {
    host.agree([&] { whole->start(); });
  } catch (...) {
    whole->stop();
    throw;
  }
  return whole;
}

void send_envelope(array& whole, envelope letter) {
  turn* const now = turn::current();
  if (now == nullptr) {
    whole.require_usable();
    const lane_handle home = whole.home_lane(letter.target);
    caf::anon_send(home, enter_atom::value, std::move(letter));
  } else if (array_of(*now).get() == &whole) {
    send_within_array(*now, std::move(letter));
  } else {
    const purpose* const use = letter.message.use;
    send_through_home(*now, {.to = {destination::type::element,
                                    {use, nullptr},
                                    nullptr,
                                    whole.where.name,
                                    letter.target},
                             .content = std::move(letter.message),
                             .answer_to = std::move(letter.answer_to),
                             .move_to = use == nullptr ? letter.rank : -1});
  }
}

void send_request(const array& whole, std::uint64_t number, parcel message,
                  caf::scheduled_actor* self, caf::behavior on_answer) {
  cluster::ask(
      self, caf::actor_cast<caf::strong_actor_ptr>(whole.home_lane(number)),
      caf::make_message(ask_atom::value, envelope{.target = number, .message = std::move(message)}),
      std::move(on_answer));
}

[[noreturn]] void fail_request(const array& whole, std::uint64_t number, const std::string& cause) {
  base::fail("element {} of array '{}' did not answer: {}",
             whole.where.describe(whole.where.index_of(number)), whole.where.name, cause);
}

/// A mistake on one rank must end all. In a handler, the element's lane sees to that.
void check_or_fail(const array& whole, const auto& check) {
  try {
    check();
  } catch (const error&) {
    if (turn::current() == nullptr)
      whole.host.fail(failure::current());
    throw;
  }
}

}  // namespace

std::shared_ptr<array> make(runtime& host, const std::string& name, array_shape shape,
                            const array_options& options, element_type type,
                            const maker& state_of) {
  return create(host, name, shape, options, type, [&](array& whole) {
    host.agree([&] {
      for (const std::uint64_t number : whole.where.at_home_on(host.rank())) {
        const array_index at = whole.where.index_of(number);
        try {
          whole.add(number, state_of(at));
        } catch (...) {
          failure cause = failure::current();
          cause.message = fmt::format("element {} of array '{}': {}", whole.where.describe(at),
                                      name, cause.message);
          cause.raise();
        }
      }
    });
  });
}

std::shared_ptr<array> load(runtime& host, const std::string& name, array_shape shape,
                            const array_options& options, element_type type,
                            const std::string& path) {
  return create(host, name, shape, options, type, [&](array& whole) {
    host.agree([&] { cluster::local_rank::of(host).call_aside([&] { read_file(whole, path); }); });
  });
}

std::shared_ptr<array> find(runtime& host, const std::string& name, const std::type_info& type) {
  std::shared_ptr<array> found = find_named(host, name);
  if (*found->type.name != type) {
    base::fail("array '{}' holds {}, not {}", name, cluster::readable_name(*found->type.name),
               cluster::readable_name(type));
  }
  return found;
}

const std::string& name_of(const array& whole) {
  return whole.where.name;
}

const array_shape& shape_of(const array& whole) {
  return whole.where.shape;
}

std::uint64_t number_of(const array& whole, const array_index& at) {
  const layout& where = whole.where;
  check_or_fail(whole, [&] {
    if (!where.shape.contains(at)) {
      base::refuse({}, "array '{}' has the shape {}, and so no element {}", where.name,
                   describe(where.shape), where.describe(at));
    }
  });
  return where.number_of(at);
}

void send(array& whole, std::uint64_t number, parcel message,
          std::optional<destination> answer_to) {
  send_envelope(
      whole, {.target = number, .message = std::move(message), .answer_to = std::move(answer_to)});
}

void request(array& whole, std::uint64_t number, parcel message, caf::scheduled_actor* self,
             std::function<void(const parcel&)> then) {
  whole.require_usable();
  send_request(whole, number, std::move(message), self,
               {[then = std::move(then)](const parcel& answer) { then(answer); },
                [kept = whole.shared_from_this(), number](const caf::error& problem) {
                  fail_request(*kept, number, troupe::describe(problem));
                }});
}

parcel ask(array& whole, std::uint64_t number, parcel message) {
  if (turn::current() != nullptr)
    throw error{"a handler cannot wait for an answer; use request instead of ask"};
  whole.require_usable();
  cluster::local_rank& here = cluster::local_rank::of(whole.host);
  const cluster::completion<std::pair<parcel, caf::error>> done{here};
  whole.host.system().spawn([=, kept = whole.shared_from_this(),
                             sent = std::move(message)](caf::event_based_actor* self) {
    send_request(*kept, number, sent, self,
                 {[done](const parcel& answer) { done({answer, {}}); },
                  [done](const caf::error& problem) { done({{}, problem}); }});
  });
  here.wait([&] { return done.ready() || here.interrupted(); });
  if (!done.ready())
    fail_request(whole, number, "the run has failed");
  if (done.result().second)
    fail_request(whole, number, troupe::describe(done.result().second));
  return done.result().first;
}

void move(array& whole, std::uint64_t number, int rank) {
  check_or_fail(whole, [&] { whole.where.check_rank(rank, number); });
  send_envelope(whole, {.target = number, .rank = rank});
}

void broadcast(array& whole, parcel message) {
  if (turn* const now = turn::current()) {
    return emit(
        *now, {destination::type::all_elements, {message.use, nullptr}, nullptr, whole.where.name},
        std::move(message.value));
  }
  whole.require_usable();
  caf::anon_send(whole.coordinator(0), spread_atom::value, std::move(message));
}

balance_report rebalance(array& whole) {
  cluster::local_rank& here = cluster::local_rank::of(whole.host);
  here.wait_until_quiet();
  whole.require_usable();
  if (whole.host.rank() == 0)
    caf::anon_send(whole.coordinator(0), measure_atom::value, false);
  here.wait_until_quiet();
  std::unique_lock lock{whole.report_mutex};
  const balance_report report = whole.last_balancing;
  lock.unlock();
  return here.broadcast(report);
}

void save(array& whole, const std::string& path) {
  cluster::local_rank::of(whole.host).wait_until_quiet();
  whole.require_usable();
  write_file(whole, path);
}

void destroy(array& whole) {
  cluster::local_rank& here = cluster::local_rank::of(whole.host);
  here.wait_until_quiet();
  whole.stop();
  here.wait_until_quiet();
}

}  // namespace troupe::arrays
