#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <typeinfo>

#include <troupe/array_options.hpp>
#include <troupe/runtime.hpp>

/// What the templates of <troupe/array.hpp> are made of. Programs do not use this namespace.
namespace troupe::arrays {

class array;  ///< One rank's part of an array.
struct turn;  ///< A handler's call.
struct parcel;

/// A type of value, and what is done with it where it arrives.
struct purpose {
  const std::type_info* name = nullptr;
  void (*write)(wire::writer&, const void*) = nullptr;
  std::shared_ptr<void> (*read)(wire::reader&) = nullptr;

  /// Calls an element's handler. The value may be moved unless it is shared.
  parcel (*handle)(void* state, turn&, void* value, bool is_shared) = nullptr;
  void (*combine)(void* left, void* right) = nullptr;
  caf::message (*to_message)(void* value) = nullptr;

  std::uint64_t id = 0;
};

/// A value of any type. It is serialized only if it leaves its rank.
struct parcel {
  const purpose* use = nullptr;
  std::shared_ptr<void> value;

  void save(wire::output_archive& to) const;
  void load(wire::input_archive& from);
};

/// Who gets an answer, a reduction's result or an element's message.
struct destination {
  enum class type : std::uint8_t { actor, element, all_elements, open_request };

  type is = type::actor;
  parcel label;  ///< It has no value, and says what to do with the one that comes.
  caf::actor actor{};
  std::string array{};
  std::uint64_t number = 0;  ///< Of the element or of the request.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(is, label, actor, array, number);
  }
};

/// Gives it an id that all ranks agree on.
const purpose* add_purpose(purpose added);

template <class Value, class... Tags>
const purpose* add_purpose(purpose added) {
  added.name = &typeid(std::tuple<Value, Tags...>*);
  added.write = [](wire::writer& out, const void* value) {
    wire::write(out, *static_cast<const Value*>(value));
  };
  added.read = [](wire::reader& in) -> std::shared_ptr<void> {
    auto value = std::make_shared<Value>();
    wire::read(in, *value);
    return value;
  };
  return add_purpose(added);
}

// Each use of these registers it when the program starts, and so on all ranks.

template <class Value>
inline const purpose* const plain_value = add_purpose<Value>({});

template <class Value>
inline const purpose* const for_actor =
    add_purpose<Value, caf::actor>({.to_message = [](void* value) {
      return caf::make_message(std::move(*static_cast<Value*>(value)));
    }});

template <class Value, class Combine>
inline const purpose* const for_reduction =
    add_purpose<Value, Combine, void*>({.combine = [](void* left, void* right) {
      Value& into = *static_cast<Value*>(left);
      Value both = Combine{}(std::move(into), std::move(*static_cast<Value*>(right)));
      into = std::move(both);
    }});

/// How an array makes, moves and saves its elements.
struct element_type {
  const std::type_info* name = nullptr;
  const purpose* state = nullptr;
};

using maker = std::function<std::shared_ptr<void>(array_index)>;

std::shared_ptr<array> make(runtime& host, const std::string& name, array_shape shape,
                            const array_options& options, element_type type, const maker& state_of);
std::shared_ptr<array> load(runtime& host, const std::string& name, array_shape shape,
                            const array_options& options, element_type type,
                            const std::string& path);
std::shared_ptr<array> find(runtime& host, const std::string& name, const std::type_info& type);

const std::string& name_of(const array& whole);
const array_shape& shape_of(const array& whole);
std::uint64_t number_of(const array& whole, const array_index& at);
void send(array& whole, std::uint64_t number, parcel message,
          std::optional<destination> answer_to = {});
void request(array& whole, std::uint64_t number, parcel message, caf::scheduled_actor* self,
             std::function<void(const parcel&)> then);
parcel ask(array& whole, std::uint64_t number, parcel message);
void move(array& whole, std::uint64_t number, int rank);
void broadcast(array& whole, parcel message);
balance_report rebalance(array& whole);
void save(array& whole, const std::string& path);
void destroy(array& whole);

const std::shared_ptr<array>& array_of(const turn& now);
runtime& host_of(const turn& now);
array_index index_of(const turn& now);
void emit(turn& now, destination to, std::shared_ptr<void> value);
void contribute(turn& now, parcel value, destination to);
void move(turn& now, int rank);
void end_step(turn& now);

}  // namespace troupe::arrays
