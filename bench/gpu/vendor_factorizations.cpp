// The libraries are column-major, so they see each matrix transposed. The upper Cholesky factor is
// then the lower one that is wanted, and an inverse needs no reordering.
#include "vendor_factorizations.hpp"

#include <cstddef>

namespace bundle {
namespace {

/// matinvBatched goes no further, and up to here a call for each matrix is hopeless.
constexpr int largest_small_order = 32;

double* matrix_of(const DeviceBatch& batch, int k) {
  return batch.elements.data() + std::ptrdiff_t{k} * batch.n * batch.n;
}

DeviceArray<double*> addresses_in(const DeviceBatch& batch) {
  std::vector<double*> addresses(batch.count);
  for (int k = 0; k < batch.count; ++k) addresses[k] = matrix_of(batch, k);
  return DeviceArray(addresses);
}

void copy(const DeviceBatch& from, const DeviceBatch& to) {
  CHECKED(cudaMemcpyAsync(to.elements.data(), from.elements.data(),
                          from.elements.size() * sizeof(double), cudaMemcpyDeviceToDevice));
}

DeviceBatch identities_like(const DeviceBatch& batch) {
  const std::size_t n = batch.n;
  std::vector<double> elements(batch.elements.size());
  for (std::size_t row = 0; row < elements.size() / n; ++row) elements[row * n + row % n] = 1;
  return {batch.count, batch.n, DeviceArray(elements)};
}

}  // namespace

cusolverDnHandle_t solver_handle() {
  static cusolverDnHandle_t handle = nullptr;
  if (handle == nullptr) CHECKED(cusolverDnCreate(&handle));
  return handle;
}

std::vector<VendorRoute> cholesky_routes(const DeviceBatch& A, const DeviceBatch& result) {
  constexpr cublasFillMode_t side = CUBLAS_FILL_MODE_UPPER;
  const int n = A.n;
  const auto infos = DeviceArray<int>::uninitialized(A.count);
  const auto batched = [=, factors = addresses_in(result)] {
    copy(A, result);
    CHECKED(cusolverDnDpotrfBatched(solver_handle(), side, n, factors.data(), n, infos.data(),
                                    A.count));
  };
  std::vector<VendorRoute> routes{{"cuSOLVER potrfBatched", batched}};
  if (n <= largest_small_order) return routes;

  int size = 0;
  CHECKED(cusolverDnDpotrf_bufferSize(solver_handle(), side, n, matrix_of(result, 0), n, &size));
  const auto looped = [=, work = DeviceArray<double>::uninitialized(size)] {
    copy(A, result);
    for (int k = 0; k < A.count; ++k) {
      CHECKED(cusolverDnDpotrf(solver_handle(), side, n, matrix_of(result, k), n, work.data(), size,
                               infos.data() + k));
    }
  };
  routes.push_back({"cuSOLVER potrf for each", looped});
  return routes;
}

std::vector<VendorRoute> inverse_routes(const DeviceBatch& A, const DeviceBatch& result) {
  const int n = A.n, count = A.count;
  const DeviceBatch LU{count, n, DeviceArray<double>::uninitialized(A.elements.size())};
  const DeviceBatch identities = identities_like(A);
  const auto factors = addresses_in(LU), inverses = addresses_in(result);
  const auto pivots = DeviceArray<int>::uninitialized(A.elements.size() / n);
  const auto infos = DeviceArray<int>::uninitialized(count);

  const auto factor_all = [=] {
    copy(A, LU);
    CHECKED(cublasDgetrfBatched(blas_handle(), n, factors.data(), n, pivots.data(), infos.data(),
                                count));
  };
  const auto by_getri = [=] {
    factor_all();
    CHECKED(cublasDgetriBatched(blas_handle(), n, factors.data(), n, pivots.data(), inverses.data(),
                                n, infos.data(), count));
  };
  const auto by_getrs = [=] {
    factor_all();
    copy(identities, result);
    int bad_argument = 0;
    CHECKED(cublasDgetrsBatched(blas_handle(), CUBLAS_OP_N, n, n, factors.data(), n, pivots.data(),
                                inverses.data(), n, &bad_argument, count));
  };
  std::vector<VendorRoute> routes{{"cuBLAS getrfBatched, getriBatched", by_getri},
                                  {"cuBLAS getrfBatched, getrsBatched", by_getrs}};
  if (n <= largest_small_order) {
    const auto at_once = [=, operands = addresses_in(A)] {
      CHECKED(cublasDmatinvBatched(blas_handle(), n, operands.data(), n, inverses.data(), n,
                                   infos.data(), A.count));
    };
    routes.push_back({"cuBLAS matinvBatched", at_once});
    return routes;
  }

  int size = 0;
  CHECKED(cusolverDnDgetrf_bufferSize(solver_handle(), n, n, matrix_of(LU, 0), n, &size));
  const auto looped = [=, work = DeviceArray<double>::uninitialized(size)] {
    copy(A, LU);
    copy(identities, result);
    for (int k = 0; k < count; ++k) {
      CHECKED(cusolverDnDgetrf(solver_handle(), n, n, matrix_of(LU, k), n, work.data(),
                               pivots.data(), infos.data() + k));
      CHECKED(cusolverDnDgetrs(solver_handle(), CUBLAS_OP_N, n, n, matrix_of(LU, k), n,
                               pivots.data(), matrix_of(result, k), n, infos.data() + k));
    }
  };
  routes.push_back({"cuSOLVER getrf, getrs for each", looped});
  return routes;
}

}  // namespace bundle
