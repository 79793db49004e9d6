#pragma once

// An array in a file. docs/reference/formats.md has the layout.

#include "cluster/arrays/array.hpp"

namespace troupe::arrays {

/// Collective, once the array is quiet. Each rank writes the elements that it has.
void write_file(array& whole, const std::string& path);

/// Adds the elements whose home is this rank. Throws `input_error`.
void read_file(array& whole, const std::string& path);

}  // namespace troupe::arrays
