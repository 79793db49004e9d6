# scripts/lib.sh names the Debian packages of these, and scripts/conda.yml those of conda-forge.
if(PROJECT_IS_TOP_LEVEL) # The cache is shared with a parent project, which may use the bindings.
  set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's removed C++ bindings")
endif()

# These appear in public headers, so TroupeConfig.cmake finds them too.
find_package(Threads REQUIRED)
find_package(MPI REQUIRED COMPONENTS CXX)
find_package(cereal REQUIRED)
include(TroupeCaf)

find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(FastFloat REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(Iconv REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
