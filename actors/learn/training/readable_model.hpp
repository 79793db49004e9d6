#pragma once

// A model as text for people: `--readable_model` and `--invert_hash`.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "actors/learn/model/interactions.hpp"
#include "actors/learn/model/model_file.hpp"
#include "actors/learn/model/settings.hpp"
#include "base/formats/vw/example_batch.hpp"

namespace troupe::learn {

/// The name of each slot that some example has used. The first feature to use a slot names it.
class name_book {
 public:
  explicit name_book(const model_settings& chosen);

  /// Takes batches that were parsed with `keep_names`, in file order.
  void add(const example_batch& batch);

  /// As Vowpal Wabbit spells it, or empty if no example has used the slot.
  [[nodiscard]] std::string name_of(std::uint32_t slot) const;

  /// For checkpoints: the names by their features' first slots.
  [[nodiscard]] const std::unordered_map<std::uint32_t, std::string>& entries() const {
    return names_;
  }

  /// Returns false if no feature starts at that slot, or it has a name already.
  [[nodiscard]] bool restore(std::uint32_t slot, std::string name) {
    return slot <= mask_ && slot % stride_ == 0 && names_.emplace(slot, std::move(name)).second;
  }

 private:
  std::uint32_t stride_;  // Slots for each feature.
  std::uint32_t mask_;
  interactions interactions_;
  std::unordered_map<std::uint32_t, std::string> names_;
};

/// Writes the settings, and then `INDEX:WEIGHT`, or `NAME:INDEX:WEIGHT` where there is a name.
class readable_writer {
 public:
  /// `names` may be null. Otherwise it must outlive the writer.
  readable_writer(byte_sink write, const setting_list& chosen, const name_book* names);

  /// Slots must come in rising order. Those of weight 0 are left out.
  void add(std::span<const stored_slot> slots);

  void finish();

 private:
  void flush();

  byte_sink write_;
  const name_book* names_;
  std::string pending_;
};

}  // namespace troupe::learn
