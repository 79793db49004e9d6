#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include <troupe/checkpoint.hpp>
#include <troupe/records.hpp>

#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/spill/run_store.hpp"

namespace troupe::sort {

/// The batches that reached one instance, in order of score, id and position in the stream. That
/// order is total, so it does not matter which instance got a batch, or when.
class scored_dataset final : public dataset {
 public:
  explicit scored_dataset(const assignment& work) : work_{work} {}

  /// Takes a batch, before the survey. Top-k keeps only what can still win.
  void add(const scored_items& batch);

  /// For checkpoints, before the survey. An instance may load what several have saved.
  void save(const checkpoint_writer& out, run_store& spilled) const;
  void load(const checkpoint_reader& in);

  std::optional<buffer> survey(const std::vector<buffer>& heard) override;
  std::uint64_t sort() override;
  [[nodiscard]] std::string key_at(std::uint64_t place) const override;
  [[nodiscard]] payload pack(std::uint64_t first, std::uint64_t last) const override;
  void merge(payloads runs) override;
  [[nodiscard]] std::string key_in(const payload& items, std::uint64_t place) const override;
  [[nodiscard]] payload slice(const payload& items, std::uint64_t first,
                              std::uint64_t last) const override;
  [[nodiscard]] per_output<std::uint64_t> measure(const payload& items) const override;
  [[nodiscard]] std::uint64_t item_overhead() const override { return sizeof(item); }
  payload best() override;
  payload better(const payload& earlier, const payload& later) override;
  void keep(payload winners) override;
  per_output<std::uint64_t> output_size() override;
  std::optional<per_output<buffer>> next_output() override;

  /// Up to `most` of this part's items from `first` on, once they are in order.
  [[nodiscard]] scored_items batch_at(std::uint64_t first, std::uint64_t most) const;

  /// All of them, as a field of the job's result.
  [[nodiscard]] value::list as_report() const;

 private:
  struct item {
    std::uint64_t ordinal;
    std::uint64_t id;
    std::uint64_t position;
    double score;
    std::uint64_t fields_start;
    std::uint32_t fields_size;
    float label;

    bool operator<(const item& other) const;
    [[nodiscard]] std::string key() const;
  };

  /// What all batches of a stream should agree on.
  struct columns {
    std::string header;
    bool labels = false;
    bool fields = false;

    void include(const columns& more);
  };

  [[nodiscard]] std::string_view fields_of(const item& each) const;
  static payload packed(std::span<const item> items, std::string_view fields);
  [[nodiscard]] buffer lines_of(std::span<const item> items, std::string_view fields) const;
  void keep_first(std::uint64_t count);
  void keep_within_memory();

  /// The lines that are yet to be written, formatted on first use.
  std::deque<buffer>& text();

  const assignment& work_;
  columns columns_;
  std::vector<item> items_;
  std::string fields_;
  std::uint64_t seen_ = 0;
  std::optional<item> last_winner_;
  std::optional<std::deque<buffer>> text_;
  bool owes_header_ = true;
};

}  // namespace troupe::sort
