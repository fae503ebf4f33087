// What an emitter returns.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

namespace dsl::detail {

struct KernelSource {
  std::string text;           ///< the whole translation unit
  std::size_t kernel_at = 0;  ///< where the prelude ends
};

/// Sources that have this line, and are the same up to it, may share a run of the compiler.
inline constexpr std::string_view end_of_shared_prelude = "// The prelude ends here.\n";

inline KernelSource kernel_source(std::initializer_list<std::string_view> prelude,
                                  std::string_view kernel) {
  KernelSource source;
  for (const std::string_view file : prelude) source.text += file;
  source.kernel_at = source.text.size();
  source.text += kernel;
  return source;
}

/// What a GPU's assembler says of a source: the most that any of its kernels uses.
struct KernelResources {
  int registers = 0;
  int spill_bytes = 0;
  int shared_bytes = 0;
};

}  // namespace dsl::detail
