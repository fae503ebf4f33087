# Writes OUTPUT, a source file that holds the text of each header in FILES.
# Their includes are dropped, because a kernel is one translation unit that has them all.
set(source "#include \"codegen/prelude_text.hpp\"\n\nnamespace dsl::detail::prelude_text {\n")
foreach(path IN LISTS FILES)
  cmake_path(GET path STEM name)
  file(READ "${path}" text)
  string(REGEX REPLACE "#pragma once\n|#include \"[^\n]*\n" "" text "${text}")
  string(REGEX REPLACE "\n\n\n+" "\n\n" text "${text}")
  string(APPEND source "const std::string_view ${name} = R\"block(${text}\n)block\";\n")
endforeach()
file(WRITE "${OUTPUT}" "${source}}\n")
