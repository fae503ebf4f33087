# Defines sparsefuse::openmp, the OpenMP runtime without the compiler's flag. The library calls only
# entry points that every runtime has, so it takes the compiler's own, which the program's regions
# use too. Clang often comes with none, and then GCC's serves.
if(NOT TARGET sparsefuse::openmp)
  find_package(OpenMP QUIET COMPONENTS CXX)
  add_library(sparsefuse::openmp INTERFACE IMPORTED)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(sparsefuse::openmp INTERFACE ${OpenMP_CXX_LIBRARIES})
  else()
    target_link_libraries(sparsefuse::openmp INTERFACE gomp pthread)
  endif()
endif()
