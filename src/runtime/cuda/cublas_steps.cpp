// Dense products through cuBLAS.
#include <algorithm>

#include "runtime/blas_matrix.hpp"
#include "runtime/cuda/gpu_steps.hpp"

namespace dsl::detail {
namespace {

/// From this compute capability on, cuBLAS 13.1 may read out of bounds when a batch stride is 0.
constexpr int broadcast_is_unsafe_from = 120;

template <class T>
class CublasProduct final : public BoundStep {
 public:
  CublasProduct(const Gpu& gpu, const StepContext& context)
      : gpu_(gpu), a_(context.operands[0]), b_(context.operands[1]), c_(context.operands[2]) {
    // A row-major result is the column-major product of the transposes, in the other order.
    if (!BlasMatrix<T>::of(c_, 0).column_major()) {
      std::swap(a_, b_);
      for (BoundOperand* operand : {&a_, &b_, &c_}) {
        std::swap(operand->shape.rows, operand->shape.cols);
        std::swap(operand->layout.row, operand->layout.col);
      }
    }
    const bool broadcasts = a_.layout.batch == 0 || b_.layout.batch == 0;
    if (broadcasts && gpu.context.architecture() >= broadcast_is_unsafe_from)
      matrices_per_call_ = 1;
    gpu.with_cublas([](const auto&, auto) {});  // a missing library is found before anything runs
  }

  void run() override {
    gpu_.with_cublas([&](const cuda_api::Cublas& calls, cublasHandle_t handle) {
      for (Index first = 0; first < c_.shape.batch; first += matrices_per_call_) {
        const auto count = static_cast<int>(std::min(matrices_per_call_, c_.shape.batch - first));
        multiply(routine_for<T>(calls.cublasSgemm, calls.cublasDgemm),
                 routine_for<T>(calls.cublasSgemmStridedBatched, calls.cublasDgemmStridedBatched),
                 handle, first, count);
      }
    });
  }

 private:
  template <class Single, class Batched>
  void multiply(const Single& single, const Batched& batched, cublasHandle_t handle, Index first,
                int count) const {
    const auto a = BlasMatrix<T>::of(a_, first), b = BlasMatrix<T>::of(b_, first),
               c = BlasMatrix<T>::of(c_, first);
    const auto form = [](const BlasMatrix<T>& matrix) {
      return matrix.column_major() ? CUBLAS_OP_N : CUBLAS_OP_T;
    };
    const T one = 1, zero = 0;
    if (count == 1) {
      single(handle, form(a), form(b), c.rows, c.cols, a.cols, &one, a.data, a.leading(), b.data,
             b.leading(), &zero, c.data, c.leading());
    } else {
      batched(handle, form(a), form(b), c.rows, c.cols, a.cols, &one, a.data, a.leading(),
              a_.layout.batch, b.data, b.leading(), b_.layout.batch, &zero, c.data, c.leading(),
              c_.layout.batch, count);
    }
  }

  const Gpu& gpu_;
  BoundOperand a_, b_, c_;
  Index matrices_per_call_ = most_matrices_per_call;
};

}  // namespace

std::unique_ptr<BoundStep> bind_cublas(const Gpu& gpu, const StepContext& context) {
  if (context.operands.back().dtype == DType::f32)
    return std::make_unique<CublasProduct<float>>(gpu, context);
  return std::make_unique<CublasProduct<double>>(gpu, context);
}

}  // namespace dsl::detail
