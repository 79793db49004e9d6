troupe_test(base_test
  atomic_file_test.cpp core_budget_test.cpp parallel_test.cpp pool_test.cpp task_test.cpp
  text_test.cpp trace_test.cpp visible_gpus_test.cpp
  LINK Troupe::base fmt::fmt)

troupe_test(formats_test
  formats/batches_test.cpp formats/csv_test.cpp formats/parser_test.cpp formats/text_blocks_test.cpp
  LINK Troupe::linear FastFloat::fast_float)
