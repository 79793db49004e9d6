troupe_module(learn)

# The algorithms, which know nothing of actors.
troupe_library(linear NO_HEADERS model training ring replicas
  PUBLIC Troupe::io
  PRIVATE fmt::fmt FastFloat::fast_float)
troupe_include(troupe_linear learn USES base formats)

troupe_library(learn . actors broker learner
  PUBLIC Troupe::job
  PRIVATE Troupe::linear fmt::fmt)
troupe_include(troupe_learn learn USES base formats job)
