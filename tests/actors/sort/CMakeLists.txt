include(TroupePytest)

troupe_test(memory_test memory_test.cpp LINK Troupe::sort)

add_library(items_plugin MODULE items_plugin.cpp)
troupe_configure(items_plugin)
target_compile_options(items_plugin PRIVATE -O0)
target_link_libraries(items_plugin PRIVATE Troupe::job)

troupe_pytest(test_arrays.py test_auc.py test_emulated_gpu.py test_refusals.py test_streams.py)

add_subdirectory(csv)
