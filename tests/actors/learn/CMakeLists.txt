include(TroupePytest)

troupe_test(learn_test learner_test.cpp model_file_test.cpp parser_test.cpp text_blocks_test.cpp
  score_keeper_test.cpp settings_test.cpp
  LINK Troupe::linear FastFloat::fast_float)
target_compile_definitions(learn_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

troupe_test(input_test batches_test.cpp csv_test.cpp readable_model_test.cpp LINK Troupe::linear)

troupe_test(model_test model_test.cpp LINK Troupe::learn)
target_compile_definitions(model_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")

add_executable(model_driver model_driver.cpp)
troupe_configure(model_driver)
target_link_libraries(model_driver PRIVATE Troupe::learn)

file(GLOB files CONFIGURE_DEPENDS test_*.py)
troupe_pytest(${files})
