# Defines sparsefuse::blas: BLAS and LAPACK with 32-bit integers. Those with 64-bit ones often have
# the same symbols, so a program cannot safely hold both.
if(NOT TARGET sparsefuse::blas)
  function(sparsefuse_find_blas)
    if(BLA_SIZEOF_INTEGER EQUAL 8 OR "${BLA_VENDOR} $ENV{BLA_VENDOR}" MATCHES "ilp")
      message(FATAL_ERROR
              "SparseFuse needs a BLAS with 32-bit integers, but BLA_SIZEOF_INTEGER or BLA_VENDOR "
              "asks for 64-bit integers. Set BLA_SIZEOF_INTEGER to 4, and choose a vendor without "
              "'ilp' in its name.")
    endif()
    set(BLA_SIZEOF_INTEGER 4)
    find_package(BLAS REQUIRED)
    find_package(LAPACK REQUIRED)
    # Not BLAS::BLAS, which an enclosing project may have defined from another search.
    add_library(sparsefuse::blas INTERFACE IMPORTED)
    target_link_libraries(sparsefuse::blas INTERFACE ${LAPACK_LIBRARIES} ${BLAS_LIBRARIES})
    target_link_options(sparsefuse::blas INTERFACE ${LAPACK_LINKER_FLAGS} ${BLAS_LINKER_FLAGS})
  endfunction()
  sparsefuse_find_blas()
endif()
