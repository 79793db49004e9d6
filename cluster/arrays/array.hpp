#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "cluster/arrays/layout.hpp"
#include "cluster/arrays/protocol.hpp"
#include "cluster/services/well_known_actors.hpp"

namespace troupe::arrays {

/// The elements of one lane. Its actor holds the lock while it uses them.
struct lane_store {
  std::mutex mutex;
  std::unordered_map<std::uint64_t, resident> elements;
};

/// What one rank's actors and handles share of an array.
class array : public std::enable_shared_from_this<array> {
 public:
  array(runtime& owner, layout chosen, std::uint64_t steps, element_type kind, std::size_t lanes);

  /// An element has the same lane on every rank.
  [[nodiscard]] std::size_t lane_number(std::uint64_t number) const {
    return number % stores.size();
  }
  [[nodiscard]] lane_handle lane(std::size_t which, int rank) const;
  [[nodiscard]] lane_handle home_lane(std::uint64_t number) const;
  [[nodiscard]] coordinator_handle coordinator(int rank) const;

  /// Adds an element at its home, before `start`.
  void add(std::uint64_t number, std::shared_ptr<void> state);

  /// Spawns this rank's actors, and takes the name. Throws `input_error` if it is in use.
  void start();

  /// Ends the actors, if it has started.
  void stop();

  /// Throws `error` if it is broken or has ended.
  void require_usable() const;

  /// Hands on a value for an actor, an element or all elements, from outside their array.
  void deliver(const destination& to, std::shared_ptr<void> value,
               std::optional<destination> answer_to = {}) const;

  runtime& host;
  const layout where;
  const std::uint64_t balance_every;
  const element_type type;
  std::deque<lane_store> stores;
  std::atomic<bool> broken{false};
  std::atomic<bool> ended{true};

  std::mutex report_mutex;
  balance_report last_balancing;  ///< On rank 0.

 private:
  cluster::well_known_actors actors_;
  std::shared_ptr<void> all_ranks_;
};

/// The array of that name on this rank. Throws `error` if there is none.
std::shared_ptr<array> find_named(const runtime& host, const std::string& name);

}  // namespace troupe::arrays
