#pragma once

#include <type_traits>

#include <troupe/detail/array_parts.hpp>

/// Arrays of small actors that are addressed by index, and can move between ranks.
///
/// An element's *state* is a default-constructible class that Cereal can serialize. For each type
/// of message it has a handler `on(troupe::element<State>& self, Message)`, whose result is the
/// answer. Messages and answers are default-constructible, copyable and serializable by Cereal, and
/// need no `TROUPE_MESSAGE`. An element runs one handler at a time.
namespace troupe {

template <class State>
class element;

template <class State, class Message>
concept has_handler = requires(State& state, element<State>& self, Message message) {
  state.on(self, std::move(message));
};

namespace arrays {

template <class State, class Message>
using answer_of = std::decay_t<decltype(std::declval<State&>().on(std::declval<element<State>&>(),
                                                                  std::declval<Message>()))>;

template <class State, class Message>
parcel call_handler(void* state, turn& now, void* value, bool is_shared) {
  element<State> self{now};
  const auto call = [&] {
    State& own = *static_cast<State*>(state);
    Message& message = *static_cast<Message*>(value);
    if (!is_shared)
      return own.on(self, std::move(message));
    if constexpr (requires { own.on(self, std::as_const(message)); })
      return own.on(self, std::as_const(message));
    else
      return own.on(self, Message(message));
  };
  using answer = answer_of<State, Message>;
  if constexpr (std::is_void_v<answer>) {
    call();
    return {};
  } else {
    return {plain_value<answer>, std::make_shared<answer>(call())};
  }
}

template <class State, class Message>
inline const purpose* const for_element =
    add_purpose<Message, State*>({.handle = call_handler<State, Message>});

/// It checks the handler in its body, because handlers send while their class is still incomplete.
template <class State, class Message>
const purpose* checked_purpose() {
  static_assert(has_handler<State, Message>,
                "this array's elements have no handler on(troupe::element<State>&, Message)");
  return for_element<State, Message>;
}

template <class State, class Message>
parcel message_for(Message message) {
  return {checked_purpose<State, Message>(), std::make_shared<Message>(std::move(message))};
}

}  // namespace arrays

/// One element, wherever it is. Any thread on any rank may use this.
///
/// Messages from one sender arrive once and in order, also while either side moves.
template <class State>
class element_ref {
 public:
  element_ref(std::shared_ptr<arrays::array> whole, const array_index& at)
      : whole_{std::move(whole)}, number_{arrays::number_of(*whole_, at)} {}

  template <class Message>
  void send(Message message) const {
    arrays::send(*whole_, number_, arrays::message_for<State>(std::move(message)));
  }

  /// Calls `then(answer)` as one of the actor's handlers, or `then()` if the handler returns void.
  template <class Message, class Then>
  void request(caf::scheduled_actor* self, Message message, Then then) const {
    arrays::request(*whole_, number_, arrays::message_for<State>(std::move(message)), self,
                    [then = std::move(then)](const arrays::parcel& answered) mutable {
                      using answer = arrays::answer_of<State, Message>;
                      if constexpr (std::is_void_v<answer>)
                        then();
                      else
                        then(std::move(*static_cast<answer*>(answered.value.get())));
                    });
  }

  /// From an element, which gets the answer as a message, since a callback could not move with it.
  template <class Other, class Message>
  void request(element<Other>& self, Message message) const {
    arrays::send(
        *whole_, number_, arrays::message_for<State>(std::move(message)),
        self.array()[self.index()].template as_destination<arrays::answer_of<State, Message>>());
  }

  /// Blocks until the answer is there. Do not call it in a handler. With `blocking` progress, call
  /// it inside `runtime::run`.
  template <class Message>
  auto ask(Message message) const {
    using answer = arrays::answer_of<State, Message>;
    [[maybe_unused]] const arrays::parcel answered =
        arrays::ask(*whole_, number_, arrays::message_for<State>(std::move(message)));
    if constexpr (!std::is_void_v<answer>)
      return std::move(*static_cast<answer*>(answered.value.get()));
  }

  /// Moves the element, once it has handled this sender's earlier messages.
  void move_to(int rank) const { arrays::move(*whole_, number_, rank); }

 private:
  template <class>
  friend class element;
  template <class>
  friend class element_ref;

  template <class Value>
  [[nodiscard]] arrays::destination as_destination() const {
    return {.is = arrays::destination::type::element,
            .label = {arrays::checked_purpose<State, Value>(), nullptr},
            .array = arrays::name_of(*whole_),
            .number = number_};
  }

  std::shared_ptr<arrays::array> whole_;
  std::uint64_t number_;
};

/// A handle to an array, which must not outlive its runtime. The array lasts until `destroy`, or
/// until the runtime stops.
///
/// Members marked *collective* first wait until the runtime is quiescent, and may be called inside
/// or outside `runtime::run`. Any thread may call the others.
template <class State>
class actor_array {
 public:
  explicit actor_array(std::shared_ptr<arrays::array> whole) : whole_{std::move(whole)} {}

