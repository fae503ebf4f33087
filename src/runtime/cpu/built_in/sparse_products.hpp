// The numeric phase of sparse times sparse. Terms are added in double, in the order of the inner
// index, so every accumulator and thread count gives the same bits.
#pragma once

#include "runtime/backend.hpp"
#include "runtime/cpu/built_in/built_in.hpp"

namespace dsl::detail {

/// An `spgemm`.
std::unique_ptr<BoundStep> bind_product_by_rows(const StepContext& context);
/// A `masked_spgemm` or its sum.
std::unique_ptr<BoundStep> bind_product_by_dots(const StepContext& context);

std::unique_ptr<BoundStep> bind_semiring_by_rows(const built_in::SemiringProduct& kernel,
                                                 const StepContext& context);

/// The values of one matrix of a sparse operand.
template <class T>
struct EntryValues {
  EntryValues(const BoundOperand& operand, Index batch)
      : data(operand.as<T>() + batch * operand.layout.batch), stride(operand.layout.row) {}

  T& operator[](Index entry) const { return data[entry * stride]; }

  T* data;
  Index stride;
};

/// Sparse times a dense column, to a dense column.
void multiply_short_rows(Operands operands);

std::unique_ptr<BoundStep> bind_scattered_product(SemiringTerms terms, const StepContext& context);

}  // namespace dsl::detail
