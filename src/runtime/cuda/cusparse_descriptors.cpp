#include "runtime/cuda/cusparse_descriptors.hpp"

#include <algorithm>

namespace dsl::detail {
namespace {

template <class Descriptor, class Destroy>
std::shared_ptr<Descriptor> owned_descriptor(const Gpu& gpu, Descriptor* descriptor,
                                             const Destroy& destroy) {
  return {descriptor, [&gpu, &destroy](Descriptor* dying) {
            gpu.context.release_now([&] { destroy(dying); });
          }};
}

}  // namespace

DenseRuns::DenseRuns(const BoundOperand& operand) {
  const Shape& shape = operand.shape;
  const Layout& layout = operand.layout;
  const bool by_rows =
      (shape.cols == 1 || layout.col == 1) && (shape.rows == 1 || layout.row >= shape.cols);
  order = by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
  count = by_rows ? shape.rows : shape.cols;
  length = by_rows ? shape.cols : shape.rows;
  leading = std::max(by_rows ? layout.row : layout.col, length);
}

cudaDataType cuda_type_of(DType dtype) { return dtype == DType::f32 ? CUDA_R_32F : CUDA_R_64F; }

SparseDescriptor describe_sparse(const Gpu& gpu, const BoundOperand& operand) {
  const cuda_api::Cusparse& calls = cuda_api::cusparse();
  const Pattern& pattern = *operand.pattern;
  const cusparseIndexType_t width = pattern.wide() ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
  const auto indices = [&](const IndexArray& array) {
    return const_cast<void*>(gpu.memory.copy_of(array));
  };
  cusparseSpMatDescr_t descriptor = nullptr;
  calls.cusparseCreateCsr(&descriptor, pattern.rows(), pattern.cols(), pattern.entries(),
                          indices(pattern.offsets()), indices(pattern.columns()), operand.data,
                          width, width, CUSPARSE_INDEX_BASE_ZERO, cuda_type_of(operand.dtype));
  return owned_descriptor(gpu, descriptor, calls.cusparseDestroySpMat);
}

MatrixDescriptor describe_matrix(const Gpu& gpu, const BoundOperand& operand,
                                 cusparseOrder_t order) {
  const cuda_api::Cusparse& calls = cuda_api::cusparse();
  const DenseRuns runs(operand);
  const bool by_rows = order == CUSPARSE_ORDER_ROW;
  cusparseDnMatDescr_t descriptor = nullptr;
  calls.cusparseCreateDnMat(&descriptor, by_rows ? runs.count : runs.length,
                            by_rows ? runs.length : runs.count, runs.leading, operand.data,
                            cuda_type_of(operand.dtype), order);
  return owned_descriptor(gpu, descriptor, calls.cusparseDestroyDnMat);
}

VectorDescriptor describe_vector(const Gpu& gpu, const BoundOperand& operand) {
  const cuda_api::Cusparse& calls = cuda_api::cusparse();
  cusparseDnVecDescr_t descriptor = nullptr;
  calls.cusparseCreateDnVec(&descriptor, operand.shape.rows, operand.data,
                            cuda_type_of(operand.dtype));
  return owned_descriptor(gpu, descriptor, calls.cusparseDestroyDnVec);
}

}  // namespace dsl::detail
