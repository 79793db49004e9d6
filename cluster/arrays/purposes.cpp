#include <list>
#include <mutex>
#include <unordered_map>

#include <troupe/detail/array_parts.hpp>

#include "base/core/messages.hpp"
#include "base/files/envelope.hpp"
#include "cluster/caf/codecs.hpp"

namespace troupe::arrays {

namespace {

struct purpose_registry {
  static purpose_registry& get() {
    static auto* const only = new purpose_registry;
    return *only;
  }

  std::mutex mutex;
  std::list<purpose> all;
  std::unordered_multimap<std::uint64_t, const purpose*> by_id;
};

const purpose* find_purpose(std::uint64_t id) {
  thread_local const purpose* last = nullptr;
  if (last != nullptr && last->id == id)
    return last;
  purpose_registry& known = purpose_registry::get();
  const std::lock_guard lock{known.mutex};
  const auto [first, end] = known.by_id.equal_range(id);
  if (first == end)
    throw error{"it is for a handler that this rank does not have; the ranks run different builds"};
  // Types that are private to two source files can have one name.
  if (std::next(first) != end) {
    base::fail("two different types are both named as in {}; rename one",
               cluster::readable_name(*first->second->name));
  }
  return last = first->second;
}

}  // namespace

const purpose* add_purpose(purpose added) {
  added.id = base::checksum(added.name->name()) | 1;
  purpose_registry& known = purpose_registry::get();
  const std::lock_guard lock{known.mutex};
  for (auto [at, end] = known.by_id.equal_range(added.id); at != end; ++at) {
    if (*at->second->name == *added.name)
      return at->second;
  }
  return known.by_id.emplace(added.id, &known.all.emplace_back(added))->second;
}

void parcel::save(wire::output_archive& to) const {
  wire::write(to.out, use != nullptr ? use->id : 0, value != nullptr);
  if (use != nullptr && value)
    use->write(to.out, value.get());
}

void parcel::load(wire::input_archive& from) {
  const auto id = from.in.get<std::uint64_t>();
  const bool has_value = from.in.get<bool>();
  use = id != 0 ? find_purpose(id) : nullptr;
  value = use != nullptr && has_value ? use->read(from.in) : nullptr;
}

}  // namespace troupe::arrays
