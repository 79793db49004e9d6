troupe_module(evolve INTERNAL engines/space_settings.hpp)
add_subdirectory(search)
add_subdirectory(pool)

troupe_library(evolve engines islands trials actors
  PUBLIC Troupe::job Troupe::search
  PRIVATE Troupe::gpu Troupe::io fmt::fmt)
troupe_include(troupe_evolve evolve USES base formats gpu cluster job)
