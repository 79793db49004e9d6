#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include <troupe/tasks.hpp>

namespace troupe::stealing {

/// Who waits for a task, at the scheduler where it entered.
enum class waiter : std::uint8_t { nobody, future, client };

/// GPUs are counted in thousandths.
inline constexpr unsigned whole_gpu = 1000;

/// What a task needs, or what a rank has free.
struct resources {
  unsigned cores = 0;
  unsigned gpu = 0;

  [[nodiscard]] bool cover(resources need) const { return cores >= need.cores && gpu >= need.gpu; }

  void extend_to(resources other) {
    *this = {std::max(cores, other.cores), std::max(gpu, other.gpu)};
  }

  auto operator<=>(const resources&) const = default;

  void serialize(auto& archive) { archive(cores, gpu); }
};

/// A task that has not started. It is in one queue or one message at a time, so it runs once.
/// After the death of a rank there may be older copies, which its origin does not let start.
struct record {
  std::uint64_t type = 0;
  wire::packet arguments;
  priority level = priority::normal;
  resources needs{.cores = 1};
  bool spawned = false;  ///< By another task.
  waiter awaited_by = waiter::nobody;
  int origin = 0;
  std::uint64_t ticket = 0;  ///< Counts up at the origin.
  std::uint32_t issue = 0;   ///< If it is not 0, the origin has a copy, and must grant the start.
  std::uint8_t losses = 0;   ///< The ranks that died while it ran. Such a task cannot be stolen.

  void serialize(auto& archive) {
    archive(type, arguments.body, arguments.attachments, level, needs, spawned, awaited_by, origin,
            ticket, issue, losses);
  }
};

/// How a task ended.
struct outcome {
  waiter awaited_by = waiter::nobody;
  std::uint64_t ticket = 0;
  std::uint32_t issue = 0;
  wire::packet result;
  std::optional<failure> problem;
  bool cancelled = false;  ///< The problem only follows from another failure.

  void serialize(auto& archive) {
    archive(awaited_by, ticket, issue, result.body, result.attachments, problem, cancelled);
  }
};

/// A scheduler's wish to start a task of another.
struct claim {
  std::uint64_t ticket = 0;
  std::uint32_t issue = 0;
  int runner = 0;

  void serialize(auto& archive) { archive(ticket, issue, runner); }
};

struct registered_type {
  std::string name;
  task_body body;
  bool answers_when_given_up = false;
};

/// The type with that id, or null.
std::shared_ptr<const registered_type> find_type(std::uint64_t id);

}  // namespace troupe::stealing
