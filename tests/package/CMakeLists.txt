add_test(NAME package.find_package
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check find_package ${CMAKE_CXX_COMPILER}
                 ${PROJECT_BINARY_DIR})
set(settings CMAKE_GENERATOR=${CMAKE_GENERATOR} "LDFLAGS=${CMAKE_EXE_LINKER_FLAGS}"
             "CMAKE_PREFIX_PATH=$<JOIN:${CMAKE_PREFIX_PATH},:>")
set_tests_properties(package.find_package PROPERTIES ENVIRONMENT "${settings}")

# Never built here: this gives clang-tidy and editors a compile command.
add_library(package_consumer OBJECT EXCLUDE_FROM_ALL consumer/main.cpp)
target_link_libraries(package_consumer PRIVATE sparsefuse::dsl)
sparsefuse_warnings(package_consumer)
if(TARGET sparsefuse_mpi)
  add_library(package_mpi_consumer OBJECT EXCLUDE_FROM_ALL consumer/distributed.cpp)
  target_link_libraries(package_mpi_consumer PRIVATE sparsefuse::mpi)
  sparsefuse_warnings(package_mpi_consumer)
endif()

foreach(setting BLA_SIZEOF_INTEGER=8 BLA_VENDOR=Intel10_64ilp)
  add_test(NAME package.refuses_${setting}
           COMMAND ${CMAKE_COMMAND} -D${setting} -P ${PROJECT_SOURCE_DIR}/cmake/Blas.cmake)
  set_tests_properties(package.refuses_${setting} PROPERTIES
                       PASS_REGULAR_EXPRESSION "needs a BLAS with 32-bit integers")
endforeach()
