#pragma once

// The layout is in docs/reference/formats.md. Slots are written and read a chunk at a time, so
// neither side needs the whole table.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actors/learn/model/linear_learner.hpp"
#include "base/files/file.hpp"

namespace troupe::learn {

using byte_sink = std::function<void(std::string_view)>;

struct stored_slot {
  std::uint32_t index;
  float weight;
  float gradients;
  float scale;
};

/// Those of `slots` that are not all zero. The first of `slots` has the index `first`.
std::vector<stored_slot> used_slots(std::uint64_t first, std::span<const slot> slots);

/// Copies those of a saved model's slots that fall in `table`, which starts at slot `first`.
void load_slots(std::span<const stored_slot> saved, std::uint64_t first, std::span<slot> table);

class model_writer {
 public:
  model_writer(byte_sink write, const setting_list& chosen, const setting_list& state,
               const std::optional<table_schema>& table = {});

  /// Indices must rise. How the slots are divided among calls does not change the file.
  void add(std::span<const stored_slot> slots);

  void finish();

 private:
  void write_chunk(std::string_view type, std::span<const std::byte> payload);
  void flush_slots();

  byte_sink write_;
  std::uint64_t checksum_ = 0;
  std::vector<stored_slot> pending_;
};

/// Every call throws `input_error` if the file is cut, altered or no model.
class model_reader {
 public:
  explicit model_reader(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const model_settings& chosen() const { return settings_; }
  [[nodiscard]] const setting_list& state() const { return state_; }
  [[nodiscard]] const std::optional<table_schema>& table() const { return table_; }

  /// The settings for going on with these flags; see `model_settings::continued_with`.
  [[nodiscard]] model_settings continued_with(const setting_list& flags) const;

  /// The next slots that are not zero, in rising order. None are left when it is empty.
  std::vector<stored_slot> next_slots();

 private:
  struct chunk {
    std::string type;
    std::string payload;
  };

  std::string read_exactly(std::size_t size);
  chunk read_chunk();
  setting_list read_list(std::string_view type);
  [[noreturn]] void refuse(std::string_view cause) const;

  std::string path_;
  base::descriptor file_;
  std::uint64_t checksum_ = 0;
  model_settings settings_;
  setting_list state_;
  std::optional<table_schema> table_;
};

void save_model(const linear_learner& learner, byte_sink write,
                const std::optional<table_schema>& schema = {});

/// Reads the rest of an unsharded model. `continued` is from `model_settings::continued_with`.
std::unique_ptr<linear_learner> load_model(model_reader& reader, const model_settings& continued);

}  // namespace troupe::learn
