#pragma once

#include <cstdint>
#include <optional>

#include <troupe/tasks.hpp>

namespace troupe::stealing {

/// Who waits for a task, at the scheduler where it entered.
enum class waiter : std::uint8_t { nobody, future, client };

/// A task that has not started. It is in one queue or one message at a time, so it runs once.
struct record {
  std::uint64_t type = 0;
  wire::packet arguments;
  task_options options;
  bool spawned = false;  ///< By another task.
  waiter awaited_by = waiter::nobody;
  int origin = 0;
  std::uint64_t ticket = 0;  ///< Counts up at the origin.

  void serialize(auto& archive) {
    archive(type, arguments.body, arguments.attachments, options.level, options.cores, spawned,
            awaited_by, origin, ticket);
  }
};

/// How a task ended.
struct outcome {
  waiter awaited_by = waiter::nobody;
  std::uint64_t ticket = 0;
  wire::packet result;
  std::optional<failure> problem;
  bool cancelled = false;  ///< The problem only follows from another failure.

  void serialize(auto& archive) {
    archive(awaited_by, ticket, result.body, result.attachments, problem, cancelled);
  }
};

struct registered_type {
  std::string name;
  task_body body;
};

/// The type with that id, or null.
std::shared_ptr<const registered_type> find_type(std::uint64_t id);

}  // namespace troupe::stealing
