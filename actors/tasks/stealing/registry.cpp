#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "actors/tasks/stealing/record.hpp"
#include "actors/tasks/stealing/running.hpp"
#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"

namespace troupe::stealing {

namespace {

struct registry {
  std::shared_mutex mutex;
  std::unordered_map<std::uint64_t, std::shared_ptr<const registered_type>> types;
};

registry& everything() {
  static registry all;
  return all;
}

}  // namespace

std::uint64_t add_type(const std::string& name, task_body body) {
  const std::uint64_t id = base::checksum(name);
  auto added = std::make_shared<const registered_type>(registered_type{name, std::move(body)});
  const std::lock_guard lock{everything().mutex};
  if (!everything().types.try_emplace(id, std::move(added)).second)
    base::fail("there is already a task type named '{}'", name);
  return id;
}

void answer_when_given_up(const std::string& type) {
  const std::lock_guard lock{everything().mutex};
  auto& known = everything().types.at(base::checksum(type));
  known = std::make_shared<const registered_type>(registered_type{type, known->body, true});
}

void remove_type(std::uint64_t id) {
  const std::lock_guard lock{everything().mutex};
  everything().types.erase(id);
}

std::shared_ptr<const registered_type> find_type(std::uint64_t id) {
  const std::shared_lock lock{everything().mutex};
  const auto found = everything().types.find(id);
  return found == everything().types.end() ? nullptr : found->second;
}

}  // namespace troupe::stealing
