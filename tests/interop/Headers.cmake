# The tests of the optional headers, each built if its library is installed. ./dev requires both.
find_package(Eigen3 3.4 QUIET CONFIG)
if(Eigen3_FOUND)
  target_sources(sparsefuse_tests PRIVATE interop/eigen_test.cpp)
  target_link_libraries(sparsefuse_tests PRIVATE Eigen3::Eigen)
endif()

find_package(dlpack QUIET CONFIG)
if(dlpack_FOUND)
  target_sources(sparsefuse_tests PRIVATE interop/dlpack_test.cpp)
  target_link_libraries(sparsefuse_tests PRIVATE dlpack::dlpack)
  if(SPARSEFUSE_HAS_CUDA)
    target_sources(sparsefuse_tests PRIVATE interop/dlpack_streams_test.cpp)
  endif()

  # Debian's header is 0.6. Given a folder with a later one, the tests use that, and a small program
  # keeps to the system's.
  if(DEFINED ENV{SPARSEFUSE_TEST_DLPACK_1})
    target_include_directories(sparsefuse_tests SYSTEM BEFORE PRIVATE $ENV{SPARSEFUSE_TEST_DLPACK_1})
    target_sources(sparsefuse_tests PRIVATE interop/dlpack_versioned_test.cpp)
    if(NOT SPARSEFUSE_SANITIZE)
      add_executable(dlpack_round_trip interop/dlpack_round_trip.cpp)
      target_link_libraries(dlpack_round_trip PRIVATE sparsefuse::dsl dlpack::dlpack)
      target_compile_options(dlpack_round_trip PRIVATE -O0)
      sparsefuse_warnings(dlpack_round_trip)
      add_test(NAME interop.system_dlpack COMMAND dlpack_round_trip)
    endif()
  endif()
endif()
