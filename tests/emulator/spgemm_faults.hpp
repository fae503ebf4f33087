// How the emulated SpGEMM carries out the misbehaviour that a test asked for.
#pragma once

#include <cusparse.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "emulator/emulator.hpp"
#include "emulator/spgemm_matrices.hpp"

namespace sparsefuse_test::emulator {

struct MatrixSize {
  std::int64_t rows, cols, entries;

  bool operator==(const MatrixSize&) const = default;
};

/// The fault of one call, if it has one. Each function leaves alone what the fault is not about.
class PlantedFault {
 public:
  /// Uses up one of the `times` of the first misbehaviour that applies. The lock must be held.
  PlantedFault(SpgemmStage stage, int algorithm, std::int64_t rows);

  cusparseStatus_t status() const;
  std::size_t buffer_size(std::size_t honest) const;
  MatrixSize result_size(MatrixSize honest) const;
  /// Returns whether the result still has the right entries, in order.
  bool distort(HostCsr& result) const;

 private:
  std::optional<SpgemmFault> fault_;
};

}  // namespace sparsefuse_test::emulator
