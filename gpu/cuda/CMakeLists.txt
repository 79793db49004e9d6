if(troupe_why_no_cuda)
  message(STATUS "The CUDA library is left out: ${troupe_why_no_cuda}")
  return()
endif()

# It exports one symbol, so that its copy of the CUDA runtime cannot meet the application's.
add_library(troupe_cuda SHARED ${troupe_cuda_sources})
troupe_configure_cuda(troupe_cuda -Xptxas=-warn-spills)
# To fit two blocks on a multiprocessor of sm_90, ptxas would spill registers in one of CUB's kernels.
set_source_files_properties(sort/kernels/cub_segments.cu PROPERTIES COMPILE_OPTIONS -Xptxas=--minnctapersm=1)
target_link_libraries(troupe_cuda PRIVATE ${CMAKE_DL_LIBS})
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(troupe_cuda PRIVATE "LINKER:--no-undefined,--version-script=${exports}")
set_target_properties(troupe_cuda PROPERTIES LINK_DEPENDS "${exports}")
install(TARGETS troupe_cuda LIBRARY)
