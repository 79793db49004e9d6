target_sources(troupe_sort PRIVATE
  csv/csv_dataset.cpp csv/dates.cpp csv/key_column.cpp
  csv/row_parser.cpp csv/row_table.cpp csv/sort_key.cpp csv/table_plan.cpp
  csv/table_source.cpp)
target_link_libraries(troupe_sort PRIVATE FastFloat::fast_float)
