troupe_module(tasks INTERNAL process/attempt.hpp process/process.hpp process/shell_text.hpp)
troupe_library(tasks stealing process actors
  PUBLIC Troupe::job
  PRIVATE fmt::fmt FastFloat::fast_float nlohmann_json::nlohmann_json)
troupe_include(troupe_tasks tasks USES base cluster job)
