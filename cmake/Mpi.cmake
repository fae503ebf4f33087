# Defines sparsefuse::mpi_c_api if there is an MPI. The library calls only MPI's C functions.
if(NOT TARGET sparsefuse::mpi_c_api)
  find_package(MPI QUIET COMPONENTS CXX)
  if(MPI_CXX_FOUND)
    add_library(sparsefuse::mpi_c_api INTERFACE IMPORTED)
    target_link_libraries(sparsefuse::mpi_c_api INTERFACE MPI::MPI_CXX)
    # MPI_CXX_SKIP_MPICXX would take the obsolete C++ bindings from a program's other targets too.
    target_compile_definitions(sparsefuse::mpi_c_api INTERFACE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  endif()
endif()
