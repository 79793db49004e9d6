troupe_module(formats INTERNAL
  bytes/byte_source.hpp bytes/scanning.hpp bytes/text_blocks.hpp npy/npy.hpp
  csv/cells.hpp csv/dialect.hpp csv/numbers.hpp csv/records.hpp csv/stream.hpp
  vw/batch_cache.hpp vw/example_batch.hpp vw/input_files.hpp vw/input_position.hpp
  vw/line_parser.hpp vw/ngrams.hpp vw/table_binder.hpp vw/table_parser.hpp vw/table_schema.hpp)
troupe_library(io bytes csv npy vw
  PUBLIC Troupe::base
  PRIVATE fmt::fmt FastFloat::fast_float Iconv::Iconv ZLIB::ZLIB PkgConfig::zstd)
troupe_include(troupe_io formats USES base)
