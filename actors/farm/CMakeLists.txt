# The farm is a module of its own, but a part of the library Troupe::tasks.
troupe_module(farm)
add_library(troupe_farm OBJECT)
troupe_sources(troupe_farm commands journal actors)
troupe_configure(troupe_farm)
troupe_include(troupe_farm farm USES base formats cluster job tasks)
target_include_directories(troupe_farm PRIVATE include ../tasks/include)
target_link_libraries(troupe_farm PRIVATE Troupe::job fmt::fmt PkgConfig::xxhash)
set_target_properties(troupe_farm PROPERTIES POSITION_INDEPENDENT_CODE ON)

target_link_libraries(troupe_tasks PRIVATE troupe_farm Troupe::io)
target_sources(troupe_tasks PUBLIC FILE_SET HEADERS BASE_DIRS include FILES include/troupe/farm.hpp)
