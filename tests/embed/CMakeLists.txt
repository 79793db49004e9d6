add_library(embed_probe_objects OBJECT mpi_calls.cpp probe.cpp)
add_library(embed_plugin_objects OBJECT plugin.cpp)
set_target_properties(embed_plugin_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
foreach(target IN ITEMS embed_probe_objects embed_plugin_objects)
  troupe_test_target(${target})
  target_compile_options(${target} PRIVATE -O0)
  target_link_libraries(${target} PUBLIC Troupe::job)
endforeach()

add_library(embed_plugin MODULE)
troupe_test_target(embed_plugin)
target_link_libraries(embed_plugin PRIVATE embed_plugin_objects)

# The probe, another build of it, and one that has the plug-in's message type as well.
file(CONFIGURE OUTPUT change.cpp CONTENT "int one_more_variable = 1;\n")
add_executable(embed_probe)
add_executable(embed_probe_changed "${CMAKE_CURRENT_BINARY_DIR}/change.cpp")
add_executable(embed_probe_extra_type $<TARGET_OBJECTS:embed_plugin_objects>)
foreach(target IN ITEMS embed_probe embed_probe_changed embed_probe_extra_type)
  troupe_test_target(${target})
  target_link_libraries(${target} PRIVATE embed_probe_objects)
endforeach()

# test_packaging.py builds this against the installed package. Here it checks the name in the tree.
add_executable(package_user package/package_user.cpp)
troupe_test_target(package_user)
target_link_libraries(package_user PRIVATE Troupe::Troupe)

troupe_pytest()
set_property(TEST embed_test_packaging APPEND PROPERTY ENVIRONMENT
  "TROUPE_CMAKE=${CMAKE_COMMAND}" "CXX=${CMAKE_CXX_COMPILER}")
