troupe_test(thief_test thief_test.cpp LINK Troupe::tasks)
troupe_test(scheduler_test scheduler_test.cpp gpus_test.cpp LINK Troupe::tasks RANKS 1 2 3)
troupe_test(trials_test trials_test.cpp LINK Troupe::tasks RANKS 3)

set(uts "${PROJECT_SOURCE_DIR}/apps/bench/tasks/rank_uts.cpp")
set_source_files_properties("${uts}" PROPERTIES COMPILE_OPTIONS -O2)
troupe_test(uts_test uts_test.cpp "${uts}" LINK Troupe::tasks RANKS 1 2 3 8)

troupe_pytest()
