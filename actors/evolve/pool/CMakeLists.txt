# Pool evolution across ranks and as an actor. Both are templates, so there is nothing to compile.
add_library(troupe_pool_evolution INTERFACE)
add_library(Troupe::pool_evolution ALIAS troupe_pool_evolution)
target_link_libraries(troupe_pool_evolution INTERFACE Troupe::search Troupe::tasks)
target_sources(troupe_pool_evolution INTERFACE FILE_SET HEADERS BASE_DIRS include
  FILES include/troupe/evolution_actor.hpp include/troupe/rank_evolution.hpp)
set_target_properties(troupe_pool_evolution PROPERTIES
  EXPORT_NAME pool_evolution VERIFY_INTERFACE_HEADER_SETS ${TROUPE_BUILD_TESTS})
install(TARGETS troupe_pool_evolution EXPORT TroupeTargets FILE_SET HEADERS
  INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
