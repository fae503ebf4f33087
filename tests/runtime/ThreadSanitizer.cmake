# Under ThreadSanitizer, only the tests with several threads are built. A report fails its process.
add_executable(sparsefuse_tests runtime/concurrency_test.cpp fixtures/main.cpp fixtures/gpu.cpp
               fixtures/process.cpp)
target_include_directories(sparsefuse_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sparsefuse_tests PRIVATE sparsefuse::dsl GTest::gmock)
target_compile_definitions(sparsefuse_tests PRIVATE
                           SPARSEFUSE_TEST_BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
sparsefuse_warnings(sparsefuse_tests)

# A skipped test would mean that the sanitizer is not watching.
add_test(NAME tsan.concurrency COMMAND sparsefuse_tests)
set_tests_properties(tsan.concurrency PROPERTIES FAIL_REGULAR_EXPRESSION SKIPPED)
