# Each example checks its own result, so running it is a test.
function(add_example_test name)
  add_test(NAME example.${name} COMMAND ${ARGN})
  set_tests_properties(example.${name} PROPERTIES
                       ENVIRONMENT "SPARSEFUSE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernels")
endfunction()

foreach(example als attention batched_solve conjugate_gradient inspect_plan multigrid pagerank
                triangle_count)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE sparsefuse::dsl)
  sparsefuse_warnings(${example})
  add_example_test(${example} ${example})
endforeach()

add_example_test(inspect_plan.dot inspect_plan --dot)
add_example_test(inspect_plan.json inspect_plan --json)

add_example_test(attention.bad_file sh -c [["$0" "$1" 2>&1 || echo "exit code $?"]]
                 $<TARGET_FILE:attention> ${CMAKE_CURRENT_LIST_FILE})
set_tests_properties(example.attention.bad_file PROPERTIES PASS_REGULAR_EXPRESSION
                     "CMakeLists.txt:1: not a Matrix Market file.*exit code 1\n")
