troupe_test(arrays_test
  aggregator_test.cpp array_test.cpp balancing_test.cpp migration_test.cpp storage_test.cpp
  ../leak_check.cpp
  LINK Troupe::cluster RANKS 1 2 3)
target_compile_definitions(arrays_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}")
set_tests_properties(arrays_test PROPERTIES TIMEOUT 900) # It is 20 times slower under the sanitizers.

troupe_pytest()
