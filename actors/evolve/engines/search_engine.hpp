#pragma once

#include <memory>
#include <string_view>

#include <troupe/device.hpp>
#include <troupe/pool.hpp>

#include "actors/evolve/engines/search_log.hpp"

namespace troupe::engines {

/// An algorithm and its population, which writes what happens into a log. One thread at a time.
class search_engine {
 public:
  virtual ~search_engine() = default;

  [[nodiscard]] virtual std::string_view algorithm() const = 0;

  /// Goes on until about `deadline`, or until the log
  /// has ended or is full. It always gets a little further.
  virtual void run_until(clock::time_point deadline) = 0;

  /// Whether the log has ended, and nothing is under way.
  [[nodiscard]] virtual bool ended() const = 0;

  /// The log's standing, and the evaluations of an unfinished generation.
  [[nodiscard]] virtual search_status status() const = 0;

  /// With the log.
  virtual void save(const checkpoint_writer& out) = 0;
  virtual void load(const checkpoint_reader& in) = 0;
};

/// Whether the options leave the algorithm open, and the space suits a population on a GPU.
bool can_stay_on_gpu(const problem& spec);

/// Whether `auto` takes a GPU for this problem.
bool prefers_gpu(const problem& spec);

/// The search whose population stays on a GPU. Throws `input_error` if there is none.
std::unique_ptr<search_engine> gpu_engine(const problem& spec, search_log& record,
                                          const device_options& device);

}  // namespace troupe::engines
