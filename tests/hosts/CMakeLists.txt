add_executable(stall_probe stall_probe.cpp)
troupe_test_target(stall_probe)
target_compile_options(stall_probe PRIVATE -O0)
target_link_libraries(stall_probe PRIVATE Troupe::evolve Troupe::tasks)

add_library(write_recorder MODULE write_recorder.cpp)
troupe_configure(write_recorder)

troupe_pytest()
