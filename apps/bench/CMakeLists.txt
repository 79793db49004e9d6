if(NOT TARGET CAF::io)
  message(FATAL_ERROR "The messaging benchmark needs CAF's I/O library for its peer")
endif()
add_executable(bench_messaging
  messaging/main.cpp messaging/actor_cases.cpp messaging/mpi_cases.cpp)
troupe_configure(bench_messaging)
target_link_libraries(bench_messaging PRIVATE Troupe::cluster CAF::io fmt::fmt)

add_executable(bench_scale scale/in_process.cpp)
target_link_libraries(bench_scale PRIVATE Troupe::Troupe fmt::fmt)
troupe_include(bench_scale apps USES base cluster)
add_executable(bench_crowds scale/crowds.cpp)
target_link_libraries(bench_crowds PRIVATE Troupe::cluster fmt::fmt)
foreach(program bench_scale bench_crowds)
  troupe_configure(${program})
endforeach()

add_executable(bench_arrays arrays/main.cpp arrays/histogram.cpp arrays/stencil.cpp)
troupe_configure(bench_arrays)
troupe_include(bench_arrays apps)
target_link_libraries(bench_arrays PRIVATE Troupe::cluster fmt::fmt)
target_compile_options(bench_arrays PRIVATE -O3)

add_executable(bench_ranks tasks/rank_cases.cpp tasks/rank_uts.cpp)
troupe_configure(bench_ranks)
target_link_libraries(bench_ranks PRIVATE Troupe::tasks fmt::fmt)

find_package(TBB REQUIRED)
add_executable(bench_pool tasks/pool_troupe.cpp)
target_link_libraries(bench_pool PRIVATE Troupe::base)
add_executable(bench_pool_tbb tasks/pool_tbb.cpp)
target_link_libraries(bench_pool_tbb PRIVATE TBB::tbb)
foreach(program bench_pool bench_pool_tbb)
  troupe_configure(${program})
  # At -O2, g++ 12 vectorizes neither program's loop.
  target_compile_options(${program} PRIVATE -O3)
endforeach()

foreach(program bench_messaging bench_ranks bench_pool bench_pool_tbb)
  troupe_include(${program} apps)
endforeach()

add_library(bench_sort MODULE sort/bindings.cpp)
troupe_configure(bench_sort)
target_link_libraries(bench_sort PRIVATE Troupe::gpu)
target_compile_options(bench_sort PRIVATE -O3)

add_subdirectory(evolve)
