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

Mirrored::Mirrored(const Untyped& numbers)
    : tensor(numbers),
      on_host(element_count(numbers.shape())),
      narrow_(numbers.type().dtype == DType::f32 ? on_host.size() : 0) {}

std::span<double> Mirrored::download() {
  const Array& array = tensor.term->array;
  queue_for(array.device)
      .copy_to_host(narrow_.empty() ? static_cast<void*>(on_host.data()) : narrow_.data(),
                    array.data, bytes_of(tensor));
  std::ranges::copy(narrow_, on_host.begin());
  return on_host;
}

void Mirrored::upload() {
  const Array& array = tensor.term->array;
  for (std::size_t at = 0; at < narrow_.size(); ++at) narrow_[at] = static_cast<float>(on_host[at]);
  queue_for(array.device)
      .copy_from_host(array.data,
                      narrow_.empty() ? static_cast<void*>(on_host.data()) : narrow_.data(),
                      bytes_of(tensor));
}

Index bytes_of(const Untyped& tensor) {
  if (tensor.term->array.shard) return bytes_of({own_elements(*tensor.term)});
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
