# The targets that stand for the whole project, and the package that find_package(Troupe) reads.
# Each library and program has its install rule beside its definition.
include(CMakePackageConfigHelpers)

add_library(troupe_all INTERFACE)
target_link_libraries(troupe_all INTERFACE Troupe::base Troupe::cluster Troupe::job Troupe::learn
  Troupe::tasks Troupe::gpu Troupe::sort Troupe::evolve Troupe::pool_evolution)
set_target_properties(troupe_all PROPERTIES EXPORT_NAME Troupe)
add_library(Troupe::Troupe ALIAS troupe_all)
add_library(Troupe::troupe ALIAS troupe_all)
install(TARGETS troupe_all EXPORT TroupeTargets)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Troupe")
file(RELATIVE_PATH package_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/cmake/Troupe" "${CMAKE_INSTALL_PREFIX}")
set(staged "${PROJECT_BINARY_DIR}/package")
configure_file("${CMAKE_CURRENT_LIST_DIR}/TroupeConfig.cmake.in"
  "${staged}/TroupeConfig.cmake" @ONLY)
write_basic_package_version_file("${staged}/TroupeConfigVersion.cmake"
  COMPATIBILITY SameMajorVersion)

install(EXPORT TroupeTargets NAMESPACE Troupe:: DESTINATION "${package_folder}")
install(FILES
  "${staged}/TroupeConfig.cmake" "${staged}/TroupeConfigVersion.cmake"
  "${CMAKE_CURRENT_LIST_DIR}/FindCAF.cmake"
  DESTINATION "${package_folder}")

if(PROJECT_IS_TOP_LEVEL)
  install(FILES README.md CONTRIBUTING.md DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/troupe")
  install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/troupe")
  # These are not with the manual, because container images often leave out share/doc.
  install(DIRECTORY configs DESTINATION "${CMAKE_INSTALL_DATADIR}/troupe"
    FILES_MATCHING PATTERN "*.toml")
  install(PROGRAMS scripts/make-glosses DESTINATION "${CMAKE_INSTALL_DATADIR}/troupe")
endif()
