# The algorithms are tested without actors.
troupe_test(search_test search_test.cpp search_functions.cpp LINK Troupe::search)
target_include_directories(search_test SYSTEM PRIVATE "${RANDOM123_INCLUDE_DIR}")
# These are called 13 million times.
set_source_files_properties(search_functions.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_subdirectory(pattern)

troupe_test(evolve_actor_test actor_test.cpp LINK Troupe::evolve Troupe::tasks RANKS 3)

include(TroupePytest)
troupe_pytest(test_evolve.py test_evolve_resume.py test_failures.py test_gpu.py)
troupe_pytest(test_tune.py)
