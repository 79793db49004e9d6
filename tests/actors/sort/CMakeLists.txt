troupe_test(sort_test memory_test.cpp exchange_test.cpp LINK Troupe::sort fmt::fmt)

add_library(items_plugin MODULE items_plugin.cpp)
troupe_test_target(items_plugin)
target_compile_options(items_plugin PRIVATE -O0)
target_link_libraries(items_plugin PRIVATE Troupe::job)

troupe_pytest()
