# The algorithms are tested without actors.
troupe_test(search_test search/search_test.cpp search/sampler_test.cpp search/search_functions.cpp
  LINK Troupe::search)
target_include_directories(search_test SYSTEM PRIVATE "${RANDOM123_INCLUDE_DIR}")
# These are called 13 million times.
set_source_files_properties(search/search_functions.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_subdirectory(pool)

troupe_test(evolve_actor_test actor_test.cpp LINK Troupe::evolve Troupe::tasks RANKS 3)

troupe_pytest()
