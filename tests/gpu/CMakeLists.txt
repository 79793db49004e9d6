add_subdirectory(cpu)
add_subdirectory(emulator)
add_subdirectory(expression)

troupe_test(gpu_kernels_test kernels_on_cpu_test.cpp LINK Troupe::gpu cuda_emulator)
troupe_test(gpu_cuda_sort_test cuda_sort_test.cpp "${PROJECT_SOURCE_DIR}/gpu/checker/comparison.cpp"
  LINK emulated_sorting)
# Clang warns about the inside of libstdc++ 12's stable_sort.
target_compile_options(gpu_cuda_sort_test PRIVATE -Wno-deprecated-declarations)

set(checker "${PROJECT_SOURCE_DIR}/gpu/checker")
troupe_test(gpu_cuda_search_test cuda_search_test.cpp
  "${checker}/plain_search.cpp" "${checker}/search_comparison.cpp"
  LINK Troupe::gpu troupe_cpu emulated_sorting)
target_compile_options(gpu_cuda_search_test PRIVATE -Wno-deprecated-declarations)
target_compile_definitions(gpu_cuda_search_test PRIVATE
  TROUPE_EMULATED_CUDA="$<TARGET_FILE:emulated_cuda>")
add_dependencies(gpu_cuda_search_test emulated_cuda)

# The loops of gpu/check, unchanged.
troupe_test(gpu_loops_test checker_loops_test.cpp LINK cuda_emulator)
target_include_directories(gpu_loops_test PRIVATE ${troupe_cuda_includes} "${checker}"
  "${PROJECT_SOURCE_DIR}/actors/evolve/search/include")
target_include_directories(gpu_loops_test SYSTEM PRIVATE "${RANDOM123_INCLUDE_DIR}")

troupe_pytest()

if(troupe_why_no_cuda)
  message(STATUS "gpu_device_test is left out: ${troupe_why_no_cuda}")
  return()
endif()

add_executable(gpu_device_test device_test.cu)
# CMake 3.25.1 does not know nvcc's flag for C++20.
target_compile_options(gpu_device_test PRIVATE -std=c++20 --fmad=false
  $<$<BOOL:${TROUPE_WERROR}>:-Werror=all-warnings>)
target_link_libraries(gpu_device_test PRIVATE Troupe::gpu GTest::gmock GTest::gtest_main)
set_target_properties(gpu_device_test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
add_test(NAME gpu_device_test COMMAND gpu_device_test)
set_tests_properties(gpu_device_test PROPERTIES TIMEOUT 300)
