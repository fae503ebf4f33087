# Installs the build, moves the prefix, and builds and runs a separate project against it.
function(run)
  cmake_parse_arguments(PARSE_ARGV 0 run "" "" "")  # unlike ARGN, keeps lists within arguments
  execute_process(COMMAND ${run_UNPARSED_ARGUMENTS} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD_DIR} --config "${CONFIG}" --prefix ${SCRATCH}/installed)
file(RENAME ${SCRATCH}/installed "${SCRATCH}/moved prefix")

set(ENV{SPARSEFUSE_CACHE_DIR} ${SCRATCH}/kernels)
run(${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_LIST_DIR}/consumer ${SCRATCH}/consumer
    --build-generator ${GENERATOR}
    --build-options -DCMAKE_CXX_COMPILER=${CXX}
                    "-DCMAKE_PREFIX_PATH=${SCRATCH}/moved prefix;${DEPENDENCY_PREFIXES}"
    --test-command consumer)
