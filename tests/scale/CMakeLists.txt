troupe_test(scale_test scale_test.cpp LINK Troupe::Troupe)
target_compile_definitions(scale_test PRIVATE CONFIGS="${PROJECT_SOURCE_DIR}/configs")
