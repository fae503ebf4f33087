// Making and reading the tensors that solvers work on.
#pragma once

#include <span>
#include <vector>

#include "api/untyped.hpp"
#include "dsl/options.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

/// For work that is too light, or too seldom repeated, to repay a compile.
inline const Options without_compiling{.lowering = Lowering::library};

/// A tensor with the expression's values: itself, if it is one.
Untyped stored(const Untyped& expression, const Options& options = {});

inline bool is_sparse_tensor(const Untyped& matrix) {
  return matrix.term->operation.op == WrittenOp::input && is_sparse(matrix.type().kind);
}

/// An expression of the shape of `like`, which does not read it.
inline Untyped filled_like(const Untyped& like, double value) {
  return like.op(WrittenOp::ones_like) * value;
}

/// The memory of an operand of the step, as a tensor of that kind. The step's plan owns it.
Untyped operand_as_tensor(const StepContext& context, std::size_t place, Kind kind);

/// A few numbers that both a plan and the host work on. Moving them allocates nothing.
class Mirrored {
 public:
  /// The tensor is dense, and its elements follow each other.
  explicit Mirrored(const Untyped& numbers);

  /// Waits for the device.
  std::span<double> download();
  void upload();

  Untyped tensor;
  std::vector<double> on_host;

 private:
  std::vector<float> narrow_;  ///< if the tensor is of `float`
};

/// Of its values and its pattern.
Index bytes_of(const Untyped& tensor);

double epsilon_of(DType dtype);

}  // namespace dsl::detail
