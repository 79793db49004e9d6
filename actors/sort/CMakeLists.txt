troupe_module(sort)
troupe_library(sort algorithm spill datasets datasets/csv actors
  PUBLIC Troupe::job Troupe::gpu
  PRIVATE Troupe::io fmt::fmt FastFloat::fast_float)
troupe_include(troupe_sort sort USES base formats gpu cluster job)
