# The commands as data, for the program and for the tool that describes it.
add_library(troupe_commands OBJECT)
troupe_sources(troupe_commands commands)
target_link_libraries(troupe_commands PUBLIC
  Troupe::evolve Troupe::job Troupe::learn Troupe::sort Troupe::tasks
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

add_executable(troupe)
troupe_sources(troupe .)
target_link_libraries(troupe PRIVATE troupe_commands)

foreach(target IN ITEMS troupe_commands troupe)
  troupe_configure(${target})
  troupe_include(${target} apps USES base cluster evolve job)
  # Nothing here takes measurable time, and CLI11 is slow to compile at higher levels.
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
target_compile_definitions(troupe PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")

file(RELATIVE_PATH libraries "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
set_target_properties(troupe PROPERTIES EXPORT_NAME program INSTALL_RPATH "$ORIGIN/${libraries}")
add_executable(Troupe::program ALIAS troupe)
install(TARGETS troupe EXPORT TroupeTargets)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(help)
endif()
