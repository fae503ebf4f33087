# Defines sparsefuse::amd: SuiteSparse's minimum degree ordering, which has a BSD licence. Releases
# before 7 have no CMake package.
if(NOT TARGET sparsefuse::amd)
  find_path(SPARSEFUSE_AMD_INCLUDE_DIR amd.h PATH_SUFFIXES suitesparse REQUIRED)
  find_library(SPARSEFUSE_AMD_LIBRARY amd REQUIRED)
  add_library(sparsefuse::amd INTERFACE IMPORTED)
  target_include_directories(sparsefuse::amd INTERFACE ${SPARSEFUSE_AMD_INCLUDE_DIR})
  target_link_libraries(sparsefuse::amd INTERFACE ${SPARSEFUSE_AMD_LIBRARY})
endif()
