# The algorithms, which know nothing of actors.
troupe_library(linear INTERNAL
  averaging.cpp delay_ring.cpp shard.cpp sharded_learner.cpp readable_model.cpp
  interactions.cpp linear_learner.cpp model_file.cpp model_table.cpp score_keeper.cpp settings.cpp weights.cpp
  PUBLIC Troupe::io
  PRIVATE fmt::fmt FastFloat::fast_float PkgConfig::xxhash)

troupe_library(learn broker_actor.cpp broker_parameters.cpp learner_actor.cpp learning.cpp reader_actor.cpp
  holdout_task.cpp model.cpp parameters.cpp parsed_data.cpp training_state.cpp
  PUBLIC Troupe::job
  PRIVATE Troupe::linear fmt::fmt)
