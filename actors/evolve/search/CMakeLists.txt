troupe_library(search . strategies surrogate samplers
  PUBLIC Troupe::base
  PRIVATE cereal::cereal Eigen3::Eigen fmt::fmt)
troupe_include(troupe_search evolve USES base)
# At -O2, g++ 12 unrolls and vectorizes too few of the loops in these.
set_source_files_properties(strategies/covariance.cpp strategies/jso.cpp
  surrogate/gaussian_process.cpp surrogate/local_model.cpp surrogate/surrogate.cpp
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
# Only nvcc compiles this, so header verification is told to pass over it.
set_source_files_properties(include/troupe/gpu_evolution.hpp PROPERTIES LANGUAGE CUDA)
