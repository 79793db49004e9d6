# troupe_pytest() adds one test, named FOLDER_STEM, for each pytest file in and below the current
# folder. The fixtures in tests/conftest.py find the built program through the environment.
function(troupe_pytest)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS test_*.py)
  set(environment
    "TROUPE_BINARY=${PROJECT_BINARY_DIR}/bin/troupe"
    "TROUPE_MPIRUN=${MPIEXEC_EXECUTABLE}"
    "PYTHONDONTWRITEBYTECODE=1")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM stem)
    add_test(NAME ${folder}_${stem} COMMAND ${TROUPE_PYTEST} -p no:cacheprovider ${file})
    set_tests_properties(${folder}_${stem} PROPERTIES TIMEOUT 900 ENVIRONMENT "${environment}")
  endforeach()
endfunction()
