# The project that gpu/check builds. It stands alone, so that it needs none of Troupe's libraries.
cmake_minimum_required(VERSION 3.25)
project(TroupeGpuCheck LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(../../cmake/TroupeHeaders.cmake)
include(../../cmake/TroupeCuda.cmake)
if(troupe_why_no_cuda)
  message(FATAL_ERROR "The kernels cannot be built: ${troupe_why_no_cuda}")
endif()
troupe_module(gpu FOLDER ..)
add_subdirectory(../cuda cuda)

add_executable(gpu_check ../search/cuda_source.cpp comparison.cpp loops.cu main.cu plain_search.cpp
  search_comparison.cpp timing.cu)
troupe_configure_cuda(gpu_check)
target_include_directories(gpu_check PRIVATE ../../actors/evolve/search/include)
target_link_libraries(gpu_check PRIVATE troupe_cuda)
