troupe_pytest()

troupe_test(rerun_test rerun_test.cpp LINK Troupe::Troupe RANKS 2 3)
target_compile_definitions(rerun_test PRIVATE CONFIGS="${PROJECT_SOURCE_DIR}/configs")
