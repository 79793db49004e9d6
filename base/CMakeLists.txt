troupe_module(base EXCEPT formats INTERNAL
  core/resources.hpp core/messages.hpp files/envelope.hpp files/file.hpp files/record_file.hpp
  files/shared_part.hpp files/spool.hpp system/avx2.hpp system/cgroups.hpp system/core_budget.hpp
  system/helpers.hpp system/pages.hpp system/visible_gpus.hpp system/waiting.hpp trace/trace.hpp)
troupe_library(base core files pool system trace
  PUBLIC Threads::Threads
  PRIVATE fmt::fmt PkgConfig::xxhash ${CMAKE_DL_LIBS})
troupe_include(troupe_base base)
# Ranks compare build ids to see that they run the same program. Not every compiler adds them unasked.
target_link_options(troupe_base PUBLIC LINKER:--build-id)
target_sources(troupe_base PUBLIC FILE_SET HEADERS FILES
  include/troupe/detail/stealing_deque.hpp include/troupe/detail/worker.hpp)

add_subdirectory(formats)
