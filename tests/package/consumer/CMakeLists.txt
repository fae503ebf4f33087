# A user's project. It fetches the library if it is given a URL, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(SPARSEFUSE_URL)
  include(FetchContent)
  FetchContent_Declare(sparsefuse GIT_REPOSITORY ${SPARSEFUSE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(sparsefuse)
else()
  find_package(sparsefuse 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
set_target_properties(consumer PROPERTIES UNITY_BUILD OFF)
target_link_libraries(consumer PRIVATE sparsefuse::dsl)
install(TARGETS consumer)

if(USES_MPI)
  add_executable(distributed distributed.cpp)
  target_link_libraries(distributed PRIVATE sparsefuse::mpi)
endif()

include(CTest)
add_test(NAME attention COMMAND consumer)
