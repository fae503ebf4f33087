# add_mpi_test(NAME RANKS TARGET [args]): a test that runs a program on so many local ranks.
function(add_mpi_test name ranks target)
  add_test(NAME ${name} COMMAND ${PROJECT_SOURCE_DIR}/tests/mpi/launch ${ranks}
                                $<TARGET_FILE:${target}> ${ARGN})
  set(settings MPIEXEC=${MPIEXEC_EXECUTABLE}
               SPARSEFUSE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels)
  if(SPARSEFUSE_SANITIZE)
    list(APPEND settings LSAN_OPTIONS=detect_leaks=0)  # Open MPI leaks, from modules it has unloaded
  endif()
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${settings}" PROCESSORS ${ranks} TIMEOUT 600)
endfunction()
