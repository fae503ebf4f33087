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
endif()
