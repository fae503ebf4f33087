#include "emulator/spgemm_faults.hpp"

#include <algorithm>

#include "emulator/state.hpp"

namespace sparsefuse_test::emulator {
namespace {

/// What users have seen when a count overflowed 32 bits.
constexpr std::int64_t overflowed_count = -1833421600;

void reverse_rows(HostCsr& matrix) {
  for (std::int64_t row = 0; row < matrix.rows(); ++row) {
    const std::int64_t begin = matrix.offsets[row], end = matrix.offsets[row + 1];
    std::reverse(matrix.columns.begin() + begin, matrix.columns.begin() + end);
    std::reverse(matrix.values.begin() + begin, matrix.values.begin() + end);
  }
}

}  // namespace

PlantedFault::PlantedFault(SpgemmStage stage, int algorithm, std::int64_t rows) {
  for (SpgemmMisbehaviour& asked : state().spgemm_misbehaviours) {
    if (asked.stage != stage || rows <= asked.above_rows || asked.times == 0) continue;
    if (asked.algorithm != 0 && asked.algorithm != algorithm) continue;
    --asked.times;
    fault_ = asked.fault;
    return;
  }
}

cusparseStatus_t PlantedFault::status() const {
  if (fault_ == SpgemmFault::insufficient_resources) return CUSPARSE_STATUS_INSUFFICIENT_RESOURCES;
  if (fault_ == SpgemmFault::alloc_failed) return CUSPARSE_STATUS_ALLOC_FAILED;
  return CUSPARSE_STATUS_SUCCESS;
}

std::size_t PlantedFault::buffer_size(std::size_t honest) const {
  if (fault_ == SpgemmFault::huge_buffer) return std::size_t{1} << 50;
  if (fault_ == SpgemmFault::negative_buffer) return static_cast<std::size_t>(overflowed_count);
  return honest;
}

MatrixSize PlantedFault::result_size(MatrixSize honest) const {
  MatrixSize size = honest;
  if (fault_ == SpgemmFault::negative_nnz) size.entries = overflowed_count;
  if (fault_ == SpgemmFault::nnz_past_the_shape) size.entries = size.rows * size.cols + 1;
  if (fault_ == SpgemmFault::one_entry_more) ++size.entries;
  if (fault_ == SpgemmFault::one_entry_fewer) --size.entries;
  if (fault_ == SpgemmFault::wrong_rows) ++size.rows;
  if (fault_ == SpgemmFault::wrong_cols) --size.cols;
  return size;
}

bool PlantedFault::distort(HostCsr& result) const {
  if (!fault_ || result.columns.empty()) return true;
  switch (*fault_) {
    case SpgemmFault::offsets_from_one: ++result.offsets.front(); return false;
    case SpgemmFault::offsets_out_of_order:
      result.offsets[result.rows() / 2] = result.offsets.back() + 1;
      return false;
    case SpgemmFault::negative_column: result.columns.front() = -1; return false;
    case SpgemmFault::column_past_the_end: result.columns.back() = result.cols; return false;
    case SpgemmFault::unsorted_rows: reverse_rows(result); return false;
    default: return true;
  }
}

}  // namespace sparsefuse_test::emulator
