troupe_pytest()
set_property(TEST package_test_debian APPEND PROPERTY ENVIRONMENT
  "TROUPE_CPACK=${CMAKE_CPACK_COMMAND}")
