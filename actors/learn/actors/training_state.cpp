#include "actors/learn/actors/training_state.hpp"

#include <algorithm>
#include <functional>
#include <vector>

#include <fmt/format.h>

namespace troupe::learn {

namespace {

constexpr std::size_t piece_bytes = std::size_t{4} << 20;

/// Comes last among the values of a `load`, so that the reader's refusal names its file and key.
struct requirement {
  std::function<bool()> holds;

  void serialize(auto& /*archive*/) {
    if (!holds())
      throw error{"it does not fit the job's settings"};
  }
};

template <class Value, class Fits>
void load_if(const checkpoint_reader& in, const std::string& key, Value& value, Fits fits) {
  requirement last{[&] { return std::invoke(fits, value); }};
  in.load(key, value, last);
}

/// The keys of a sequence's pieces sort in their order.
std::string piece_key(const std::string& prefix, std::uint64_t index) {
  return fmt::format("{}{:010}", prefix, index);
}

/// Saves any number of items, in pieces of about `piece_bytes` by `bytes_of`.
template <class Item, class Items, class Bytes>
void save_items(const checkpoint_writer& out, const std::string& prefix, const Items& items,
                Bytes bytes_of) {
  std::uint64_t index = 0;
  for (auto next = items.begin(); next != items.end(); ++index) {
    std::vector<Item> piece;
    for (std::size_t bytes = 0; bytes < piece_bytes && next != items.end(); ++next)
      bytes += sizeof(Item) + bytes_of(piece.emplace_back(*next));
    out.save(piece_key(prefix, index), piece);
  }
}

/// `take` returns false for an item that does not fit.
template <class Item, class Take>
void load_items(const checkpoint_reader& in, const std::string& prefix, Take take) {
  for (const std::string& key : in.keys(prefix)) {
    std::vector<Item> piece;
    load_if(in, key, piece, [&](std::vector<Item>& loaded) {
      return std::ranges::all_of(loaded, [&](Item& each) { return take(std::move(each)); });
    });
  }
}

std::string part_key(std::uint32_t number, std::string_view what) {
  return fmt::format("part/{}/{}", number, what);
}

void save_table(const checkpoint_writer& out, std::uint32_t number, std::span<const slot> table) {
  constexpr std::size_t step = piece_bytes / sizeof(stored_slot);
  for (std::size_t first = 0; first < table.size(); first += step) {
    const std::vector<stored_slot> used =
        used_slots(first, table.subspan(first, std::min(step, table.size() - first)));
    if (!used.empty())
      out.save(piece_key(part_key(number, "slots/"), first),
               shared_array<stored_slot>::copy_of(used));
  }
}

void load_table(const checkpoint_reader& in, std::uint32_t number, std::span<slot> table) {
  for (const std::string& key : in.keys(part_key(number, "slots/"))) {
    shared_array<stored_slot> used;
    load_if(in, key, used, [&](std::span<const stored_slot> loaded) {
      return std::ranges::all_of(loaded,
                                 [&](const auto& each) { return each.index < table.size(); });
    });
    load_slots(used, 0, table);
  }
}

using name_entry = std::pair<std::uint32_t, std::string>;

}  // namespace

void save_broker(const checkpoint_writer& out, const training_progress& progress,
                 const broker_state& state) {
  out.save("progress", progress);
  const auto save_if_present = [&](const char* key, const auto& value) {
    if (value)
      out.save(key, *value);
  };
  save_if_present("passes", state.passes);
  save_if_present("ring", state.ring);
  save_if_present("log", state.log);
  save_if_present("scores", state.scores);
  if (state.names) {
    save_items<name_entry>(out, "names/", state.names->entries(),
                           [](const name_entry& entry) { return entry.second.size(); });
  }
  for (const auto& [parameter, file] : state.outputs)
    out.save_output(parameter, *file);
}

training_progress load_progress(const checkpoint_reader& in) {
  training_progress progress;
  in.load("progress", progress);
  return progress;
}

void load_broker(const checkpoint_reader& in, const training_progress& progress,
                 const broker_state& state) {
  if (state.passes) {
    load_if(in, "passes", *state.passes,
            [&](const pass_tracker& loaded) { return loaded.may_go_on() != progress.concluded; });
  }
  if (state.ring)
    load_if(in, "ring", *state.ring, &delay_ring::is_sound);
  if (state.log)
    in.load("log", *state.log);
  if (state.scores)
    in.load("scores", *state.scores);
  if (state.names) {
    load_items<name_entry>(in, "names/", [&book = *state.names](name_entry entry) {
      return book.restore(entry.first, std::move(entry.second));
    });
  }
  for (const auto& [parameter, file] : state.outputs)
    in.load_output(parameter, *file);
}

void save_tables(const checkpoint_writer& out, const formats::table_expectations& tables) {
  out.save("tables", tables.known, tables.verbatim);
}

void load_tables(const checkpoint_reader& in, formats::table_expectations& tables) {
  tables.verbatim = true;
  if (!in.keys("tables").empty())
    in.load("tables", tables.known, tables.verbatim);
  if (tables.verbatim)
    tables.selection = {};
}

void save_part(const checkpoint_writer& out, std::uint32_t number, linear_learner& whole) {
  out.save(part_key(number, "sums"), whole);
  save_table(out, number, whole.table().slots());
}

void save_part(const checkpoint_writer& out, std::uint32_t number, shard& range) {
  out.save(part_key(number, "sums"), range);
  save_table(out, number, range.slots());
  save_items<shard::trace>(
      out, part_key(number, "delayed/"), range.delayed(),
      [](const shard::trace& past) { return 3 * sizeof(float) * past.features.ids.size(); });
}

void load_part(const checkpoint_reader& in, std::uint32_t number, linear_learner& whole) {
  load_if(in, part_key(number, "sums"), whole, &linear_learner::is_sound);
  load_table(in, number, whole.table().slots());
}

void load_part(const checkpoint_reader& in, std::uint32_t number, shard& range) {
  load_if(in, part_key(number, "sums"), range, &shard::is_sound);
  load_table(in, number, range.slots());
  load_items<shard::trace>(in, part_key(number, "delayed/"), [&](shard::trace past) {
    return range.restore_delayed(std::move(past));
  });
}

}  // namespace troupe::learn
