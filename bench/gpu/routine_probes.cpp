// What the manuals leave open about cuSPARSE's transpose and cuSOLVER's Cholesky factorization.
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "graphs.hpp"
#include "measure.hpp"
#include "probe.hpp"
#include "vendor_factorizations.hpp"

namespace bundle {
namespace {

using Integers = std::vector<std::int32_t>;

/// The entries' numbers pass for its values. As floats they are subnormal, and must not be flushed.
bool transposes_as_a_stable_sort(const Integers& offsets, const Integers& cols, int width) {
  Integers numbers(cols.size()), row_of;
  std::iota(numbers.begin(), numbers.end(), 0);
  const int height = static_cast<int>(offsets.size()) - 1;
  for (int row = 0; row < height; ++row) row_of.resize(offsets[row + 1], row);

  const DeviceArray values(numbers), starts(offsets), indices(cols);
  const DeviceArray new_values(Integers(cols.size(), -1)), new_starts(Integers(width + 1, -1)),
      new_indices(Integers(cols.size(), -1));
  const auto call = [&](auto routine, auto last) {
    return routine(sparse_handle(), height, width, offsets.back(), values.data(), starts.data(),
                   indices.data(), new_values.data(), new_starts.data(), new_indices.data(),
                   CUDA_R_32F, CUSPARSE_ACTION_NUMERIC, CUSPARSE_INDEX_BASE_ZERO,
                   CUSPARSE_CSR2CSC_ALG1, last);
  };
  std::size_t bytes = 0;
  CHECKED(call(cusparseCsr2cscEx2_bufferSize, &bytes));
  const std::shared_ptr<void> buffer = device_bytes(bytes);
  CHECKED(call(cusparseCsr2cscEx2, buffer.get()));

  std::ranges::stable_sort(numbers, {}, [&](std::int32_t entry) { return cols[entry]; });
  Integers expected_starts(width + 1), expected_indices;
  for (const std::int32_t entry : numbers) {
    ++expected_starts[cols[entry] + 1];
    expected_indices.push_back(row_of[entry]);
  }
  std::partial_sum(expected_starts.begin(), expected_starts.end(), expected_starts.begin());
  return new_values.read() == numbers && new_starts.read() == expected_starts &&
         new_indices.read() == expected_indices;
}

bool transposes_a_graph_in_order() {
  const graphs::Csr<float> graph = graphs::rmat<float>(14);
  return transposes_as_a_stable_sort(graph.offsets, graph.cols, graph.n);
}

/// A list of keys is a matrix with one entry in each row.
bool sorts_a_list_stably() {
  Integers offsets(300'001), keys(offsets.size() - 1);
  std::iota(offsets.begin(), offsets.end(), 0);
  for (std::size_t at = 0; at < keys.size(); ++at)
    keys[at] = static_cast<std::int32_t>(at * at % 7);
  return transposes_as_a_stable_sort(offsets, keys, 7) &&
         transposes_as_a_stable_sort(offsets, keys, 1 << 22);
}

double milliseconds_to_factor(cublasFillMode_t triangle) {
  constexpr std::int64_t n = 2048;
  std::vector<double> elements(n * n, 1);
  for (std::int64_t i = 0; i < n; ++i) elements[i * n + i] = n;
  const DeviceArray A(elements), factor(elements);
  const DeviceArray info(Integers{-1});
  std::size_t on_device = 0, on_host = 0;
  CHECKED(cusolverDnXpotrf_bufferSize(solver_handle(), nullptr, triangle, n, CUDA_R_64F,
                                      factor.data(), n, CUDA_R_64F, &on_device, &on_host));
  const std::shared_ptr<void> device_work = device_bytes(on_device);
  std::vector<std::byte> host_work(on_host);
  const double milliseconds = median_milliseconds([&] {
    CHECKED(cudaMemcpyAsync(factor.data(), A.data(), A.size() * sizeof(double),
                            cudaMemcpyDeviceToDevice));
    CHECKED(cusolverDnXpotrf(solver_handle(), nullptr, triangle, n, CUDA_R_64F, factor.data(), n,
                             CUDA_R_64F, device_work.get(), on_device, host_work.data(), on_host,
                             info.data()));
  });
  check_status(info.read().front(), "the factorization");
  return milliseconds;
}

bool lower_cholesky_is_faster() {
  const double lower = milliseconds_to_factor(CUBLAS_FILL_MODE_LOWER),
               upper = milliseconds_to_factor(CUBLAS_FILL_MODE_UPPER);
  fmt::print("  potrf at n = 2048: {:.3f} ms in lower mode, {:.3f} ms in upper\n", lower, upper);
  return lower < upper;
}

}  // namespace

std::vector<Probe> routine_probes() {
  return {{"csr2csc gives sorted rows, and moves its values' bits", transposes_a_graph_in_order},
          {"csr2csc sorts a list stably", sorts_a_list_stably},
          {"potrf is faster in lower mode than in upper", lower_cholesky_is_faster}};
}

}  // namespace bundle
