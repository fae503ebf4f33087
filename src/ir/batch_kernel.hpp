// The target-neutral form of a fused kernel on small matrices: a list of whole-matrix values, of
// sizes that are compiled in, computed for each member of a batch.
#pragma once

#include <boost/container/small_vector.hpp>
#include <vector>

#include "ir/library_kernels.hpp"
#include "ir/operand.hpp"

namespace dsl::detail {

/// The most rows or columns of a matrix in such a kernel.
inline constexpr Index max_small_extent = largest_plain_extent;

struct MatrixValue {
  struct Load {
    int operand = none;  ///< among the step's
    bool is_lu = false;
  };

  std::variant<Load, built_in::Map, built_in::Product, Factorization, Decomposition> source;
  Index rows = 1;
  Index cols = 1;
  boost::container::small_vector<int, 4> operands = {};
};

struct MatrixStore {
  /// In the order of an operation's results.
  enum class Part : std::uint8_t { elements, codes, vectors, right_vectors };

  bool has_codes() const { return part == Part::codes; }

  int value = none;
  int operand = none;
  Part part = Part::elements;
};

struct BatchKernel {
  DType dtype = DType::f32;
  Extent batch = 1;
  int group_size = 0;  ///< on a GPU: the threads that share a matrix
  std::vector<MatrixValue> values;
  std::vector<MatrixStore> stores;  ///< they come after all loads, so a kernel can write in place
};

}  // namespace dsl::detail
