// How an expression is planned.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace dsl {

/// What the steps of a plan are made of.
enum class Lowering {
  automatic,  ///< `jit`, unless the work is too small to repay a compile or there is no compiler
  jit,        ///< fused, generated kernels wherever one exists, or a `CompileError`
  library,    ///< one library call or built-in kernel per operation
};

/// The optional first argument of `eval`, `compile` and `explain`.
struct Options {
  /// Whether steps are generated, or calls to libraries.
  Lowering lowering = Lowering::automatic;
  /// `false` computes the expression as written.
  bool rewrite = true;
  /// Bytes for results and temporaries. By default, what the device or container has free.
  std::optional<std::size_t> memory_limit = std::nullopt;
  /// For `explain` only: "cpu", or a GPU such as "sm_90", which need not be there. By default, the
  /// machine that holds the operands.
  std::string target = {};
};

}  // namespace dsl
