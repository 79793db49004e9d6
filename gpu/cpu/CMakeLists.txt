# Opened at run time by Troupe::gpu. See cpu_backend.hpp.
add_library(troupe_cpu SHARED cpu_device.cpp expression/vector_kernels.cpp sort/kernels.cpp)
troupe_configure(troupe_cpu)
troupe_include(troupe_cpu gpu)
target_include_directories(troupe_cpu PUBLIC ../include)
target_link_libraries(troupe_cpu PUBLIC Troupe::base hwy::hwy PRIVATE hwy::hwy_contrib)
target_compile_options(troupe_cpu PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
# This level takes the test for float keys out of the kernels' loops.
set_source_files_properties(sort/kernels.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
set_target_properties(troupe_cpu PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS troupe_cpu LIBRARY)
