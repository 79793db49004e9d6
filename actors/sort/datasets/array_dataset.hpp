#pragma once

#include <memory>

#include "actors/sort/algorithm/dataset.hpp"

namespace troupe::sort {

/// An .npy or raw array, ordered along its last axis.
std::unique_ptr<dataset> open_array(const assignment& work, bool raw);

}  // namespace troupe::sort
