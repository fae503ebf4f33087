// Kernel text, compiled by the host compiler and loaded into this process. Not thread-safe.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "emulator/kernel_abi.hpp"

namespace sparsefuse_test::emulator {

struct KernelDeclaration {
  std::string name;
  /// The arguments of `__launch_bounds__`, or "".
  std::string bounds;
};

std::vector<KernelDeclaration> kernels_in(std::string_view source);

/// Fixes the cache folder and the compiler's PATH, before any test changes the environment.
void remember_host_environment();

/// Compiles the source unless it is cached. It stays loaded for good. Throws a `Violation`.
const KernelEntry& load_kernel(const std::string& source, const std::string& name, bool optimized);

}  // namespace sparsefuse_test::emulator
