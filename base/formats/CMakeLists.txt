troupe_library(io
  batch_builder.cpp batch_cache.cpp byte_source.cpp csv_cells.cpp csv_dialect.cpp csv_numbers.cpp csv_parser.cpp
  csv_records.cpp csv_stream.cpp example_batch.cpp input_files.cpp ngrams.cpp npy.cpp
  table_binder.cpp text_blocks.cpp vw_parser.cpp
  PUBLIC Troupe::base
  PRIVATE fmt::fmt FastFloat::fast_float ZLIB::ZLIB PkgConfig::zstd)
