# The environment of scripts/build --conda MPI, which adds the package openmpi or mpich.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cereal
  - cli11
  - cmake
  - eigen
  - fast_float
  - fmt
  - gcc
  - gxx
  - libhwy
  - libiconv
  - ninja
  - nlohmann_json
  - pkg-config
  - python
  - sysroot_linux-64=2.28 # That of RHEL 8.
  - tomlplusplus
  - xxhash
  - zlib
  - zstd
  # For the tests.
  - gmock
  - groff
  - gtest
  - make
  - muparser
  - numpy
  - pytest
  - rapidcheck
