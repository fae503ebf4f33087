find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

# The builtins is embedded, so that the tests run without their sources.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS kernel_abi.hpp device_builtins.cuh)
file(READ kernel_abi.hpp abi)
file(READ device_builtins.cuh builtins)
string(REGEX REPLACE "#pragma once\n|#include \"[^\n]*\n" "" builtins "${abi}${builtins}")
file(CONFIGURE OUTPUT device_builtins.inc CONTENT "R\"builtins(@builtins@)builtins\"\n" @ONLY)

# Clang's sanitizer does not check the alignment of a structure that is assigned whole, which is how
# kernels load vectors. That of g++ does, and its code runs with either's runtime.
set(kernel_compiler ${CMAKE_CXX_COMPILER})
if(SPARSEFUSE_SANITIZE)
  find_program(SPARSEFUSE_GXX g++ REQUIRED)
  set(kernel_compiler ${SPARSEFUSE_GXX})
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sparsefuse_emulator STATIC ${sources})
target_include_directories(sparsefuse_emulator PRIVATE
                           .. ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(sparsefuse_emulator SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(sparsefuse_emulator PRIVATE
                      sparsefuse::dsl Boost::context sparsefuse::blas ${CMAKE_DL_LIBS})
target_compile_definitions(sparsefuse_emulator PRIVATE
                           SPARSEFUSE_CXX_COMPILER="${kernel_compiler}"
                           SPARSEFUSE_TEST_BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(sparsefuse_emulator PRIVATE -O2)
sparsefuse_warnings(sparsefuse_emulator)
set_target_properties(sparsefuse_emulator PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# These run between any two steps of a kernel, and ThreadSanitizer cannot follow their stacks.
set_source_files_properties(fiber.cpp grid.cpp PROPERTIES
                            COMPILE_OPTIONS -fno-sanitize=all SKIP_UNITY_BUILD_INCLUSION ON)
