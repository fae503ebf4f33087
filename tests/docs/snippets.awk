# Turns the C++ blocks of Markdown pages into one source file. A page becomes a function, in which
# each block sees the ones before it. One with a `main` or a declaration gets a namespace.

function end_page() {
  if (depth > 0) functions = functions "void page" ++pages "() " page
  for (; depth > 0; depth--) functions = functions "}\n"
  page = ""
}

FNR == 1 { end_page() }

/^ *```cpp$/ {
  inside = 1
  block = "\n#line " FNR + 1 " \"" FILENAME "\"\n"
  next
}

inside && /^ *```$/ {
  inside = 0
  if (block ~ /int main\(/) {
    functions = functions "namespace program" ++programs " {" block "}\n"
  } else if (block ~ /DSL_PUBLIC_FUNCTION|template </) {
    functions = functions "namespace dsl::recipe {" block "}\n"
  } else {
    page = page "{" block
    depth++
  }
}

inside && /^#include/ {
  print
  $0 = ""
}

inside { block = block $0 "\n" }

END {
  end_page()
  if (pages == 0) print "#error no page has a snippet"
  print functions
}
