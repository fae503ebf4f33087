// SDDMM, SpMM and SpMV as the emulated cuSPARSE sees them: their rules and their arithmetic.
#pragma once

#include <cusparse.h>

#include <cstdint>
#include <string>

namespace sparsefuse_test::emulator {

struct CsrMatrix {
  std::int64_t rows, cols, entries;
  const void* offsets;
  const void* columns;
  void* values;
  bool wide;
  cudaDataType type;
};

/// A vector is one column.
struct DenseMatrix {
  std::int64_t rows, cols, ld;
  void* values;
  cudaDataType type;
  cusparseOrder_t order;
};

enum class SparseRoutine { sddmm, spmm, spmv };

/// SDDMM is `sparse = op(first) * op(second)`. The others are `second = op(sparse) * op(first)`.
/// Each function throws a `Violation` where cuSPARSE would or might go wrong.
struct SparseProduct {
  /// Looks at no array.
  void check_shapes() const;
  void check_arrays() const;
  /// All that the size of the workspace may depend on.
  std::string signature() const;
  std::size_t workspace_size() const;
  /// Also refuses a workspace that overlaps an operand.
  void check_workspace(const void* workspace) const;
  /// Needs a `DeviceAccess`, as does `run`.
  std::string pattern_digest() const;
  void run() const;

  SparseRoutine routine;
  cusparseOperation_t op_a, op_b;
  CsrMatrix sparse;
  DenseMatrix first, second;
  const void* alpha;
  const void* beta;
  cudaDataType type;
  int algorithm;
};

}  // namespace sparsefuse_test::emulator
