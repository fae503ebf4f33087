// The tensors that a GPU makes for itself. The host learns only counts and flags.
#pragma once

#include <functional>

#include "codegen/prelude/tensors/tensor_abi.hpp"
#include "runtime/backend.hpp"

namespace dsl::detail {

/// What to put in `count` elements that are `stride` apart.
struct Elements {
  Index count = 0, stride = 1;
  prelude::Filling filling = prelude::Filling::constant;
  double constant = 0;
  std::uint64_t key = 0;  ///< of random ones, whose stride is 1
};

/// Entries in any order.
struct Triplets {
  IndexArray rows, cols;
  BoundOperand values;  ///< a column, on the device
  /// Throws, for the first entry that is out of range.
  std::function<void(Index entry, Index i, Index j)> refuse;
};

struct SparseArrays {
  PatternPtr pattern;
  std::shared_ptr<void> values;
};

/// Each function gives what the host's own gives, bit for bit.
class DeviceTensors {
 public:
  virtual ~DeviceTensors() = default;

  virtual void fill(void* data, DType dtype, const Elements& elements) const = 0;

  virtual SparseArrays from_triplets(const Shape& shape, DType dtype,
                                     const Triplets& triplets) const = 0;
  virtual SparseArrays nonzeros(const BoundOperand& matrix) const = 0;
  virtual SparseArrays largest(const BoundOperand& matrix, Index count) const = 0;
  /// `lists` is a packed result of `row_top`.
  virtual SparseArrays from_top_lists(const Shape& shape, DType dtype,
                                      const BoundOperand& lists) const = 0;
  /// `columns` is on the host.
  virtual void argmax_of_rows(const BoundOperand& matrix, std::span<Index> columns) const = 0;
};

/// Null for the CPU.
inline const DeviceTensors* tensors_on(Device device) { return queue_for(device).tensors(); }

}  // namespace dsl::detail
