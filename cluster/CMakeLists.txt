troupe_module(cluster INTERNAL
  caf/actor_access.hpp launch/handshake.hpp launch/launch_variables.hpp launch/launcher.hpp
  launch/mpi_session.hpp protocol/local_rank.hpp
  runtime/simulation.hpp services/well_known_actors.hpp transport/in_process_transport.hpp
  transport/transport.hpp)
troupe_library(cluster transport launch protocol caf services arrays runtime
  PUBLIC Troupe::base CAF::core cereal::cereal MPI::MPI_CXX
  PRIVATE fmt::fmt)
target_sources(troupe_cluster PUBLIC FILE_SET HEADERS FILES include/troupe/detail/array_parts.hpp)
troupe_include(troupe_cluster cluster USES base)
target_compile_definitions(troupe_cluster PRIVATE TROUPE_VERSION="${PROJECT_VERSION}")
