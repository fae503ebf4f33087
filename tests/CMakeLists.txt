find_package(GTest CONFIG REQUIRED)

if(SPARSEFUSE_SANITIZE STREQUAL thread)
  include(runtime/ThreadSanitizer.cmake)
  return()
endif()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS fixtures/*.cpp property/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "_test\\.cpp$")
file(GLOB oracle_sources CONFIGURE_DEPENDS oracle/*.cpp)

list(FILTER test_sources EXCLUDE REGEX "/tests/mpi/[^/]*$")
list(FILTER test_sources EXCLUDE REGEX "/tests/interop/(eigen|dlpack.*)_test\\.cpp$")
if(NOT SPARSEFUSE_HAS_CUDA)
  list(FILTER test_sources EXCLUDE REGEX "/tests/cuda/(emulator/)?[^/]*$")
endif()

# The oracle does the tests' arithmetic, so it alone is optimised. It sees no library header.
add_library(sparsefuse_oracle OBJECT ${oracle_sources})
target_include_directories(sparsefuse_oracle PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(sparsefuse_oracle PUBLIC cxx_std_20)
target_compile_options(sparsefuse_oracle PRIVATE -O2)
sparsefuse_warnings(sparsefuse_oracle)

add_executable(sparsefuse_tests ${support_sources} ${test_sources})
target_include_directories(sparsefuse_tests PRIVATE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(sparsefuse_tests PRIVATE sparsefuse::dsl sparsefuse_oracle GTest::gmock
                      sparsefuse::openmp nlohmann_json::nlohmann_json Boost::headers)
target_compile_definitions(sparsefuse_tests PRIVATE
                           SPARSEFUSE_CXX_COMPILER="${CMAKE_CXX_COMPILER}"
                           SPARSEFUSE_TEST_BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(sparsefuse_tests PRIVATE -O0)
sparsefuse_warnings(sparsefuse_tests)
sparsefuse_precompile(sparsefuse_tests PRIVATE <filesystem> <gmock/gmock.h> fixtures/backend.hpp)

# The library, its kernels and the emulator keep these checks, which would add half to the tests' own
# compile time. A linked target's flags come last, after those that the library passes on.
if(SPARSEFUSE_SANITIZE)
  add_library(without_undefined_checks INTERFACE)
  target_compile_options(without_undefined_checks INTERFACE -fno-sanitize=undefined)
  target_link_libraries(sparsefuse_tests PRIVATE without_undefined_checks)
endif()

if(SPARSEFUSE_HAS_CUDA)
  add_subdirectory(emulator)
  target_link_libraries(sparsefuse_tests PRIVATE sparsefuse_emulator)
  target_include_directories(sparsefuse_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(sparsefuse_tests PRIVATE SPARSEFUSE_TESTS_HAVE_A_GPU=1
                             SPARSEFUSE_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
  if(EXISTS ${CUDAToolkit_INCLUDE_DIRS}/nvtx3/nvToolsExt.h)
    add_library(range_printer MODULE cuda/range_printer.cpp)
    target_include_directories(range_printer SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
    sparsefuse_warnings(range_printer)
    add_dependencies(sparsefuse_tests range_printer)
  endif()
endif()

include(interop/Headers.cmake)

# Files are compiled in batches, so their file-local names must differ.
set_target_properties(sparsefuse_oracle sparsefuse_tests PROPERTIES
                      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)

set(kernel_cache SPARSEFUSE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel_cache)

# The sanitizers skip tests of size, which would take minutes, and the generated kernels of the
# planner's suites, which are like those of the other suites.
function(unsanitized_value_tests device filter)
  set(large HubProduct.* HugeExtents.AMasked* LongProduct.IsAs* Norm.OfAnImplicit*
            SparseProductData.* SparseProductMemory.AnError*)
  if(device STREQUAL cuda)
    list(APPEND large Tiles.*)  # the random programs and GpuTileKernels have such kernels sanitized
    # These are made of kernels that other suites have.
    list(APPEND large DecompositionGradient.* Eigenpairs.* Krylov.* SolveDifferences.*)
  endif()
  set(of_the_planner Cancellation ImplicitMatrix Gradient GradientDifferences LeftOut
                     GeneratedDecompositionGradient)
  list(TRANSFORM large APPEND /${device}_*)
  list(TRANSFORM of_the_planner APPEND .*/${device}_jit)
  string(JOIN : joined ${large} ${of_the_planner})
  set(${filter} ${joined} PARENT_SCOPE)
endfunction()

if(SPARSEFUSE_HAS_CUDA)
  include(cuda/Shards.cmake)
endif()

set(left_out "*/cuda_*:Gpu*")
if(SPARSEFUSE_SANITIZE)
  unsanitized_value_tests(cpu value_tests)
  string(JOIN : left_out ${left_out} ${value_tests} *AtScale.* *AtScale/* LargeGraph.* ManyParts.*
         RandomExpressionCo* RandomExpressions.HaveTheGradients*)
endif()
configure_file(Suites.cmake.in Suites.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/Suites.cmake)

add_subdirectory(compile_errors)
add_subdirectory(docs)
if(TARGET sparsefuse_mpi)
  add_subdirectory(mpi)
endif()
