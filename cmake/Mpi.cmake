# Defines sparsefuse::mpi_c_api if there is an MPI. The library calls only MPI's C functions.
if(NOT TARGET sparsefuse::mpi_c_api)
  if(NOT TARGET MPI::MPI_CXX)  # else the program has found it, in its own way
    set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out MPI's obsolete C++ bindings")
    find_package(MPI QUIET COMPONENTS CXX)
  endif()
  if(MPI_CXX_FOUND)
    add_library(sparsefuse::mpi_c_api INTERFACE IMPORTED)
    target_link_libraries(sparsefuse::mpi_c_api INTERFACE MPI::MPI_CXX)
  endif()
endif()
