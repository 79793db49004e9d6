#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include <troupe/settings.hpp>

#include "actors/learn/model/settings.hpp"
#include "base/formats/vw/example_batch.hpp"
#include "base/formats/vw/table_binder.hpp"

namespace troupe::learn {

/// The examples of a task's `data`, parsed once for all of a rank's trials. Settings that parse
/// differently get a copy each, and the copy that was used longest ago makes room.
class parsed_data {
 public:
  using batches = std::shared_ptr<const std::vector<example_batch>>;

  /// `given` has the reader's parameters and `memory`.
  explicit parsed_data(settings given) : given_{std::move(given)} {}

  /// Any thread may call this. It blocks while any copy is being parsed. Throws `input_error` for
  /// bad or too much data, and `error` once `cancelled` is set.
  batches for_model(const model_settings& chosen, const formats::feature_selection& selection,
                    const std::atomic<bool>& cancelled);

  /// What the reader has had to say so far. Any thread may call this.
  std::vector<std::string> warnings();

 private:
  struct copy {
    formats::parse_settings parsing;
    formats::feature_selection selection;
    batches examples;
    std::uint64_t bytes = 0;
  };

  copy parse(const formats::parse_settings& parsing, const formats::table_expectations& tables,
             const std::atomic<bool>& cancelled);

  /// Drops copies until `bytes` more fit, and says whether they do.
  bool make_room(std::uint64_t bytes);

  const settings given_;
  std::mutex mutex_;
  std::list<copy> copies_;     // The latest to be used comes first.
  std::mutex warnings_mutex_;  // Its own, so that no finished trial waits for a parse.
  std::vector<std::string> warnings_;
};

}  // namespace troupe::learn
