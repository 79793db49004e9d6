troupe_pytest()

troupe_test(survive_test jobs_test.cpp tasks_test.cpp LINK Troupe::Troupe)
target_compile_definitions(survive_test PRIVATE CONFIGS="${PROJECT_SOURCE_DIR}/configs")

add_executable(recursion recursion.cpp)
troupe_test_target(recursion)
target_compile_options(recursion PRIVATE -O0)
target_link_libraries(recursion PRIVATE Troupe::tasks)
