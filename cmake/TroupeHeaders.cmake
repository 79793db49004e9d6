# Decides which headers a target can include. gpu/check uses this too, so it stands alone.
#
# Sources name a header by its path from the project's root, but the root is on no include path.
# The build folder has two trees of one-line headers for each module, which forward to the real
# ones: one tree with all of the module's headers, and one with only its internal ones.
include_guard(GLOBAL)

# troupe_module(NAME [INTERNAL headers...] [EXCEPT folder]) makes the current folder a module.
# Other modules can include only its public headers and those that are listed as INTERNAL.
function(troupe_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCEPT;FOLDER" "INTERNAL")
  cmake_path(GET CMAKE_CURRENT_FUNCTION_LIST_DIR PARENT_PATH root)
  get_filename_component(home "./${arg_FOLDER}" ABSOLUTE)
  file(RELATIVE_PATH path "${root}" "${home}")
  # Highway makes a file of kernels include itself, and one test includes a CUDA example.
  file(GLOB_RECURSE private CONFIGURE_DEPENDS RELATIVE "${home}"
    "${home}/*.hpp" "${home}/*kernels.cpp" "${home}/*functor.cu")
  list(FILTER private EXCLUDE REGEX "(^|/)include/|^${arg_EXCEPT}/")
  set(internal ${arg_INTERNAL})
  foreach(tree IN ITEMS private internal)
    set(folder "${PROJECT_BINARY_DIR}/headers/${tree}/${name}/${path}")
    file(GLOB_RECURSE forwarded RELATIVE "${folder}" "${folder}/*")
    foreach(header IN LISTS forwarded)
      if(NOT header IN_LIST ${tree})
        file(REMOVE "${folder}/${header}")
      endif()
    endforeach()
    foreach(header IN LISTS ${tree})
      file(CONFIGURE OUTPUT "${folder}/${header}" CONTENT "#include \"${home}/${header}\"\n")
    endforeach()
  endforeach()
endfunction()

# troupe_include(TARGET MODULE... [USES modules...]) gives the target all headers of the first
# modules, and the internal headers of those that it USES.
function(troupe_include target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND "${PROJECT_BINARY_DIR}/headers/private/")
  list(TRANSFORM arg_USES PREPEND "${PROJECT_BINARY_DIR}/headers/internal/")
  target_include_directories(${target} PRIVATE ${arg_UNPARSED_ARGUMENTS} ${arg_USES})
endfunction()
