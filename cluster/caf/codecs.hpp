#pragma once

#include <string>
#include <vector>

#include <troupe/message.hpp>

namespace troupe::cluster {

/// Registers the types that need no `TROUPE_MESSAGE`. Later calls do nothing.
void add_builtin_codecs();

/// Every registered type with its size, sorted, so that ranks can compare their builds.
std::vector<std::string> message_types();

/// The type as source code spells it.
std::string readable_name(const std::type_info& type);

/// Reads the type of a message's next value.
const wire::codec& read_type(wire::reader& in);

/// Such as `('get', int, std::string)`, for a person. An atom is shown by its value.
std::string describe_types(const caf::type_erased_tuple& content);

}  // namespace troupe::cluster
