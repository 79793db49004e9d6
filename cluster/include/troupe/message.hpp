#pragma once

#include <string>
#include <typeinfo>

#include <caf/actor.hpp>
#include <caf/actor_cast.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/error.hpp>
#include <caf/make_message.hpp>
#include <caf/make_type_erased_value.hpp>
#include <caf/message.hpp>
#include <caf/system_messages.hpp>

#include <troupe/wire.hpp>

/// Makes a default-constructible, copyable type that Cereal can serialize a message on all ranks.
/// Write it outside any namespace, after the type and before its first use in a message. In a
/// header is fine. Numbers, strings, atoms, untyped handles, errors, nested messages, and vectors
/// and `shared_array`s of numbers need no such line.
#define TROUPE_MESSAGE(...)                                                 \
  template <>                                                               \
  struct caf::allowed_unsafe_message_type<__VA_ARGS__> : std::true_type {}; \
  template <>                                                               \
  inline const bool troupe::wire::registered<__VA_ARGS__> = troupe::wire::add_codec<__VA_ARGS__>()

template <class T>
struct caf::allowed_unsafe_message_type<troupe::shared_array<T>> : std::true_type {};

/// Replaces CAF's complaint about an unknown type, which recommends a macro that is of no use here.
template <class T>
  requires(!caf::detail::is_serializable<T>::value && !caf::allowed_unsafe_message_type<T>::value)
struct caf::is_serializable_or_whitelisted<T> : std::true_type {
  static_assert(sizeof(T) == 0,
                "this type is no message yet: give it a serialize function, and write "
                "TROUPE_MESSAGE(type); after it, outside any namespace");
};

namespace troupe {

/// An error from a request, a monitor or a link, as a sentence.
std::string describe(const caf::error& problem);

}  // namespace troupe

namespace troupe::wire {

/// How one type of message element crosses ranks. CAF's own serializer is never used: it is slow,
/// and it damages infinities, NaNs, subnormals and the sign of zero.
struct codec {
  const std::type_info* type;
  std::uint16_t builtin;  ///< CAF's number for the type, or 0.
  std::size_t size;
  void (*write)(writer&, const void*);
  caf::type_erased_value_ptr (*read)(reader&);
};

/// Adding a type twice is harmless.
void add_codec(const codec& added);

template <class T>
bool add_codec() {
  add_codec({&typeid(T), caf::type_nr<T>::value, sizeof(T),
             [](writer& out, const void* item) { wire::write(out, *static_cast<const T*>(item)); },
             [](reader& in) {
               auto item = caf::make_type_erased_value<T>();
               wire::read(in, item->template get_mutable_as<T>());
               return item;
             }});
  return true;
}

template <class T>
inline const bool registered = false;

void write_handle(writer& out, caf::actor_control_block* actor);
caf::strong_actor_ptr read_handle(reader& in);
void write_message(writer& out, const caf::type_erased_tuple& content);
void write_message(writer& out, const caf::message& content);
caf::message read_message(reader& in);
void write_error(writer& out, const caf::error& problem);
caf::error read_error(reader& in);

template <class T>
inline constexpr bool is_typed_actor = false;

template <class... Signatures>
inline constexpr bool is_typed_actor<caf::typed_actor<Signatures...>> = true;

template <class T>
concept handle = std::same_as<T, caf::actor> || std::same_as<T, caf::actor_addr> ||
                 std::same_as<T, caf::strong_actor_ptr> || is_typed_actor<T>;

template <handle T>
void save(output_archive& to, const T& actor) {
  write_handle(to.out, caf::actor_cast<caf::actor_control_block*>(actor));
}

template <handle T>
void load(input_archive& from, T& actor) {
  actor = caf::actor_cast<T>(read_handle(from.in));
}

template <std::same_as<caf::message> T>
void save(output_archive& to, const T& nested) {
  write_message(to.out, nested);
}

template <std::same_as<caf::message> T>
void load(input_archive& from, T& nested) {
  nested = read_message(from.in);
}

template <std::same_as<caf::error> T>
void save(output_archive& to, const T& problem) {
  write_error(to.out, problem);
}

template <std::same_as<caf::error> T>
void load(input_archive& from, T& problem) {
  problem = read_error(from.in);
}

template <archive Archive, class T>
  requires std::same_as<T, caf::exit_msg> || std::same_as<T, caf::down_msg>
void serialize(Archive& either, T& notice) {
  either(notice.source, notice.reason);
}

}  // namespace troupe::wire
