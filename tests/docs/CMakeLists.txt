# The manual's snippets must compile.
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
if(NOT (Eigen3_FOUND AND dlpack_FOUND))
  list(FILTER pages EXCLUDE REGEX "/integration\\.md$")
endif()
set(includes "$<TARGET_PROPERTY:sparsefuse_tests,INCLUDE_DIRECTORIES>")
if(TARGET sparsefuse_mpi)
  list(APPEND includes ${MPI_CXX_INCLUDE_DIRS})
else()
  list(FILTER pages EXCLUDE REGEX "/distributed\\.md$")
endif()
add_custom_command(
  OUTPUT snippets.cpp
  COMMAND awk -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk ${pages} > snippets.cpp
  DEPENDS snippets.awk ${pages}
  VERBATIM)
add_custom_target(snippets_source ALL DEPENDS snippets.cpp)

add_test(NAME docs.snippets
         COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only "-I$<JOIN:${includes},;-I>"
                 -include ${CMAKE_CURRENT_SOURCE_DIR}/operands.hpp snippets.cpp
         COMMAND_EXPAND_LISTS)
set_tests_properties(docs.snippets PROPERTIES LABELS unsanitized)
