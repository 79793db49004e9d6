# Helpers that give every target the same flags and output folders.

function(troupe_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Fused multiply-add would make results depend on the processor.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
    -Wno-missing-field-initializers -ffp-contract=off -fno-math-errno)
  if(TROUPE_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(TROUPE_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${TROUPE_SANITIZE} -fno-omit-frame-pointer)
    target_link_options(${target} PUBLIC -fsanitize=${TROUPE_SANITIZE})
  endif()
  set_target_properties(${target} PROPERTIES
    CXX_EXTENSIONS OFF
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()

# troupe_sources(TARGET FOLDER...) adds the .cpp files of these folders. Most of the compiler's time
# goes to headers, so each folder is compiled as one unit, unless CMAKE_UNITY_BUILD is OFF.
function(troupe_sources target)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
    target_sources(${target} PRIVATE ${sources})
    get_filename_component(folder "${folder}" ABSOLUTE)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP "${group}")
  endforeach()
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  # g++ takes the files of such a unit for headers, in which a private type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# troupe_library(NAME FOLDER... [PUBLIC targets...] [PRIVATE targets...]) adds Troupe::NAME.
# With NO_HEADERS, the current folder's public headers belong to another library.
# Libraries are shared, so that a program and its plug-ins see one registry, and they link with
# --no-undefined, so that a call against the direction of the dependencies does not build.
function(troupe_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NO_HEADERS" "" "PUBLIC;PRIVATE")
  set(target troupe_${name})
  add_library(${target} SHARED)
  troupe_sources(${target} ${arg_UNPARSED_ARGUMENTS})
  add_library(Troupe::${name} ALIAS ${target})
  troupe_configure(${target})
  target_link_libraries(${target} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition -fvisibility-inlines-hidden)
  if(NOT TROUPE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH "$ORIGIN"
    VERIFY_INTERFACE_HEADER_SETS ${TROUPE_BUILD_TESTS})
  # Some headers are marked as CUDA, so the Makefile generator wants a value even without nvcc.
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES OFF)
  file(GLOB headers CONFIGURE_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/include/troupe/*.hpp")
  if(headers AND NOT arg_NO_HEADERS)
    target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  endif()
  install(TARGETS ${target} EXPORT TroupeTargets LIBRARY FILE_SET HEADERS
    INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
endfunction()
