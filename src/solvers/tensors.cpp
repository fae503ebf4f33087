#include "solvers/tensors.hpp"

#include <algorithm>
#include <limits>

#include "api/tensors/tensors.hpp"
#include "dsl/plan.hpp"
#include "graph/sizes/layouts.hpp"
#include "graph/sizes/shapes.hpp"

namespace dsl::detail {

Untyped stored(const Untyped& expression, const Options& options) {
  if (expression.term->operation.op == WrittenOp::input) return expression;
  TermPtr result;
  evaluate_outputs(options, std::array{Output{expression.term, nullptr}}, {&result, 1});
  return {result};
}

Untyped operand_as_tensor(const StepContext& context, std::size_t place, Kind kind) {
  const BoundOperand& operand = context.operands[place];
  Array array{nullptr, operand.data, operand.layout, nullptr, context.device};
  if (operand.pattern != nullptr) {
    array.pattern = context.patterns[context.step.operands[place].pattern];
    array.layout = row_major(stored_shape(operand));
  }
  return {make_tensor({operand.dtype, kind, operand.shape}, std::move(array))};
}

std::vector<double> download(const Untyped& tensor) {
  const Array& array = tensor.term->array;
  return with_compute_type(tensor.type().dtype, [&]<class T>(T) {
    std::vector<T> values(element_count(tensor.shape()));
    queue_for(array.device)
        .copy_to_host(values.data(), array.data, std::ssize(values) * Index{sizeof(T)});
    return std::vector<double>(values.begin(), values.end());
  });
}

void upload(const Untyped& tensor, std::span<const double> values) {
  const Array& array = tensor.term->array;
  with_compute_type(tensor.type().dtype, [&]<class T>(T) {
    const std::vector<T> rounded(values.begin(), values.end());
    queue_for(array.device)
        .copy_from_host(array.data, rounded.data(), std::ssize(rounded) * Index{sizeof(T)});
  });
}

Index bytes_of(const Untyped& tensor) {
  const Shape& shape = tensor.shape();
  const PatternPtr& pattern = tensor.term->array.pattern;
  const Index each = size_of(tensor.type().dtype);
  return pattern ? pattern->bytes() + shape.batch * pattern->entries() * each
                 : element_count(shape) * each;
}

double epsilon_of(DType dtype) {
  return with_compute_type(dtype,
                           []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
}

}  // namespace dsl::detail
