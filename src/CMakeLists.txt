# Makes the target sparsefuse::NAME, with what both libraries share.
function(sparsefuse_library target name)
  add_library(sparsefuse::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    DEFINE_SYMBOL "")  # so that the static and the shared library have the same objects
  if(NOT PROJECT_IS_TOP_LEVEL)
    set_target_properties(${target} PROPERTIES SYSTEM ON)  # a consumer's warnings skip the headers
  endif()
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  # As in generated kernels: a value computed twice has the same bits, and NaN is NaN, whatever
  # flags an enclosing project has.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-fast-math -fno-math-errno
                         -fno-semantic-interposition -fopenmp-simd)
  sparsefuse_warnings(${target})
  sparsefuse_precompile(${target} PRIVATE <algorithm> <boost/container/small_vector.hpp>
    <boost/container/static_vector.hpp> <filesystem> <fmt/format.h> <fmt/ranges.h> <functional>
    <map> <memory> <mutex> <optional> <set> <span> <unordered_map> <vector>)
  if(CMAKE_UNITY_BUILD_BATCH_SIZE GREATER 8)
    # Large batches join unrelated files, whose parameters then shadow each other's constants.
    target_compile_options(${target} PRIVATE -Wno-shadow)
  endif()
endfunction()

file(GLOB_RECURSE prelude_files CONFIGURE_DEPENDS codegen/prelude/*)
add_custom_command(
  OUTPUT prelude_text.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${prelude_files}"
          -DOUTPUT=prelude_text.cpp -P ${PROJECT_SOURCE_DIR}/cmake/EmbedPrelude.cmake
  DEPENDS ${prelude_files} ${PROJECT_SOURCE_DIR}/cmake/EmbedPrelude.cmake
  COMMENT "Embedding the kernels' prelude"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "^${CMAKE_CURRENT_SOURCE_DIR}/mpi/")
if(SPARSEFUSE_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "/runtime/cuda/absent\\.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "/runtime/cuda/([a-z_]+/)?[^/]*$")
  list(APPEND sources runtime/cuda/absent.cpp)
endif()
add_library(sparsefuse ${sources} ${CMAKE_CURRENT_BINARY_DIR}/prelude_text.cpp)
sparsefuse_library(sparsefuse dsl)

target_compile_features(sparsefuse PUBLIC cxx_std_20)
target_include_directories(sparsefuse PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(sparsefuse
  PUBLIC fmt::fmt Boost::headers
  PRIVATE sparsefuse::openmp sparsefuse::blas sparsefuse::amd PkgConfig::SPARSEFUSE_ARCHIVES
          ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
if(SPARSEFUSE_HAS_CUDA)
  # Only the headers: the driver and the libraries are loaded on first use, from the system's
  # library path or else from this toolkit.
  target_include_directories(sparsefuse SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_compile_definitions(sparsefuse PRIVATE SPARSEFUSE_TOOLKIT_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
endif()

if(SPARSEFUSE_SANITIZE)
  target_compile_options(sparsefuse PUBLIC
    -fsanitize=${SPARSEFUSE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(sparsefuse PUBLIC -fsanitize=${SPARSEFUSE_SANITIZE})
  # Like the rest, Boost's SHA-1 of each kernel would be a tenth of the tests' time.
  set_source_files_properties(runtime/jit/digest.cpp PROPERTIES
                              COMPILE_OPTIONS "-O2;-fno-sanitize=all"
                              SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# Generated kernels get the library's sanitizers, however those were asked for.
string(REGEX MATCHALL "-fsanitize=[^ ]+" sanitizers "${CMAKE_CXX_FLAGS}")
list(TRANSFORM sanitizers REPLACE "-fsanitize=" "")
list(APPEND sanitizers ${SPARSEFUSE_SANITIZE})
list(JOIN sanitizers "," sanitizers)
set(sanitizers_definition "SPARSEFUSE_SANITIZERS=\"${sanitizers}\"")
target_compile_definitions(sparsefuse PRIVATE ${sanitizers_definition}
  # For the tests.
  INTERFACE "$<BUILD_INTERFACE:$<$<BOOL:${PROJECT_IS_TOP_LEVEL}>:${sanitizers_definition}>>")
if(sanitizers)
  set(build_compiler "${CMAKE_CXX_COMPILER}")
else()
  set(build_compiler "")
endif()
target_compile_definitions(sparsefuse PRIVATE SPARSEFUSE_BUILD_COMPILER="${build_compiler}")

if(TARGET sparsefuse::mpi_c_api)
  add_subdirectory(mpi)
endif()
