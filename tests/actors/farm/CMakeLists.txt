add_library(no_fork MODULE no_fork.cpp)
troupe_configure(no_fork)
target_link_libraries(no_fork PRIVATE Threads::Threads)

troupe_pytest()
