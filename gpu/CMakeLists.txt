troupe_module(gpu INTERNAL expression/interpreter.hpp expression/program.hpp
  search/device_search.hpp search/search_types.hpp sort/key_order.hpp)
add_subdirectory(cpu)
add_subdirectory(cuda)

troupe_library(gpu . expression search sort
  PUBLIC Troupe::base
  PRIVATE fmt::fmt FastFloat::fast_float ${CMAKE_DL_LIBS})
troupe_include(troupe_gpu gpu USES base)
target_sources(troupe_gpu PUBLIC FILE_SET HEADERS FILES include/troupe/detail/loop_kernels.hpp)

# Only nvcc compiles these, in the application's CUDA sources. So header verification is told to
# take them for CUDA, a language that it passes over.
set_source_files_properties(include/troupe/gpu.hpp include/troupe/detail/loop_kernels.hpp
  PROPERTIES LANGUAGE CUDA)

# The devices' libraries are opened by their plain names, and found beside this one.
add_dependencies(troupe_gpu troupe_cpu)
set_target_properties(troupe_gpu PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
target_link_options(troupe_gpu PRIVATE LINKER:--enable-new-dtags)
