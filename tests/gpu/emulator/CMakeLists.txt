# Runs CUDA sources on the CPU. A target that links this finds a stand-in as <cuda_runtime.h>.
add_library(cuda_emulator STATIC fibers.cpp libraries.cpp radix_sort.cpp runtime_api.cpp)
troupe_test_target(cuda_emulator)
target_include_directories(cuda_emulator PUBLIC include)
target_compile_options(cuda_emulator PUBLIC -Wno-unknown-pragmas)
target_link_libraries(cuda_emulator PUBLIC ${CMAKE_DL_LIBS})

add_library(emulated_nvrtc MODULE nvrtc.cpp)
troupe_test_target(emulated_nvrtc)
target_include_directories(emulated_nvrtc PRIVATE include)
target_compile_options(emulated_nvrtc PRIVATE -O0)
target_compile_definitions(emulated_nvrtc PRIVATE TROUPE_HOST_COMPILER="${CMAKE_CXX_COMPILER}")

# The sources of gpu/cuda, unchanged. The two limits are low, so that tests reach beyond them.
set_source_files_properties(${troupe_cuda_sources} PROPERTIES LANGUAGE CXX)
add_library(emulated_sorting STATIC ${troupe_cuda_sources})
troupe_test_target(emulated_sorting)
target_include_directories(emulated_sorting PUBLIC ${troupe_cuda_includes})
target_compile_definitions(emulated_sorting PRIVATE
  TROUPE_CUDA_NARROW_ITEMS=20000 TROUPE_CUDA_LONG_ROW=8000)
set_source_files_properties("${PROJECT_SOURCE_DIR}/gpu/cuda/expression/runtime_compiler.cpp" PROPERTIES
  COMPILE_DEFINITIONS TROUPE_NVRTC_LIBRARY="$<TARGET_FILE:emulated_nvrtc>")
add_dependencies(emulated_sorting emulated_nvrtc)
target_include_directories(emulated_sorting SYSTEM PRIVATE "${RANDOM123_INCLUDE_DIR}")
target_compile_options(emulated_sorting PRIVATE $<$<CONFIG:Release>:-O1>)
target_link_libraries(emulated_sorting PUBLIC cuda_emulator)
set_target_properties(cuda_emulator emulated_sorting PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

# With this folder in LD_LIBRARY_PATH, any of Troupe's programs has a GPU.
add_library(emulated_cuda MODULE $<TARGET_OBJECTS:emulated_sorting>)
troupe_test_target(emulated_cuda)
target_link_libraries(emulated_cuda PRIVATE cuda_emulator)
target_link_options(emulated_cuda PRIVATE LINKER:-soname,libtroupe_cuda.so)
set_target_properties(emulated_cuda PROPERTIES
  OUTPUT_NAME troupe_cuda LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/emulated")
