#include "runtime/cuda/gpu_queue.hpp"

#include "dsl/errors.hpp"
#include "runtime/cuda/gpu_steps.hpp"
#include "runtime/cuda/solvers/gpu_solvers.hpp"
#include "runtime/cuda/vendor/spgemm.hpp"
#include "runtime/solvers/solver.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

/// The handles are our own, so nobody else's stream or math mode, such as TF32, is set on them.
template <class Handle, class Create, class SetStream, class Destroy>
Handle new_handle(CUstream stream, const Create& create, const SetStream& set_stream,
                  const Destroy& destroy) {
  Handle handle = nullptr;
  create(&handle);
  try {
    set_stream(handle, stream);
  } catch (const DeviceError&) {
    destroy.unchecked(handle);
    throw;
  }
  return handle;
}

}  // namespace

bool GpuQueue::list_product(const Pattern& a, const Pattern& b, const IndexArray& offsets,
                            const IndexArray& columns, const MemoryLimit& limit) const {
  return list_with_cusparse(*this, {a, b, offsets, columns}, limit.on(*this));
}

std::unique_ptr<SparseFactor> GpuQueue::sparse_factor(const FactorRequest& request) const {
  return gpu_sparse_factor(*this, request);
}

std::unique_ptr<BoundStep> GpuQueue::bind(const StepContext& step) const {
  const auto binder = match(
      step.step.kernel, [](const BuiltIn&) { return &bind_gpu_built_in; },
      [](const Sweep&) { return &bind_gpu_sweep; },
      [](Decomposition) { return &bind_gpu_decomposition; },
      [](const BatchKernel&) { return &bind_gpu_batch_kernel; },
      [](const BlasCall&) { return &bind_cublas; }, [](CusparseCall) { return &bind_cusparse; },
      [](const SparseBySparse&) { return &bind_gpu_product; },
      [](const Factorization&) { return &bind_gpu_factorization; },
      [](const TileKernel&) { return &bind_gpu_tiles; },
      [](const SolverCall&) -> decltype(&bind_cublas) {
        return [](const GpuQueue& queue, const StepContext& call) {
          return bind_solver_call(queue, call);
        };
      },
      [](SparseSubstitution) -> decltype(&bind_cublas) {
        return [](const GpuQueue& queue, const StepContext& call) {
          const auto [upper, transposed] = call.form<SparseSubstitution>();
          return gpu_substitution(queue, call.operands, upper, transposed);
        };
      },
      [](ScatteredProduct) -> decltype(&bind_cublas) {
        throw Error("internal error: a scattered product was planned for a GPU");
      });
  return binder(*this, step);
}

cusparseHandle_t GpuQueue::cusparse_handle() const {
  const cuda_api::Cusparse& calls = cuda_api::cusparse();
  if (cusparse_ == nullptr) {
    cusparse_ = new_handle<cusparseHandle_t>(stream.get(), calls.cusparseCreate,
                                             calls.cusparseSetStream, calls.cusparseDestroy);
  }
  return cusparse_;
}

cublasHandle_t GpuQueue::cublas_handle() const {
  const cuda_api::Cublas& calls = cuda_api::cublas();
  if (cublas_ == nullptr) {
    cublas_ = new_handle<cublasHandle_t>(stream.get(), calls.cublasCreate, calls.cublasSetStream,
                                         calls.cublasDestroy);
  }
  return cublas_;
}

CusolverHandles GpuQueue::cusolver_handles() const {
  const cuda_api::Cusolver& calls = cuda_api::cusolver();
  if (cusolver_.handle == nullptr) {
    cusolver_.handle = new_handle<cusolverDnHandle_t>(
        stream.get(), calls.cusolverDnCreate, calls.cusolverDnSetStream, calls.cusolverDnDestroy);
  }
  if (cusolver_.params == nullptr) {
    cusolverDnParams_t params = nullptr;
    calls.cusolverDnCreateParams(&params);
    cusolver_.params = params;
  }
  return cusolver_;
}

}  // namespace dsl::detail
