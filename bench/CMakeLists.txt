# The programs that run.py drives: `bench_product` is SparseFuse's, and `bench_all` adds the peers'.
set(SPARSEFUSE_PEERS "" CACHE PATH "The prefix that holds MKL, GraphBLAS and Eigen")

add_custom_target(bench_product)
add_custom_target(bench_all)
add_dependencies(bench_all bench_product)

function(add_bench_program group name source)
  add_executable(bench_${name} ${source})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_compile_features(bench_${name} PRIVATE cxx_std_20)
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR}/bench
                             ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  sparsefuse_warnings(bench_${name})
  add_dependencies(${group} bench_${name})
endfunction()

add_bench_program(bench_product sparsefuse workers/sparsefuse.cpp sparsefuse::dsl)
target_sources(bench_sparsefuse PRIVATE workers/graph_operations.cpp workers/tile_operations.cpp)
target_sources(bench_sparsefuse PRIVATE workers/decomposition_operations.cpp)
target_link_libraries(bench_sparsefuse PRIVATE nlohmann_json::nlohmann_json)
add_bench_program(bench_all sparsefuse_everyday everyday/sparsefuse.cpp sparsefuse::dsl)
add_bench_program(bench_all sparsefuse_solvers solvers/sparsefuse.cpp sparsefuse::dsl)
add_bench_program(bench_product latency latency/probe.cpp sparsefuse::dsl)
add_bench_program(bench_product lowerings lowerings.cpp sparsefuse::dsl)
add_bench_program(bench_product storage storage.cpp sparsefuse::dsl)
add_bench_program(bench_product read_file files/read_file.cpp sparsefuse::dsl)
add_bench_program(bench_product read_time workers/read_time.cpp OpenMP::OpenMP_CXX)
target_compile_options(bench_read_time PRIVATE -march=native)
add_bench_program(bench_product peak_rate workers/peak_rate.cpp OpenMP::OpenMP_CXX)
target_compile_options(bench_peak_rate PRIVATE -march=native -ffp-contract=fast)
add_bench_program(bench_product print_input workers/print_input.cpp sparsefuse::dsl
                  nlohmann_json::nlohmann_json)
add_bench_program(bench_all lapack workers/lapack.cpp sparsefuse::blas OpenMP::OpenMP_CXX)
target_compile_options(bench_lapack PRIVATE -march=native)

# latency.py times the compiler on these two. The targets are for clang-tidy and editors.
add_custom_target(bench_compile_times)
add_bench_program(bench_compile_times readme_example latency/readme_example.cpp sparsefuse::dsl)

if(SPARSEFUSE_PYTHON)
  add_dependencies(bench_all _core)
endif()

if(SPARSEFUSE_HAS_CUDA)
  add_subdirectory(gpu)
endif()

if(TARGET sparsefuse::mpi)
  add_bench_program(bench_all sparsefuse_mpi mpi/sparsefuse.cpp sparsefuse::mpi)
  # It must be the system's, to share SparseFuse's MPI.
  pkg_check_modules(PETSC QUIET IMPORTED_TARGET PETSc)
  if(PETSC_FOUND)
    add_bench_program(bench_all petsc mpi/petsc.cpp PkgConfig::PETSC sparsefuse::mpi_c_api)
  endif()
endif()

# A peer's worker links only what is in the prefix, its OpenMP runtime included.
function(add_peer name header)
  find_path(include_dir ${header} PATHS ${SPARSEFUSE_PEERS}/include
            PATH_SUFFIXES eigen3 suitesparse NO_DEFAULT_PATH NO_CACHE)
  if(NOT include_dir)
    message(STATUS "No ${header} in ${SPARSEFUSE_PEERS}: the ${name} worker is left out")
    return()
  endif()
  add_bench_program(bench_all ${name} workers/${name}.cpp iomp5 ${ARGN})
  target_include_directories(bench_${name} SYSTEM PRIVATE ${include_dir})
  target_link_directories(bench_${name} PRIVATE ${SPARSEFUSE_PEERS}/lib)
  target_compile_options(bench_${name} PRIVATE -march=native -fopenmp)
endfunction()

if(SPARSEFUSE_PEERS)
  add_peer(mkl mkl.h mkl_rt)
  add_peer(graphblas GraphBLAS.h graphblas)
  add_peer(eigen Eigen/Sparse)
endif()

# CHOLMOD is under the GPL, so only this module links it. A worker in Python loads that.
find_path(cholmod_include_dir cholmod.h PATHS ${SPARSEFUSE_PEERS}/include PATH_SUFFIXES suitesparse
          NO_DEFAULT_PATH NO_CACHE)
if(SPARSEFUSE_PEERS AND cholmod_include_dir)
  add_library(cholmod_calls MODULE solvers/cholmod_calls.cpp)
  target_include_directories(cholmod_calls SYSTEM PRIVATE ${cholmod_include_dir})
  target_link_directories(cholmod_calls PRIVATE ${SPARSEFUSE_PEERS}/lib)
  target_link_libraries(cholmod_calls PRIVATE cholmod)
  sparsefuse_warnings(cholmod_calls)
  add_dependencies(bench_all cholmod_calls)
endif()

if(TARGET bench_eigen)
  # g++ 12 warns about its own AVX-512 intrinsics once Eigen has inlined them.
  target_compile_options(bench_eigen PRIVATE
                         "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  add_bench_program(bench_compile_times eigen_product latency/eigen_product.cpp)
  target_include_directories(bench_eigen_product SYSTEM PRIVATE
                             $<TARGET_PROPERTY:bench_eigen,INCLUDE_DIRECTORIES>)
endif()
