// The target-neutral form of a fused kernel on small matrices: a list of whole-matrix values, of
// sizes that are compiled in, computed for each member of a batch.
#pragma once

#include <boost/container/static_vector.hpp>
#include <vector>

#include "dsl/detail/operation.hpp"
#include "ir/operand.hpp"

namespace dsl::detail {

/// The most rows or columns of a matrix in such a kernel.
inline constexpr Index max_small_extent = 32;

struct MatrixValue {
  Operation operation;  ///< `input` for a load; else a map, a product or a factorization
  Index rows = 1;
  Index cols = 1;
  boost::container::static_vector<int, 3> operands = {};
  int operand = none;  ///< of a load: among the step's
  bool is_lu = false;  ///< of a load
};

struct MatrixStore {
  int value = none;
  int operand = none;
  bool codes = false;  ///< a factor's codes, not its elements
};

struct BatchKernel {
  DType dtype = DType::f32;
  Index batch = 1;
  std::vector<MatrixValue> values;
  std::vector<MatrixStore> stores;  ///< they come after all loads, so a kernel can write in place
};

}  // namespace dsl::detail
