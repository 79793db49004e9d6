#include "cluster/caf/codecs.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include <caf/detail/dynamic_message_data.hpp>
#include <caf/exit_reason.hpp>
#include <caf/make_counted.hpp>
#include <caf/sec.hpp>
#include <caf/timestamp.hpp>
#include <cereal/types/set.hpp>
#include <cxxabi.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <troupe/message.hpp>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe {

namespace {

/// On the wire, a type is CAF's small number for it, or else a hash of its name. So ids do not
/// depend on the order of registration, and a plug-in can add types at any time.
using type_id = std::uint64_t;

type_id id_of(std::uint16_t builtin, const std::type_info* type) {
  if (builtin != 0)
    return builtin;
  thread_local std::array<std::pair<const std::type_info*, type_id>, 61> recent{};
  auto& remembered = recent[std::hash<const void*>{}(type) % recent.size()];
  if (remembered.first != type)
    remembered = {type, base::checksum(type->name())};
  return remembered.second;
}

struct registry {
  static registry& get() {
    static auto* const only = new registry;
    return *only;
  }

  /// Codecs are never removed, so each thread can remember the ones it has used.
  static const wire::codec* find(type_id id) {
    if (id < builtin.size())
      return builtin[id];
    thread_local std::array<std::pair<type_id, const wire::codec*>, 64> recent{};
    auto& remembered = recent[id % recent.size()];
    if (remembered.first != id) {
      const std::lock_guard lock{get().mutex};
      const auto found = get().codecs.find(id);
      if (found == get().codecs.end())
        return nullptr;
      remembered = {id, &found->second};
    }
    return remembered.second;
  }

  static inline std::array<std::atomic<const wire::codec*>, 64> builtin{};  // By CAF's numbers.

  std::mutex mutex;
  std::unordered_map<type_id, wire::codec> codecs;
};

}  // namespace

std::string cluster::readable_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name{
      abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr), std::free};
  return name ? name.get() : type.name();
}

void wire::add_codec(const codec& added) {
  const std::lock_guard lock{registry::get().mutex};
  const auto kept = registry::get().codecs.emplace(id_of(added.builtin, added.type), added).first;
  if (added.builtin != 0)
    registry::builtin.at(added.builtin) = &kept->second;
}

void wire::write_message(writer& out, const caf::type_erased_tuple& content) {
  const auto count = static_cast<std::uint32_t>(content.size());
  out.put(count);
  for (std::size_t i = 0; i < count; ++i) {
    const auto [builtin, type] = content.type(i);
    const type_id id = id_of(builtin, type);
    const codec* found = registry::find(id);
    if (found == nullptr && builtin != 0)
      base::fail("CAF's type {} cannot cross ranks", caf::numbered_type_names[builtin - 1]);
    if (found == nullptr)
      base::fail("the type {0} is not registered; add TROUPE_MESSAGE({0});",
                 cluster::readable_name(*type));
    out.put(id);
    found->write(out, content.get(i));
  }
}

void wire::write_message(writer& out, const caf::message& content) {
  // An empty message has no tuple at all.
  if (content.empty())
    write_message(out, caf::empty_type_erased_tuple{});
  else
    write_message(out, content.content());
}

const wire::codec& cluster::read_type(wire::reader& in) {
  const wire::codec* found = registry::find(in.get<type_id>());
  if (found == nullptr)
    throw error{"it holds a type that is not registered here; the ranks run different builds"};
  return *found;
}

caf::message wire::read_message(reader& in) {
  const auto count = in.get<std::uint32_t>();
  if (count == 0)
    return {};
  auto content = caf::make_counted<caf::detail::dynamic_message_data>();
  for (std::uint32_t i = 0; i < count; ++i)
    content->append(cluster::read_type(in).read(in));
  return caf::message{caf::detail::message_data::cow_ptr{std::move(content)}};
}

void wire::write_error(writer& out, const caf::error& problem) {
  out.put(problem ? problem.code() : std::uint8_t{0});
  if (problem) {
    out.put(problem.category());
    write_message(out, problem.context());
  }
}

caf::error wire::read_error(reader& in) {
  const auto code = in.get<std::uint8_t>();
  if (code == 0)
    return {};
  const auto category = in.get<caf::atom_value>();
  return {code, category, read_message(in)};
}

