troupe_library(job
  candidate.cpp ordering.cpp starter.cpp stuck_watch.cpp
  file_clashes.cpp job.cpp job_actor.cpp job_file.cpp options.cpp overrides.cpp parameters.cpp
  plan.cpp registry.cpp runner.cpp settings.cpp toml_text.cpp wiring.cpp overseer.cpp
  checkpoint/checkpointer.cpp checkpoint/folder.cpp checkpoint/identity.cpp checkpoint/manifest.cpp
  checkpoint/part.cpp
  report/charts.cpp report/digest.cpp report/observer.cpp report/page.cpp report/text.cpp
  report/timeline.cpp
  PUBLIC Troupe::cluster Troupe::gpu
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus PkgConfig::xxhash
  ${CMAKE_DL_LIBS})
