troupe_library(cluster
  caf/actor_host.cpp caf/bridge.cpp caf/builtin_codecs.cpp caf/codecs.cpp caf/scheduler.cpp
  caf/outlet.cpp caf/supervisor.cpp caf/timer.cpp
  runtime/console.cpp runtime/flow_control.cpp runtime/gatherer.cpp runtime/handshake.cpp
  runtime/messenger.cpp runtime/node.cpp runtime/quiescence.cpp runtime/rank_watch.cpp
  runtime/run_end.cpp runtime/runtime.cpp
  services/group.cpp services/group_roster.cpp services/service.cpp
  transport/in_process_transport.cpp transport/mpi_session.cpp transport/mpi_transport.cpp
  transport/traced_transport.cpp
  transport/launcher.cpp transport/lifeline.cpp transport/wire.cpp
  PUBLIC Troupe::base CAF::core cereal::cereal MPI::MPI_CXX
  PRIVATE fmt::fmt PkgConfig::xxhash)
set_property(SOURCE runtime/handshake.cpp
  PROPERTY COMPILE_DEFINITIONS TROUPE_VERSION="${PROJECT_VERSION}")
