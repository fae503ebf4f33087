// What the tensor factories and accessors share.
#pragma once

#include <string>

#include "api/tensors/shards.hpp"
#include "api/terms.hpp"
#include "dsl/detail/tensor_calls.hpp"
#include "runtime/device_tensors.hpp"

namespace dsl::detail {

TermPtr make_tensor(const Type& type, Array array);

/// A tensor with new storage. It is sparse if it is given a pattern.
TermPtr new_tensor(const Type& type, Device device, Contents contents,
                   PatternPtr pattern = nullptr);

/// The same, with the shape, pattern, device and distribution of a tensor.
TermPtr new_tensor_like(const Term& like, DType dtype, Contents contents);

/// A sparse tensor of arrays that a GPU made.
TermPtr sparse_tensor_of(const Type& type, SparseArrays arrays);

/// Writes to a new tensor, on its device.
void fill_elements(const Term& tensor, const Elements& elements);

/// Checks the shape and the device, and that the row offsets will fit.
void check_sparse_type(const Type& type, Device device);

/// The tensor as kernels see it.
BoundOperand operand_of(const Term& tensor);

/// Throws `Error` unless the device can read elements at `data`.
void check_pointer(std::string_view call, const void* data, Index element_size, Device device);

/// A stored element, from any device.
double stored_element(const Term& tensor, Index k, Index i, Index j);

/// The tensor if it is on the host, else a copy there.
TermPtr on_host(const Term& tensor);

/// Its name, or else `otherwise`.
inline std::string_view name_or(const Term& term, std::string_view otherwise) {
  return term.name.empty() ? otherwise : term.name;
}

inline bool is_reordered_view(const Term& term) {
  return term.operation.op != WrittenOp::input && term.array.read_only;
}

void check_writable(const Term& tensor);
/// Throws unless `value` can be written to the part of the target that has this type.
void check_assignment(const Term& target, const Type& to, const Term& value);

/// A copy in another element type.
TermPtr converted(const TermPtr& tensor, DType dtype);

}  // namespace dsl::detail
