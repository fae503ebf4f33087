#include "runtime/cuda/gpu_queue.hpp"

#include "dsl/errors.hpp"
#include "runtime/cuda/gpu_steps.hpp"
#include "runtime/cuda/solvers/gpu_solvers.hpp"
#include "runtime/solvers/solver.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {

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

template <class Handle>
template <class Create, class SetStream>
Handle GpuQueue::VendorHandle<Handle>::on(CUstream wanted, const Create& create,
                                          const SetStream& set_stream) {
  if (handle == nullptr) {
    Handle created = nullptr;
    create(&created);
    handle = created;
  }
  if (stream == wanted) return handle;
  stream.reset();
  set_stream(handle, wanted);
  stream = wanted;
  return handle;
}

cusparseHandle_t GpuQueue::cusparse_handle(CUstream on) const {
  const cuda_api::Cusparse& calls = cuda_api::cusparse();
  return cusparse_.on(on, calls.cusparseCreate, calls.cusparseSetStream);
}

/// With no workspace of ours, cuBLAS would allocate in the middle of a graph. The sizes are those
/// that its manual advises.
cublasHandle_t GpuQueue::cublas_handle(CUstream on) const {
  const cuda_api::Cublas& calls = cuda_api::cublas();
  const Index bytes = Index{context.architecture() >= 90 ? 32 : 4} << 20;
  if (!cublas_workspace_) cublas_workspace_ = memory.allocate(bytes);
  return cublas_.on(on, calls.cublasCreate, [&](cublasHandle_t handle, CUstream wanted) {
    calls.cublasSetStream(handle, wanted);  // which drops the workspace
    calls.cublasSetWorkspace(handle, cublas_workspace_.get(), bytes);
  });
}

CusolverHandles GpuQueue::cusolver_handles(CUstream on) const {
  const cuda_api::Cusolver& calls = cuda_api::cusolver();
  cusolverDnHandle_t handle = cusolver_.on(on, calls.cusolverDnCreate, calls.cusolverDnSetStream);
  if (cusolver_params_ == nullptr) {
    cusolverDnParams_t params = nullptr;
    calls.cusolverDnCreateParams(&params);
    cusolver_params_ = params;
  }
  return {handle, cusolver_params_};
}

}  // namespace dsl::detail
