#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <troupe/device.hpp>
#include <troupe/sort.hpp>

#include "actors/sort/algorithm/dataset.hpp"
#include "actors/sort/algorithm/outputs.hpp"
#include "actors/sort/algorithm/progress_meter.hpp"
#include "actors/sort/algorithm/sample_sort.hpp"

namespace troupe::sort {

/// What one instance of `sort` or `topk` computes between two messages. The members are its steps,
/// in order, and most take what all parts returned from the step before. Calls come one at a time,
/// and those that are not const may block.
class part {
 public:
  /// What the actor provides. The references outlive the part.
  struct context {
    std::string actor;
    const settings& parameters;
    pool& threads;
    const std::atomic<bool>& cancelled;
    device_options device;
    std::size_t number;
    std::size_t parts;
    std::size_t parts_on_node;
    bool result_is_read;  ///< By another actor, on the output port.
    std::function<void(std::string_view)> warn;
    std::function<void(const std::string&)> progress;
  };

  /// Where this part's output stands among that of all.
  struct output_plan {
    bool direct = true;  ///< Whether every part can write into the files by itself.
    per_output<std::uint64_t> offsets{};
    std::uint64_t position = 0;  ///< Of this part's first item.
    std::uint64_t items = 0;     ///< Of all parts.
    std::uint64_t largest_share = 0;
  };

  explicit part(const context& given);
  part(const part&) = delete;
  part& operator=(const part&) = delete;

  [[nodiscard]] const assignment& work() const { return work_; }
  outputs& files() { return outputs_; }
  run_store& spilled() { return store_; }

  /// Takes this data instead of the file in `input`.
  void use(std::unique_ptr<dataset> data);

  // Setting out. The parts on one node share its memory, as they found it before any took some.

  [[nodiscard]] payloads own_memory() const { return {{.count = free_memory_, .blocks = {}}}; }
  static payloads least_memory(const payloads& left, const payloads& right);
  void agree_on_memory(const payloads& least) { limit_memory(least.at(0).count); }

  /// One round of `dataset::survey`. The first hears nothing.
  payload survey(const payloads& heard);
  static bool survey_is_over(const payloads& heard);

  /// Whether output follows the survey directly.
  [[nodiscard]] bool independent() const { return data_->independent(); }

  /// Whether a sort has no exchange.
  [[nodiscard]] bool sorts_alone() const {
    return work_.parts == 1 || data_->stays_on_first_part();
  }

  sample_sort& sorting() { return *sorting_; }

  // Top-k. A part takes in the winners of later parts, and then hands over or is the first.

  void select();
  void merge_winners(const payload& later);
  payload take_winners() { return std::exchange(winners_, {}); }
  void keep_winners();

  // Output

  payloads share_outputs();  ///< Only the first part has anything to tell.
  payload join_outputs(const payloads& shared);
  [[nodiscard]] output_plan plan_output(const payloads& joined) const;

  /// Gives the scraps that the first part must write.
  payloads write(const output_plan& plan);
  void write_scraps(const payloads& all);

  /// Without a direct plan, the first part appends its own output, and then the pieces of each
  /// other part in turn. The first piece of those is empty, and the last has no blocks.
  void append_own();
  void append(const payload& piece);
  static payload first_piece() { return {.blocks = {buffer{}, buffer{}}}; }
  payload next_piece();

  // The end

  /// Ends the display of progress. Gives nothing, if this part used no GPU.
  payloads conclude();

  /// The number of the GPU of each part that used one.
  static value::list gpus(const payloads& told);

 private:
  void limit_memory(std::uint64_t free);
  [[noreturn]] void refuse_memory(std::string_view what, std::uint64_t bytes) const;
  void expect_spill(const spill_estimate& need);
  void show_progress(std::string_view phase, std::optional<double> done);
  std::optional<per_output<buffer>> next_output();
  void count_written(std::uint64_t bytes);

  std::string actor_;
  device_options device_;
  sorter engine_;
  bool used_cuda_;
  assignment work_;
  outputs outputs_;
  std::uint64_t free_memory_;
  progress_meter meter_;
  bool shows_progress_;
  run_store store_;
  std::unique_ptr<dataset> data_;
  std::unique_ptr<sample_sort> sorting_;
  payload winners_;
  std::uint64_t seen_ = 0;  // By a top-k.
  std::uint64_t output_size_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace troupe::sort
