// Kernels that belong to no plan. Each module is compiled on first use, and then stays loaded.
#pragma once

#include <boost/core/demangle.hpp>
#include <string>
#include <type_traits>
#include <typeinfo>

#include "codegen/cuda/cuda_item_kernels.hpp"
#include "codegen/prelude/patterns/index_abi.hpp"
#include "ir/gpu_work.hpp"
#include "runtime/cuda/driver/gpu_kernel.hpp"
#include "runtime/cuda/gpu_queue.hpp"
#include "support/never_destroyed.hpp"

namespace dsl::detail {

/// It must never be destroyed, as the driver may be gone at exit.
class FixedKernels {
 public:
  explicit FixedKernels(std::string source) : source_(std::move(source)) {}

  GpuEntry entry(const GpuQueue& queue, const char* name) const;
  void launch(const GpuQueue& queue, const char* name, Index blocks, void* arguments) const {
    entry(queue, name).launch(blocks, arguments);
  }

 private:
  std::string source_;
  DeviceCopies modules_;
};

/// A kernel of the module that `Emit` writes.
template <KernelSource (*Emit)()>
GpuEntry fixed_entry(const GpuQueue& queue, const char* name) {
  return never_destroyed([] { return FixedKernels(Emit().text); }).entry(queue, name);
}

template <class Body>
const std::string& kernel_name_of() {
  return never_destroyed([] {
    const std::string qualified = boost::core::demangle(typeid(Body).name());
    return qualified.substr(qualified.rfind(':') + 1);
  });
}

/// Files of the prelude, each after those that it includes.
template <const std::string_view&... Texts>
struct PreludeFiles {
  static std::string text() { return (std::string(Texts) + ...); }
};

/// A module of the `Bodies`, which are structures that the `Files` define.
template <class Files, class... Bodies>
struct ItemKernelsIn {
  /// Has the GPU call `body(item)` for each item, in a thread of its own.
  template <class Body>
    requires(std::is_same_v<Body, Bodies> || ...)
  static void for_each(const GpuQueue& queue, Index items, const Body& body) {
    if (items == 0) return;
    prelude::ItemArguments<Body> arguments{items, body};
    kernels().launch(queue, kernel_name_of<Body>().c_str(), blocks_for_threads(items), &arguments);
  }

 private:
  static const FixedKernels& kernels() {
    return never_destroyed([] {
      return FixedKernels(emit_cuda_item_kernels(Files::text(), {kernel_name_of<Bodies>()...}));
    });
  }
};

template <const std::string_view& Text, class... Bodies>
using ItemKernels = ItemKernelsIn<PreludeFiles<Text>, Bodies...>;

}  // namespace dsl::detail
