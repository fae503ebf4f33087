// The copy of a sparse operand that a vendor's solver is given.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/cuda/gpu_queue.hpp"

namespace dsl::detail {

/// Which entries of a square matrix are taken, and where they go.
struct Selection {
  enum class Part : std::uint8_t { whole, lower, upper };
  enum class Place : std::uint8_t { same, transposed, both };

  Part part = Part::whole;
  Place place = Place::same;
};

/// A batch in CSR form on the GPU. It has only the entries that are to be read, and every diagonal
/// one, so nothing depends on how the vendor treats others.
struct SolverMatrix {
  enum class Indices : bool { shared, block_diagonal };

  /// Its values start as those of the identity. Throws `MemoryError`.
  SolverMatrix(const GpuQueue& queue, const Pattern& pattern, Selection selection, DType type,
               Index matrices, Indices indices);

  DType dtype;
  Index batch;
  Index rows, entries = 0;  ///< of one matrix
  Index bytes = 0;
  bool wide = false, wide_sources;
  std::shared_ptr<void> offsets, columns, values;
  std::shared_ptr<void> sources;  ///< for each entry of one matrix: the operand's entry, or -1
};

}  // namespace dsl::detail
