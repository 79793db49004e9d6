#include <fmt/format.h>

#include <troupe/settings.hpp>

#include "actors/job/spec/parameters.hpp"
#include "base/core/messages.hpp"

namespace troupe {

void value::throw_wrong_type(const variant& wanted) const {
  base::refuse(where, "expected {}, not {}", jobs::type_name(wanted), jobs::describe(*this));
}

const value& settings::at(std::string_view name) const {
  for (const value::table* from : {&given_, &defaults_}) {
    if (const auto found = from->find(name); found != from->end())
      return found->second;
  }
  throw error{actor_.describe(fmt::format("parameter {} has no value", base::quote(name)))};
}

void settings::refuse(std::string_view name, std::string_view cause) const {
  const auto found = given_.find(name);
  const bool placed = found != given_.end() && !found->second.where.file.empty();
  throw input_error{placed ? found->second.where : actor_, cause};
}

}  // namespace troupe
