troupe_test(learn_test model/learner_test.cpp model/model_file_test.cpp
  training/readable_model_test.cpp model/settings_test.cpp training/score_keeper_test.cpp
  LINK Troupe::linear FastFloat::fast_float)
target_compile_definitions(learn_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

troupe_test(model_test model/model_test.cpp LINK Troupe::learn)
target_compile_definitions(model_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

add_executable(model_driver model/model_driver.cpp)
troupe_test_target(model_driver)
target_link_libraries(model_driver PRIVATE Troupe::learn)

troupe_pytest()
