#pragma once

#include <cstddef>

namespace troupe::base {

/// Zeroed memory from the kernel, in huge pages where it is large enough. Throws `bad_alloc`.
std::byte* map_pages(std::size_t size);

void unmap_pages(std::byte* memory, std::size_t size);

}  // namespace troupe::base
