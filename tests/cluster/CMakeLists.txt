troupe_test(cluster_test
  failure_test.cpp group_test.cpp leak_check.cpp leftovers_test.cpp lifetime_test.cpp
  messaging_test.cpp pressure_test.cpp services_test.cpp shutdown_test.cpp survival_test.cpp
  transport_test.cpp
  LINK Troupe::cluster RANKS 1 2 3)

# Far more ranks than cores, and a control tree with more than one level.
add_test(NAME cluster_test_16_ranks
  COMMAND ${MPIEXEC_EXECUTABLE} -n 16
          $<TARGET_FILE:cluster_test> --gtest_brief=1 --gtest_filter=*all_to_all*:*quiescence_waits*)
get_test_property(cluster_test ENVIRONMENT environment)
set_tests_properties(cluster_test_16_ranks PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")

# Between hosts, an MPI runs other code than in shared memory.
add_test(NAME cluster_test_over_tcp
  COMMAND ${MPIEXEC_EXECUTABLE} -n 2
          $<TARGET_FILE:cluster_test> --gtest_brief=1 --gtest_filter=messaging.*:pressure.*:shutdown.*)
list(APPEND environment OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo
  MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo)
set_tests_properties(cluster_test_over_tcp PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")

add_subdirectory(arrays)
