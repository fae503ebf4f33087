#include "vendor_decompositions.hpp"

#include <cusolverDn.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <memory>
#include <type_traits>

#include "vendor_factorizations.hpp"

namespace bundle {
namespace {

constexpr cusolverEigMode_t with_vectors = CUSOLVER_EIG_MODE_VECTOR;
constexpr cublasFillMode_t lower_half = CUBLAS_FILL_MODE_LOWER;

template <class T, class Single, class Double>
auto typed(Single* for_float, Double* for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

/// What every route has. The routines overwrite their operand, so each run starts with a copy.
template <class T>
struct Problem {
  Problem(const DeviceArray<T>& operand, int order)
      : A(operand), n(order), count(static_cast<int>(operand.size()) / (order * order)) {}

  void renew() const {
    CHECKED(cudaMemcpyAsync(copy.data(), A.data(), A.size() * sizeof(T), cudaMemcpyDeviceToDevice));
  }
  T* matrix(std::ptrdiff_t k) const { return copy.data() + k * n * n; }
  T* values_of(std::ptrdiff_t k) const { return values.data() + k * n; }
  auto reader() const {
    return [found = values] {
      const std::vector<T> numbers = found.read();
      return std::vector<double>(numbers.begin(), numbers.end());
    };
  }

  DeviceArray<T> A;
  int n, count;
  DeviceArray<T> copy = DeviceArray<T>::uninitialized(A.size());
  DeviceArray<T> values = DeviceArray<T>::uninitialized(A.size() / n);
  DeviceArray<int> infos = DeviceArray<int>::uninitialized(count);
};

/// Neither library forms Q for a batch, so this does less than its rival.
template <class T>
DecomposingRoute by_geqrf(const Problem<T>& p) {
  std::vector<T*> matrices(p.count), taus(p.count);
  for (int k = 0; k < p.count; ++k) {
    matrices[k] = p.matrix(k);
    taus[k] = p.values_of(k);
  }
  const auto run = [p, each_matrix = DeviceArray(matrices), each_tau = DeviceArray(taus)] {
    p.renew();
    int bad_argument = 0;
    CHECKED(typed<T>(cublasSgeqrfBatched, cublasDgeqrfBatched)(
        blas_handle(), p.n, p.n, each_matrix.data(), p.n, each_tau.data(), &bad_argument, p.count));
  };
  const auto diagonals = [p] {
    const std::vector<T> factors = p.copy.read();
    std::vector<double> sizes(p.values.size());
    for (std::size_t column = 0; column < sizes.size(); ++column)
      sizes[column] = std::abs(factors[column * p.n + column % p.n]);
    return sizes;
  };
  return {"cuBLAS geqrfBatched, which forms no Q", run, diagonals};
}

template <class T>
DecomposingRoute by_syevj(const Problem<T>& p) {
  syevjInfo_t created = nullptr;
  CHECKED(cusolverDnCreateSyevjInfo(&created));
  const std::shared_ptr<syevjInfo> settings(created, cusolverDnDestroySyevjInfo);
  int length = 0;
  CHECKED(typed<T>(cusolverDnSsyevjBatched_bufferSize, cusolverDnDsyevjBatched_bufferSize)(
      solver_handle(), with_vectors, lower_half, p.n, p.matrix(0), p.n, p.values_of(0), &length,
      created, p.count));
  const auto run = [=, work = DeviceArray<T>::uninitialized(length)] {
    p.renew();
    CHECKED(typed<T>(cusolverDnSsyevjBatched, cusolverDnDsyevjBatched)(
        solver_handle(), with_vectors, lower_half, p.n, p.matrix(0), p.n, p.values_of(0),
        work.data(), length, p.infos.data(), settings.get(), p.count));
  };
  return {"cuSOLVER syevjBatched", run, p.reader()};
}

template <class T>
DecomposingRoute by_syev(const Problem<T>& p) {
  constexpr int most_per_call = 16384;  // it is known to fail on many more
  constexpr cudaDataType type = std::is_same_v<T, float> ? CUDA_R_32F : CUDA_R_64F;
  cusolverDnParams_t created = nullptr;
  CHECKED(cusolverDnCreateParams(&created));
  const std::shared_ptr<cusolverDnParams> settings(created, cusolverDnDestroyParams);
  std::size_t on_device = 0, on_host = 0;
  CHECKED(cusolverDnXsyevBatched_bufferSize(
      solver_handle(), created, with_vectors, lower_half, p.n, type, p.matrix(0), p.n, type,
      p.values_of(0), type, &on_device, &on_host, std::min(p.count, most_per_call)));
  const auto run = [=, device = device_bytes(on_device),
                    host = std::make_shared<std::vector<std::byte>>(on_host)] {
    p.renew();
    for (int k = 0; k < p.count; k += most_per_call) {
      CHECKED(cusolverDnXsyevBatched(solver_handle(), settings.get(), with_vectors, lower_half, p.n,
                                     type, p.matrix(k), p.n, type, p.values_of(k), type,
                                     device.get(), on_device, host->data(), on_host,
                                     p.infos.data() + k, std::min(p.count - k, most_per_call)));
    }
  };
  return {"cuSOLVER XsyevBatched", run, p.reader()};
}

template <class T>
DecomposingRoute by_gesvdj(const Problem<T>& p) {
  gesvdjInfo_t created = nullptr;
  CHECKED(cusolverDnCreateGesvdjInfo(&created));
  const std::shared_ptr<gesvdjInfo> settings(created, cusolverDnDestroyGesvdjInfo);
  const auto U = DeviceArray<T>::uninitialized(p.A.size());
  const auto V = DeviceArray<T>::uninitialized(p.A.size());
  int length = 0;
  CHECKED(typed<T>(cusolverDnSgesvdjBatched_bufferSize, cusolverDnDgesvdjBatched_bufferSize)(
      solver_handle(), with_vectors, p.n, p.n, p.matrix(0), p.n, p.values_of(0), U.data(), p.n,
      V.data(), p.n, &length, created, p.count));
  const auto run = [=, work = DeviceArray<T>::uninitialized(length)] {
    p.renew();
    CHECKED(typed<T>(cusolverDnSgesvdjBatched, cusolverDnDgesvdjBatched)(
        solver_handle(), with_vectors, p.n, p.n, p.matrix(0), p.n, p.values_of(0), U.data(), p.n,
        V.data(), p.n, work.data(), length, p.infos.data(), settings.get(), p.count));
  };
  return {"cuSOLVER gesvdjBatched", run, p.reader()};
}

}  // namespace

template <class T>
std::vector<DecomposingRoute> decomposing_routes(bench::Decomposition decomposition,
                                                 const DeviceArray<T>& A, int n) {
  const auto problem = [&] { return Problem<T>(A, n); };
  if (decomposition == bench::Decomposition::qr) return {by_geqrf(problem())};
  if (decomposition == bench::Decomposition::svd) return {by_gesvdj(problem())};
  return {by_syevj(problem()), by_syev(problem())};
}

template std::vector<DecomposingRoute> decomposing_routes(bench::Decomposition,
                                                          const DeviceArray<float>&, int);
template std::vector<DecomposingRoute> decomposing_routes(bench::Decomposition,
                                                          const DeviceArray<double>&, int);

}  // namespace bundle
