#pragma once

#include <troupe/tasks.hpp>

namespace troupe::stealing {

struct registered_type {
  std::string name;
  task_body body;
};

/// The type with that id, or null.
std::shared_ptr<const registered_type> find_type(std::uint64_t id);

}  // namespace troupe::stealing
