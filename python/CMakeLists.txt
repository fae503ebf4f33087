find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir ERROR_QUIET
                OUTPUT_VARIABLE installed_by_pip OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED HINTS ${installed_by_pip})
pkg_check_modules(SPARSEFUSE_XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE sparsefuse::dsl PkgConfig::SPARSEFUSE_XXHASH)
target_compile_definitions(_core PRIVATE SPARSEFUSE_VERSION="${PROJECT_VERSION}")
sparsefuse_warnings(_core)
set_target_properties(_core PROPERTIES UNITY_BUILD_BATCH_SIZE 0)

if(SKBUILD)
  # The library's symbols stay inside, where they meet no other copy of it.
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(_core PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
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

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  set(environment PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}
                  SPARSEFUSE_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/kernel_cache)
  set(pytest_ran_nothing 5)  # as when the file needs PyTorch, and there is none
  file(GLOB test_files CONFIGURE_DEPENDS tests/test_*.py)
  foreach(file IN LISTS test_files)
    string(REGEX REPLACE ".*/test_(.*)\\.py" "python.\\1" name ${file})
    add_test(NAME ${name} COMMAND ${Python_EXECUTABLE} -m pytest -q -p no:cacheprovider ${file})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}"
                         SKIP_RETURN_CODE ${pytest_ran_nothing})
  endforeach()
endif()
