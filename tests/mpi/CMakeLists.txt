file(GLOB sources CONFIGURE_DEPENDS *.cpp)
if(NOT SPARSEFUSE_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "/gpu[^/]*$")
endif()
set(fixtures allocations gpu process tensors)
list(TRANSFORM fixtures REPLACE ".+" "../fixtures/\\0.cpp")

# All are one batch. The oracle comes first, as its names would shadow those that tests import.
add_executable(sparsefuse_mpi_tests ${fixtures} ${sources})
target_include_directories(sparsefuse_mpi_tests PRIVATE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(sparsefuse_mpi_tests PRIVATE sparsefuse::mpi sparsefuse_oracle GTest::gmock
                      sparsefuse::openmp nlohmann_json::nlohmann_json)
target_compile_definitions(sparsefuse_mpi_tests PRIVATE
                           SPARSEFUSE_TEST_BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(sparsefuse_mpi_tests PRIVATE -O0)
sparsefuse_warnings(sparsefuse_mpi_tests)
set_target_properties(sparsefuse_mpi_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

if(SPARSEFUSE_HAS_CUDA)
  target_link_libraries(sparsefuse_mpi_tests PRIVATE sparsefuse_emulator)
  target_include_directories(sparsefuse_mpi_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(sparsefuse_mpi_tests PRIVATE SPARSEFUSE_TESTS_HAVE_A_GPU=1)
endif()

foreach(ranks 1 2 3)
  add_mpi_test(mpi.ranks${ranks} ${ranks} sparsefuse_mpi_tests --gtest_brief=1 --gtest_filter=-Huge*)
endforeach()
add_mpi_test(mpi.huge 2 sparsefuse_mpi_tests --gtest_brief=1 --gtest_filter=Huge*)
set_tests_properties(mpi.huge PROPERTIES LABELS large)

# The ranks' wiring is the emulator's, even beside a GPU.
set_property(TEST mpi.ranks1 mpi.ranks2 mpi.ranks3 APPEND PROPERTY ENVIRONMENT
             SPARSEFUSE_TEST_GPU=emulated)
