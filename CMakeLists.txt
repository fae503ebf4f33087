cmake_minimum_required(VERSION 3.25)
project(sparsefuse VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Sparse, dense and batched linear algebra, planned and fused")

if(PROJECT_IS_TOP_LEVEL)  # otherwise this option is the enclosing project's
  option(BUILD_TESTING "Build the tests and examples" ON)
endif()
option(SPARSEFUSE_INSTALL "Install the library, its headers and its package" ${PROJECT_IS_TOP_LEVEL})
option(SPARSEFUSE_WERROR "Treat warnings in this project's code as errors" OFF)
option(SPARSEFUSE_CUDA "Build the CUDA backend if a toolkit is found" ON)
option(SPARSEFUSE_MPI "Build sparsefuse::mpi if MPI is found" ON)
option(SPARSEFUSE_PYTHON "Build the Python package" OFF)
set(SPARSEFUSE_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_EXTENSIONS OFF)

# Warnings for this project's own targets. They never reach a consumer.
function(sparsefuse_warnings target)
  if(PROJECT_IS_TOP_LEVEL OR SPARSEFUSE_WERROR)
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow
                           $<$<BOOL:${SPARSEFUSE_WERROR}>:-Werror>)
  endif()
  # g++ 12 sees faulty copies in plain uses of std::string, std::vector and Boost's small_vector.
  # The sanitizers check those.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    target_compile_options(${target} PRIVATE -Wno-restrict -Wno-array-bounds -Wno-stringop-overflow
                           -Wno-stringop-overread)
  endif()
endfunction()

# CMake's prologue would hide precompiled headers from warnings and from clang-tidy.
set(CMAKE_PCH_PROLOGUE "")

# As target_precompile_headers, in the presets' builds. A compiler cache does better without.
function(sparsefuse_precompile target)
  if(PROJECT_IS_TOP_LEVEL AND CMAKE_UNITY_BUILD AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    target_precompile_headers(${target} ${ARGN})
  endif()
endfunction()

find_package(fmt 9 REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
include(cmake/OpenMPRuntime.cmake)
include(cmake/Blas.cmake)
include(cmake/Amd.cmake)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SPARSEFUSE_ARCHIVES REQUIRED IMPORTED_TARGET zlib libzip>=1.6 libarchive)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
include(cmake/FindCudaHeaders.cmake)
if(SPARSEFUSE_MPI)
  include(cmake/Mpi.cmake)
endif()

add_subdirectory(src)
if(SPARSEFUSE_INSTALL)
  include(cmake/Install.cmake)
endif()

# What is EXCLUDE_FROM_ALL is built only when asked for by name, as ./dev demo and ./dev bench do.
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/Archive.cmake)
  include(tests/mpi/Launch.cmake)
  if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(examples)
    add_subdirectory(tests)
    add_subdirectory(tests/package)
  else()
    add_subdirectory(examples EXCLUDE_FROM_ALL)
  endif()
  add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
  if(OpenMP_CXX_FOUND)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
  endif()
endif()

if(SPARSEFUSE_PYTHON)
  add_subdirectory(python)
endif()
