# libFuzzer programs. ./dev fuzz builds this folder alone, with clang: the parsers need nothing else
# of the library. Within the whole project, the targets are only for clang-tidy and editors.
cmake_minimum_required(VERSION 3.25)
project(sparsefuse_fuzz LANGUAGES CXX)

find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SPARSEFUSE_ARCHIVES REQUIRED IMPORTED_TARGET zlib libzip libarchive)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

add_library(fuzzed_parsers STATIC small_machine.cpp)
target_compile_features(fuzzed_parsers PUBLIC cxx_std_20)
target_include_directories(fuzzed_parsers PUBLIC ${root}/include ${root}/src)
target_link_libraries(fuzzed_parsers PUBLIC fmt::fmt nlohmann_json::nlohmann_json PkgConfig::SPARSEFUSE_ARCHIVES)
target_compile_options(fuzzed_parsers PUBLIC -Wall -Wextra -Wpedantic -Wshadow)

if(PROJECT_IS_TOP_LEVEL)
  file(GLOB_RECURSE parsers CONFIGURE_DEPENDS ${root}/src/io/*.cpp)
  list(FILTER parsers EXCLUDE REGEX "/(assemble|file|read|resources|write[^/]*)\\.cpp$")
  target_sources(fuzzed_parsers PRIVATE ${parsers})
  set(checks -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(fuzzed_parsers PUBLIC -O1 -g1 ${checks})
  target_link_options(fuzzed_parsers PUBLIC ${checks})
endif()

foreach(name archive edge_list matrix_market npy npz safetensors)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_parsers)
endforeach()