  [[nodiscard]] const std::string& name() const { return arrays::name_of(*whole_); }
  [[nodiscard]] const array_shape& shape() const { return arrays::shape_of(*whole_); }

  /// An index out of range throws `input_error`, and fails the run.
  element_ref<State> operator[](const array_index& at) const { return {whole_, at}; }

  /// Sends every element the message. One sender's broadcasts keep their order, but may overtake
  /// its other messages, or be overtaken by them.
  template <class Message>
  void broadcast(Message message) const {
    arrays::broadcast(*whole_, arrays::message_for<State>(std::move(message)));
  }

  /// Collective. Moves elements, by the time that their handlers took since the last balancing.
  balance_report rebalance() const {  // NOLINT(modernize-use-nodiscard): the report is optional.
    return arrays::rebalance(*whole_);
  }

  /// Collective. Replaces the file with the states of all elements, whole or not at all.
  void save(const std::string& path) const { arrays::save(*whole_, path); }

  /// Collective. Ends the elements, and frees the name.
  void destroy() const { arrays::destroy(*whole_); }

 private:
  std::shared_ptr<arrays::array> whole_;
};

/// What a handler knows of its element. It is valid until the handler returns.
template <class State>
class element {
 public:
  explicit element(arrays::turn& now) : now_{now} {}
  element(const element&) = delete;
  element& operator=(const element&) = delete;

  [[nodiscard]] array_index index() const { return arrays::index_of(now_); }
  [[nodiscard]] actor_array<State> array() const {
    return actor_array<State>{arrays::array_of(now_)};
  }

  /// That of the rank where the element is now.
  [[nodiscard]] runtime& host() const { return arrays::host_of(now_); }

  /// Sends an ordinary actor a message. Unlike `caf::anon_send`, it keeps the order across moves.
  template <class... Ts>
  void send(const caf::actor& to, Ts&&... content) {
    arrays::emit(now_, to_actor<caf::message>(to),
                 std::make_shared<caf::message>(caf::make_message(std::forward<Ts>(content)...)));
  }

  /// The n-th calls of all elements form one reduction. Their values are combined in a fixed tree
  /// over the indices, by a function without state, which need not commute.
  ///
  /// `to` gets the result as a message. It is an actor, for which `Value` must be a message type,
  /// or an element, or an array, all of whose elements get it. That of the first element counts.
  template <class Value, class Combine, class To>
  void contribute(Value value, Combine /*combine*/, const To& to) {
    static_assert(
        std::is_empty_v<Combine>,
        "other ranks call it, so it must be a lambda without captures, or like std::plus");
    arrays::contribute(
        now_, {arrays::for_reduction<Value, Combine>, std::make_shared<Value>(std::move(value))},
        destination_of<Value>(to));
  }

  /// Moves the element when the handler returns.
  void move_to(int rank) { arrays::move(now_, rank); }

  /// Counts a step for `array_options::balance_every`. Nothing waits.
  void end_step() { arrays::end_step(now_); }

 private:
  template <class Value>
  static arrays::destination to_actor(const caf::actor& actor) {
    return {.label = {arrays::for_actor<Value>, nullptr}, .actor = actor};
  }

  template <class Value>
  static arrays::destination destination_of(const caf::actor& actor) {
    return to_actor<Value>(actor);
  }

  template <class Value, class Other>
  static arrays::destination destination_of(const element_ref<Other>& one) {
    return one.template as_destination<Value>();
  }

  template <class Value, class Other>
  static arrays::destination destination_of(const actor_array<Other>& all) {
    return {.is = arrays::destination::type::all_elements,
            .label = {arrays::checked_purpose<Other, Value>(), nullptr},
            .array = all.name()};
  }

  arrays::turn& now_;
};

/// Collective. Makes each element with `make(index)`, on its home rank.
template <class State, std::invocable<array_index> Make>
actor_array<State> make_array(runtime& host, const std::string& name, const array_shape& shape,
                              const array_options& options, Make make) {
  return actor_array<State>{
      arrays::make(host, name, shape, options, {&typeid(State), arrays::plain_value<State>},
                   [&](array_index at) { return std::make_shared<State>(make(at)); })};
}

/// Collective. Makes default-constructed elements.
template <class State>
actor_array<State> make_array(runtime& host, const std::string& name, const array_shape& shape,
                              const array_options& options = {}) {
  return make_array<State>(host, name, shape, options, [](array_index) { return State{}; });
}

/// Collective. Makes an array from a file that `save` wrote, on any number of ranks. A damaged
/// file, or one of another shape or type, throws `input_error`.
template <class State>
actor_array<State> load_array(runtime& host, const std::string& name, const array_shape& shape,
                              const std::string& path, const array_options& options = {}) {
  return actor_array<State>{
      arrays::load(host, name, shape, options, {&typeid(State), arrays::plain_value<State>}, path)};
}

/// The array of that name, for code that was given no handle. Throws `error` if there is none.
template <class State>
actor_array<State> find_array(runtime& host, const std::string& name) {
  return actor_array<State>{arrays::find(host, name, typeid(State))};
}

}  // namespace troupe
