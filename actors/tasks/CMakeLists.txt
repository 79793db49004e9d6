troupe_module(tasks INTERNAL actors/command_variables.hpp process/attempt.hpp process/process.hpp
  process/shell_text.hpp stealing/running.hpp)
troupe_library(tasks stealing process actors
  PUBLIC Troupe::job
  PRIVATE fmt::fmt FastFloat::fast_float nlohmann_json::nlohmann_json)
troupe_include(troupe_tasks tasks USES base cluster job)

add_executable(farm-guardian guardian/main.cpp)
troupe_configure(farm-guardian)
troupe_include(farm-guardian tasks USES base)
target_include_directories(farm-guardian PRIVATE
  $<TARGET_PROPERTY:troupe_tasks,INTERFACE_INCLUDE_DIRECTORIES>)
set_target_properties(farm-guardian PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/troupe")
add_dependencies(troupe_tasks farm-guardian)
install(TARGETS farm-guardian DESTINATION "${CMAKE_INSTALL_LIBDIR}/troupe")
