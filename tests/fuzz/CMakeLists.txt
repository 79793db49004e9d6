set(targets binary_targets.cpp targets.cpp text_targets.cpp)
set(libraries Troupe::linear Troupe::search fmt::fmt PkgConfig::xxhash)

if(NOT TROUPE_SANITIZE MATCHES "fuzzer")
  troupe_test(fuzz_test fuzz_test.cpp ${targets} LINK ${libraries}
    Troupe::learn Troupe::sort Troupe::tasks)
  return()
endif()

# For scripts/fuzz. It takes single sources from the libraries that are slow to build.
set(parsers
  actors/job/checkpoint/manifest.cpp actors/job/checkpoint/part.cpp
  actors/learn/actors/training_state.cpp
  actors/sort/datasets/csv/dates.cpp actors/sort/datasets/csv/key_column.cpp
  actors/sort/datasets/csv/row_parser.cpp actors/sort/datasets/csv/sort_key.cpp
  actors/sort/datasets/csv/table_plan.cpp
  actors/farm/journal/journal.cpp
  cluster/protocol/messenger.cpp cluster/transport/in_process_transport.cpp
  cluster/transport/wire.cpp)
list(TRANSFORM parsers PREPEND "${PROJECT_SOURCE_DIR}/")
file(GLOB expressions CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/gpu/expression/*.cpp"
  "${PROJECT_SOURCE_DIR}/gpu/cpu/expression/*.cpp")
add_executable(fuzzer ${targets} ${parsers} ${expressions})
troupe_test_target(fuzzer)
target_compile_definitions(fuzzer PRIVATE TROUPE_LIBFUZZER HWY_COMPILE_ONLY_STATIC)
target_include_directories(fuzzer PRIVATE
  $<TARGET_PROPERTY:Troupe::job,INTERFACE_INCLUDE_DIRECTORIES>)
target_link_libraries(fuzzer PRIVATE ${libraries} FastFloat::fast_float hwy::hwy MPI::MPI_CXX)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
