troupe_test(pattern_test pool_test.cpp device_test.cpp LINK Troupe::search Troupe::gpu cuda_emulator)
target_include_directories(pattern_test SYSTEM PRIVATE "${RANDOM123_INCLUDE_DIR}")
troupe_test(pattern_cluster_test cluster_test.cpp LINK Troupe::pool_evolution RANKS 1 2 3)

# The example's source, unchanged, for a machine without a GPU.
file(CONFIGURE OUTPUT cuda_functor.cpp CONTENT [[
#include <cuda_runtime.h>
#define __CUDACC__
#include "apps/examples/cuda_functor/cuda_functor.cu"
]])
add_executable(cuda_functor_emulated "${CMAKE_CURRENT_BINARY_DIR}/cuda_functor.cpp")
troupe_test_target(cuda_functor_emulated)
target_compile_options(cuda_functor_emulated PRIVATE -O0)
target_link_libraries(cuda_functor_emulated PRIVATE Troupe::search Troupe::gpu cuda_emulator)
