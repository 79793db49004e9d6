find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
find_path(RANDOM123_INCLUDE_DIR Random123/philox.h REQUIRED)
find_program(TROUPE_PYTEST NAMES pytest-3 pytest REQUIRED)

include(TroupePytest)
troupe_module(tests)

# troupe_test_target(TARGET...) configures helpers and tests, which may include any module's headers.
function(troupe_test_target)
  foreach(target IN LISTS ARGN)
    troupe_configure(${target})
    troupe_include(${target} base formats gpu cluster job learn sort evolve tasks farm apps tests)
  endforeach()
endfunction()

# troupe_test(NAME SOURCES... LINK targets... [RANKS counts...]) adds a GoogleTest program. It runs
# without a launcher, and under mpirun on each rank count. Suites named *_in_process make their own
# ranks, so they run only once.
function(troupe_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK;RANKS")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  troupe_test_target(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${arg_LINK} GTest::gmock GTest::gtest_main rapidcheck)
  add_test(NAME ${name} COMMAND ${name})
  set(tests ${name})
  foreach(ranks IN LISTS arg_RANKS)
    add_test(NAME ${name}_${ranks}_ranks
      COMMAND ${MPIEXEC_EXECUTABLE} -n ${ranks}
              $<TARGET_FILE:${name}> --gtest_brief=1 --gtest_filter=-*_in_process.*)
    list(APPEND tests ${name}_${ranks}_ranks)
  endforeach()
  set(environment
    MPIEXEC_TIMEOUT=280
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    "RC_PARAMS=seed=7"
    "UBSAN_OPTIONS=halt_on_error=1:suppressions=${PROJECT_SOURCE_DIR}/tests/ubsan.supp"
    "LSAN_OPTIONS=print_suppressions=0:suppressions=${PROJECT_SOURCE_DIR}/tests/lsan.supp")
  set_tests_properties(${tests} PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
endfunction()

# These mirror the source.
add_subdirectory(base)
add_subdirectory(gpu)
add_subdirectory(cluster)
foreach(module IN ITEMS job learn tasks farm sort evolve)
  add_subdirectory(actors/${module})
endforeach()
add_subdirectory(apps/troupe)

# These cut across the modules.
add_subdirectory(layout)
add_subdirectory(resume)
add_subdirectory(survive)
add_subdirectory(scale)
add_subdirectory(compatibility)
add_subdirectory(fuzz)
add_subdirectory(package)
add_subdirectory(embed)
add_subdirectory(hosts)
