# Finds CAF, or else builds its core from the release archive. That happens once, at configure time,
# so that both ways end in the same imported target.
set(TROUPE_CAF_ARCHIVE "https://github.com/actor-framework/actor-framework/archive/0.17.6.tar.gz"
  CACHE STRING "CAF's release archive, as a file or a URL, for a system without CAF")
if(DEFINED ENV{TROUPE_CAF_ARCHIVE})
  set(TROUPE_CAF_ARCHIVE "$ENV{TROUPE_CAF_ARCHIVE}")
endif()
set(troupe_caf_checksum e2bf5bd243f08bb7d8adde197cfe3e6d71314ed3378fe0692f8932f4c3b3928c)
set(troupe_caf_folder "${PROJECT_BINARY_DIR}/caf")
set(troupe_caf_prefix "${troupe_caf_folder}/prefix")

function(troupe_unpack_caf)
  set(archive "${TROUPE_CAF_ARCHIVE}")
  set(advice "Install CAF 0.17.6, or set TROUPE_CAF_ARCHIVE to a copy of its release archive.")
  if(archive MATCHES "^[a-z]+://")
    set(archive "${troupe_caf_folder}/archive.tar.gz")
    file(DOWNLOAD "${TROUPE_CAF_ARCHIVE}" "${archive}" STATUS status INACTIVITY_TIMEOUT 30 TLS_VERIFY ON)
    list(POP_FRONT status code cause)
    if(NOT code EQUAL 0)
      message(FATAL_ERROR "Cannot download ${TROUPE_CAF_ARCHIVE}: ${cause}. ${advice}")
    endif()
  elseif(NOT EXISTS "${archive}")
    message(FATAL_ERROR "There is no file ${archive}. ${advice}")
  endif()
  file(SHA256 "${archive}" checksum)
  if(NOT checksum STREQUAL troupe_caf_checksum)
    message(FATAL_ERROR "${TROUPE_CAF_ARCHIVE} has the SHA-256 ${checksum}, "
      "and not ${troupe_caf_checksum}. ${advice}")
  endif()
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${troupe_caf_folder}")
endfunction()

function(troupe_build_caf)
  message(NOTICE "Building CAF 0.17.6 from ${TROUPE_CAF_ARCHIVE}, which takes a few minutes")
  troupe_unpack_caf()
  set(build "${troupe_caf_folder}/build")
  set(left_out IO OPENSSL OPENCL PYTHON TOOLS EXAMPLES UNIT_TESTS AUTO_LIBCPP SUMMARY)
  list(TRANSFORM left_out REPLACE ".+" "-DCAF_NO_\\0=ON")
  cmake_host_system_information(RESULT jobs QUERY NUMBER_OF_LOGICAL_CORES)
  if(DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
    set(jobs "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}")
  endif()
  # CAF relies on headers that older standard libraries included by the way.
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S "${troupe_caf_folder}/actor-framework-0.17.6" -B "${build}"
      -G "${CMAKE_GENERATOR}" ${left_out} -DCMAKE_POLICY_VERSION_MINIMUM=3.5
      "-DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}" -DCMAKE_BUILD_TYPE=Release
      "-DCMAKE_CXX_FLAGS=-std=c++17 -w -include cstdint -include limits"
      "-DCMAKE_CXX_FLAGS_RELEASE=-O2 -DNDEBUG"
      "-DCMAKE_INSTALL_PREFIX=${troupe_caf_prefix}" -DCMAKE_INSTALL_LIBDIR=lib
    OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE status)
  if(status EQUAL 0)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${build}" --parallel ${jobs} --target install
      OUTPUT_VARIABLE log ERROR_VARIABLE log RESULT_VARIABLE status)
  endif()
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "CAF did not build:\n${log}")
  endif()
endfunction()

find_package(CAF 0.17.6...<0.18 QUIET)
if(NOT CAF_FOUND)
  troupe_build_caf()
  set(CAF_INCLUDE_DIR "${troupe_caf_prefix}/include" CACHE PATH "CAF's headers" FORCE)
  set(CAF_CORE_LIBRARY "${troupe_caf_prefix}/lib/libcaf_core.so" CACHE FILEPATH "CAF's core" FORCE)
  set(CAF_IO_LIBRARY "" CACHE FILEPATH "CAF's networking" FORCE)
  find_package(CAF 0.17.6...<0.18 REQUIRED)
endif()

if(CAF_INCLUDE_DIR STREQUAL "${troupe_caf_prefix}/include")
  install(DIRECTORY "${troupe_caf_prefix}/lib/" TYPE LIB FILES_MATCHING PATTERN "libcaf_core.so*")
  install(DIRECTORY "${troupe_caf_prefix}/include/caf" TYPE INCLUDE)
  install(FILES "${troupe_caf_folder}/actor-framework-0.17.6/LICENSE"
    DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/troupe" RENAME LICENSE.caf)
endif()
