troupe_module(job INTERNAL
  spec/options.hpp spec/parameters.hpp spec/registry.hpp
  spec/table_parameters.hpp spec/toml_text.hpp plan/ordering.hpp plan/plan.hpp
  run/collectives.hpp run/report_set.hpp run/run_state.hpp run/status_line.hpp run/typed.hpp
  checkpoint/folder.hpp checkpoint/identity.hpp checkpoint/manifest.hpp report/exhibit.hpp)
troupe_library(job spec plan run checkpoint report
  PUBLIC Troupe::cluster Troupe::gpu
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus ${CMAKE_DL_LIBS})
troupe_include(troupe_job job USES base cluster)
