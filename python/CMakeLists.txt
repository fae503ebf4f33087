find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)
pkg_check_modules(SPARSEFUSE_XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE sparsefuse::dsl PkgConfig::SPARSEFUSE_XXHASH)
sparsefuse_warnings(_core)
set_target_properties(_core PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

if(SKBUILD)
  # The library's symbols stay inside, where they meet no other copy of it.
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
  install(TARGETS _core LIBRARY DESTINATION sparsefuse)
  return()
endif()

# A package that can be imported from the build folder, and follows edits of its Python.
set(package ${CMAKE_CURRENT_BINARY_DIR}/sparsefuse)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/sparsefuse sparsefuse/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/sparsefuse/${module} ${package}/${module} SYMBOLIC)
endforeach()
