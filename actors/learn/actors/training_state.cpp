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

std::string curve_key(std::size_t label) {
  return fmt::format("curve/{}/", label);
}

std::size_t bytes_in(const shard::trace& past) {
  return sizeof(float) * (2 * past.features.ids.size() + past.changes.size() + past.scores.size());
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

void save_rounds(const checkpoint_writer& out, std::uint64_t turn, input_log& log,
                 const held_predictions& held) {
  out.save("turn", turn);
  out.save("lanes", log.lanes());
  std::uint64_t index = 0;
  held.for_each([&](std::uint64_t file, const report_text& text) {
    out.save(piece_key("held/", index++), file, text.predictions, text.raw);
  });
}

std::uint64_t load_turn(const checkpoint_reader& in) {
  std::uint64_t turn = 0;
  load_if(in, "turn", turn, [](std::uint64_t loaded) { return loaded < std::uint64_t{1} << 48; });
  return turn;
}

void load_lanes(const checkpoint_reader& in, input_log& log, held_predictions& held) {
  load_if(in, "lanes", log.lanes(),
          [count = log.lanes().size()](const auto& loaded) { return loaded.size() == count; });
  for (const std::string& key : in.keys("held/")) {
    std::uint64_t file = 0;
    report_text text;
    in.load(key, file, text.predictions, text.raw);
    held.add(file, std::move(text));
  }
}

void save_curve(const checkpoint_writer& out, const roc_curve& curve, std::optional<double> area) {
  out.save("area", area);
  for (const std::size_t label : {0U, 1U})
    save_items<float>(out, curve_key(label), curve.by_label[label], [](float) { return 0U; });
}

void load_curve(const checkpoint_reader& in, roc_curve& curve, std::optional<double>& area) {
  in.load("area", area);
  for (const std::size_t label : {0U, 1U}) {
    load_items<float>(in, curve_key(label), [&scores = curve.by_label[label]](float score) {
      return !std::isnan(scores.emplace_back(score));
    });
  }
}

void save_part(const checkpoint_writer& out, std::uint32_t number, linear_learner& whole) {
  out.save(part_key(number, "sums"), whole);
  save_table(out, number, whole.table().slots());
}

void save_part(const checkpoint_writer& out, std::uint32_t number, shard& range) {
  out.save(part_key(number, "sums"), range);
  save_table(out, number, range.slots());
  const std::string key = part_key(number, "delayed/");
  if (range.chosen().classes == 0)
    return save_items<shard::trace>(out, key, range.delayed(), bytes_in);
  save_items<shard::trace_of_classes>(out, key, range.delayed(),
                                      [](const auto& past) { return bytes_in(past.held); });
}

void load_part(const checkpoint_reader& in, std::uint32_t number, linear_learner& whole) {
  load_if(in, part_key(number, "sums"), whole, &linear_learner::is_sound);
  load_table(in, number, whole.table().slots());
}

void load_part(const checkpoint_reader& in, std::uint32_t number, shard& range) {
  load_if(in, part_key(number, "sums"), range, &shard::is_sound);
  load_table(in, number, range.slots());
  const std::string key = part_key(number, "delayed/");
  const auto restore = [&](shard::trace past) { return range.restore_delayed(std::move(past)); };
  if (range.chosen().classes == 0)
    return load_items<shard::trace>(in, key, restore);
  load_items<shard::trace_of_classes>(in, key,
                                      [&](auto past) { return restore(std::move(past.held)); });
}

}  // namespace troupe::learn
