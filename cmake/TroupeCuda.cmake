# Finds nvcc, and names what the CUDA library is made of. gpu/check includes this too, so it uses
# nothing else of the project's.

option(TROUPE_CUDA "Build the CUDA library if there is an nvcc" ON)

get_filename_component(troupe_root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
set(troupe_cuda_includes "${troupe_root}/base/include" "${troupe_root}/gpu/include")
file(GLOB_RECURSE troupe_cuda_sources CONFIGURE_DEPENDS
  "${troupe_root}/gpu/cuda/*.cpp" "${troupe_root}/gpu/cuda/*.cu")

set(troupe_why_no_cuda "")
if(NOT TROUPE_CUDA)
  set(troupe_why_no_cuda "TROUPE_CUDA is off")
elseif(TROUPE_SANITIZE)
  set(troupe_why_no_cuda "this build has sanitizers")
else()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
    endif()
    enable_language(CUDA)
    # CUDA 13 has dropped the V100. Newer GPUs than these compile the PTX that comes with 90.
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13 AND CMAKE_CUDA_ARCHITECTURES STREQUAL "75-real;80-real;90")
      list(PREPEND CMAKE_CUDA_ARCHITECTURES 70-real)
    endif()
    if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
      set(troupe_why_no_cuda "C++20 needs CUDA 12 or later")
    endif()
  else()
    set(troupe_why_no_cuda "there is no nvcc")
  endif()
endif()

# troupe_configure_cuda(TARGET [NVCC OPTION]...)
function(troupe_configure_cuda target)
  # CMake 3.25.1 does not know nvcc's flag for C++20.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--fmad=false;${ARGN}>"
    "$<$<COMPILE_LANGUAGE:CXX>:-std=c++20;-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>")
  if(TROUPE_WERROR)
    target_compile_options(${target} PRIVATE
      "$<IF:$<COMPILE_LANGUAGE:CUDA>,-Werror=all-warnings;-Xptxas=-Werror,-Werror>")
  endif()
  troupe_include(${target} gpu)
  target_include_directories(${target} PRIVATE ${troupe_cuda_includes})
  target_include_directories(${target} SYSTEM PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")
  set_target_properties(${target} PROPERTIES
    CUDA_RUNTIME_LIBRARY Static
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin"
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
endfunction()
