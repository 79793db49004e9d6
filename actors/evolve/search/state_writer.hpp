#pragma once

#include <sstream>
#include <string>
#include <utility>

#include <cereal/archives/portable_binary.hpp>

namespace troupe::search {

/// What `write(archive)` saves, as a `state_reader` takes it.
template <class Write>
std::string to_bytes(Write write) {
  std::ostringstream stream;
  cereal::PortableBinaryOutputArchive archive{stream};
  write(archive);
  return std::move(stream).str();
}

}  // namespace troupe::search
