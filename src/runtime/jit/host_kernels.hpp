// Generated CPU kernels: from memory, from the disk cache, or from the compiler.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "codegen/prelude/abi.hpp"
#include "codegen/prelude/tiles/tile_abi.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

class HostKernel final : public Kernel {
 public:
  /// Throws `CompileError` if the shared object does not load.
  HostKernel(const std::filesystem::path& library, std::string_view key);

  void (*sweep)(const prelude::KernelArguments&, const prelude::Tile&) = nullptr;
  /// The same entry, if it is a tile kernel.
  void (*strip)(prelude::StripWork&) = nullptr;
  /// Null if the kernel stores no scalar.
  void (*finish)(const prelude::KernelArguments&, const void* totals) = nullptr;

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

std::vector<KernelPtr> load_host_kernels(std::span<const std::string> sources);

}  // namespace dsl::detail