std::string describe(const caf::error& problem) {
  if (!problem)
    return "no error";
  if (problem.context().match_elements<std::string>())
    return problem.context().get_as<std::string>(0);
  if (problem == caf::sec::request_timeout)
    return "the request timed out";
  if (problem == caf::sec::request_receiver_down)
    return "the receiver has exited";
  if (problem == caf::sec::unexpected_message)
    return "the receiver has no handler for the message";
  if (problem.category() == caf::atom("system"))
    return to_string(static_cast<caf::sec>(problem.code()));
  if (problem.category() == caf::atom("exit"))
    return "exit reason " + to_string(static_cast<caf::exit_reason>(problem.code()));
  return to_string(problem);
}

std::string cluster::describe_types(const caf::type_erased_tuple& content) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < content.size(); ++i) {
    const auto [builtin, type] = content.type(i);
    const wire::codec* known = registry::find(id_of(builtin, type));
    if (content.match_element<caf::atom_value>(i))
      names.push_back(fmt::format("'{}'", to_string(content.get_as<caf::atom_value>(i))));
    else if (content.match_element<std::string>(i))
      names.emplace_back("std::string");
    else if (known == nullptr && builtin != 0)
      names.emplace_back(caf::numbered_type_names[builtin - 1]);
    else
      names.push_back(readable_name(known != nullptr ? *known->type : *type));
  }
  return fmt::format("({})", fmt::join(names, ", "));
}

std::vector<std::string> cluster::message_types() {
  std::vector<std::string> names;
  const std::lock_guard lock{registry::get().mutex};
  for (const auto& [id, each] : registry::get().codecs)
    names.push_back(fmt::format("{} ({} bytes)", readable_name(*each.type), each.size));
  std::ranges::sort(names);
  return names;
}

namespace {

template <class... Ts>
bool add_all() {
  return (wire::add_codec<Ts>() && ...);
}

/// `unit_t` converts from everything, which confuses Cereal.
bool add_unit() {
  wire::add_codec({&typeid(caf::unit_t), caf::type_nr<caf::unit_t>::value, 0,
                   [](wire::writer&, const void*) {},
                   [](wire::reader&) { return caf::make_type_erased_value<caf::unit_t>(); }});
  return true;
}

/// A long vector travels as a `shared_array`, from which the receiver can construct its own.
/// Cereal would first fill that with zeros.
template <class T>
bool add_vector() {
  using items = std::vector<T>;
  static constexpr std::size_t shortest_long = (std::size_t{64} << 10) / sizeof(T);
  const auto write = [](wire::writer& out, const void* item) {
    const items& all = *static_cast<const items*>(item);
    out.put(std::uint64_t{all.size()});
    if (all.size() < shortest_long)
      out.write(all.data(), all.size() * sizeof(T));
    else
      out.write_buffer(buffer::copy_of(std::as_bytes(std::span{all})));
  };
  const auto read = [](wire::reader& in) {
    auto item = caf::make_type_erased_value<items>();
    items& all = item->template get_mutable_as<items>();
    if (const auto size = in.get<std::uint64_t>(); size < shortest_long) {
      all.resize(size);
      in.read(all.data(), size * sizeof(T));
    } else {
      const shared_array<T> arrived = in.read_buffer().as<T>();
      all.assign(arrived.begin(), arrived.end());
    }
    return item;
  };
  wire::add_codec({&typeid(items), caf::type_nr<items>::value, sizeof(items), write, read});
  return true;
}

template <class... Ts>
bool add_numbers() {
  return (add_vector<Ts>() && ...) && add_all<Ts..., shared_array<Ts>...>();
}

}  // namespace

void cluster::add_builtin_codecs() {
  [[maybe_unused]] static const bool added =
      add_numbers<std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                  std::uint16_t, std::uint32_t, std::uint64_t, float, double>() &&
      add_unit() &&
      add_all<bool, long double, buffer, std::vector<char>, std::string, std::u16string,
              std::u32string, std::vector<std::string>, std::set<std::string>,
              std::map<std::string, std::string>, caf::atom_value, caf::timespan, caf::timestamp,
              caf::actor, caf::actor_addr, caf::strong_actor_ptr, std::vector<caf::actor>,
              std::vector<caf::actor_addr>, caf::message, std::vector<caf::message>, caf::error,
              caf::exit_msg, caf::down_msg>();
}

}  // namespace troupe
