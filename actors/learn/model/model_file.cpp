#include "actors/learn/model/model_file.hpp"

#include <bit>
#include <cstring>

#include <fmt/format.h>

#include <troupe/error.hpp>

#include "actors/learn/model/model_table.hpp"
#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe::learn {

namespace {

static_assert(std::endian::native == std::endian::little && sizeof(stored_slot) == 16);

constexpr base::envelope model_format{
    "TROUPEMD", 2, "model file",
    "this is not a Troupe model file; models saved by Vowpal Wabbit cannot be read"};
constexpr std::size_t slots_per_chunk = std::size_t{1} << 16;
constexpr std::size_t largest_payload = std::size_t{1} << 24;
constexpr std::string_view altered = "the model file is damaged or was altered";

template <class Number>
std::string encode(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

template <class Number>
Number decode(const std::string& bytes) {
  Number number;
  std::memcpy(&number, bytes.data(), sizeof number);
  return number;
}

/// Each checksum seeds the next, so chunks cannot be dropped or swapped either.
std::uint64_t chain(std::uint64_t seed, std::string_view head, std::span<const std::byte> payload) {
  return base::checksum(payload, base::checksum(head, seed));
}

std::string to_lines(const setting_list& list) {
  std::string text;
  for (const auto& [name, value] : list)
    text += fmt::format("{}={}\n", name, value);
  return text;
}

}  // namespace

std::vector<stored_slot> used_slots(std::uint64_t first, std::span<const slot> slots) {
  std::vector<stored_slot> used;
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const slot& s = slots[i];
    if (s.weight != 0 || s.gradients != 0 || s.scale != 0)
      used.push_back({static_cast<std::uint32_t>(first + i), s.weight, s.gradients, s.scale});
  }
  return used;
}

model_writer::model_writer(byte_sink write, const setting_list& chosen, const setting_list& state,
                           const std::optional<table_schema>& table)
    : write_{std::move(write)} {
  write_(model_format.bytes());
  for (const auto& [type, text] : {std::pair{"SETS", to_lines(chosen)},
                                   {"STAT", to_lines(state)},
                                   {"TABL", to_lines(as_lines(table))}})
    write_chunk(type, std::as_bytes(std::span{text}));
}

void model_writer::add(std::span<const stored_slot> slots) {
  for (const stored_slot& stored : slots) {
    pending_.push_back(stored);
    if (pending_.size() == slots_per_chunk)
      flush_slots();
  }
}

void model_writer::finish() {
  flush_slots();
  write_chunk("DONE", {});
}

void model_writer::flush_slots() {
  if (!pending_.empty())
    write_chunk("SLOT", std::as_bytes(std::span{pending_}));
  pending_.clear();
}

void model_writer::write_chunk(std::string_view type, std::span<const std::byte> payload) {
  if (payload.size() > largest_payload)
    base::fail("the model's {} chunk is too large for a model file", type);
  const std::string head = std::string{type} + encode(static_cast<std::uint32_t>(payload.size()));
  checksum_ = chain(checksum_, head, payload);
  write_(head);
  write_({reinterpret_cast<const char*>(payload.data()), payload.size()});
  write_(encode(checksum_));
}

model_reader::model_reader(std::string path)
    : path_{std::move(path)}, file_{base::open_for_reading(path_)} {
  const std::string start = base::read_string(file_.get(), base::envelope::size, path_);
  const std::uint32_t found = model_format.check(start, {path_});
  const setting_list chosen = read_list("SETS");
  state_ = read_list("STAT");
  const setting_list table = found >= 2 ? read_list("TABL") : setting_list{};
  try {
    settings_ = model_settings::from(chosen);
    table_ = schema_from(table, settings_);
  } catch (const input_error& cause) {
    refuse(fmt::format("the model may need a newer Troupe: {}", cause.what()));
  }
}

model_settings model_reader::continued_with(const setting_list& flags) const {
  return settings_.continued_with(without_selectors(flags, table_), path_);
}

std::vector<stored_slot> model_reader::next_slots() {
  const auto [type, payload] = read_chunk();
  if (type == "DONE") {
    if (!base::read_string(file_.get(), 1, path_).empty())
      refuse(altered);
    return {};
  }
  if (type != "SLOT" || payload.empty() || payload.size() % sizeof(stored_slot) != 0)
    refuse(altered);
  std::vector<stored_slot> slots(payload.size() / sizeof(stored_slot));
  std::memcpy(slots.data(), payload.data(), payload.size());
  for (const stored_slot& stored : slots) {
    if (std::uint64_t{stored.index} >> settings_.bits != 0)
      refuse(altered);
  }
  return slots;
}

std::string model_reader::read_exactly(std::size_t size) {
  std::string bytes(size, '\0');
  if (base::read_fully(file_.get(), std::as_writable_bytes(std::span{bytes}), path_) < size)
    refuse("the model file is cut short");
  return bytes;
}

model_reader::chunk model_reader::read_chunk() {
  const std::string head = read_exactly(8);
  const auto size = decode<std::uint32_t>(head.substr(4));
  if (size > largest_payload)
    refuse(altered);
  chunk result{head.substr(0, 4), read_exactly(size)};
  checksum_ = chain(checksum_, head, std::as_bytes(std::span{result.payload}));
  if (decode<std::uint64_t>(read_exactly(sizeof checksum_)) != checksum_)
    refuse(altered);
  return result;
}

setting_list model_reader::read_list(std::string_view type) {
  const chunk found = read_chunk();
  if (found.type != type)
    refuse(altered);
  setting_list list;
  for (std::string_view rest = found.payload; !rest.empty();) {
    const std::size_t equals = rest.find('=');
    const std::size_t end = rest.find('\n');
    if (end == std::string_view::npos || equals > end)
      refuse(altered);
    list.emplace(rest.substr(0, equals), rest.substr(equals + 1, end - equals - 1));
    rest.remove_prefix(end + 1);
  }
  return list;
}

void model_reader::refuse(std::string_view cause) const {
  throw input_error{{path_}, cause};
}

void load_slots(std::span<const stored_slot> saved, std::uint64_t first, std::span<slot> table) {
  for (const stored_slot& each : saved)
    if (each.index - first < table.size())
      table[each.index - first] = {each.weight, each.gradients, each.scale, 0};
}

void save_model(const linear_learner& learner, byte_sink write,
                const std::optional<table_schema>& schema) {
  model_writer writer{std::move(write), learner.chosen().list(), learner.saved_state(), schema};
  const std::span<const slot> table = learner.table().slots();
  const std::size_t step = std::min(slots_per_chunk, table.size());  // Both are powers of two.
  for (std::size_t first = 0; first < table.size(); first += step)
    writer.add(used_slots(first, table.subspan(first, step)));
  writer.finish();
}

std::unique_ptr<linear_learner> load_model(model_reader& reader, const model_settings& continued) {
  auto learner = std::make_unique<linear_learner>(continued);
  try {
    learner->restore(reader.state());
  } catch (const setting_error& cause) {
    throw input_error{{reader.path()}, cause.what()};
  }
  for (auto slots = reader.next_slots(); !slots.empty(); slots = reader.next_slots())
    load_slots(slots, 0, learner->table().slots());
  return learner;
}

}  // namespace troupe::learn
