# Each example is a project of its own. Here they get Troupe's warnings and output folders.
add_subdirectory(hello)
add_subdirectory(embed_mpi)
add_subdirectory(custom_kind)
add_subdirectory(salesman)
add_subdirectory(stencil)
add_subdirectory(histogram)
add_subdirectory(branch_and_bound)

foreach(target IN ITEMS hello embed_mpi custom_kind prime_kinds primes salesman
                        stencil histogram branch_and_bound)
  troupe_configure(${target})
  target_compile_options(${target} PRIVATE -O0)
endforeach()

if(NOT troupe_why_no_cuda)
  add_subdirectory(cuda_functor)
  troupe_configure_cuda(cuda_functor)
endif()
