// Checks on a real device what the backend assumes and the emulator can only imitate.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <exception>
#include <iostream>
#include <iterator>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "probe.hpp"
#include "vendor.hpp"

namespace bundle {
namespace {

using Floats = std::vector<float>;
using Indices = std::vector<std::int32_t>;

const Kernels& kernels() {
  static const Kernels compiled("kernels/probes.cu");
  return compiled;
}

DeviceArray<float> not_numbers(std::size_t count) {
  return DeviceArray(Floats(count, std::numeric_limits<float>::quiet_NaN()));
}

bool diverged_groups_shuffle() {
  const DeviceArray totals(Indices(1024, -1));
  kernels().launch("shuffle_in_diverged_groups", 4, 256, totals.data());
  Indices expected;
  for (int group = 0; group < 128; ++group) {
    int total = 0;
    for (int turn = 0; turn < group % 7; ++turn) total += (turn + group) % 3 == 0 ? 56 : 28;
    expected.insert(expected.end(), 8, group % 5 == 4 ? -1 : total);
  }
  return totals.read() == expected;
}

bool large_parameters_arrive() {
  std::array<std::int32_t, 4096> parameter{};
  std::iota(parameter.begin(), parameter.end(), 1);
  const DeviceArray copy(Indices(parameter.size(), 0));
  kernels().launch("copy_parameter", 16, 256, parameter, copy.data());
  return copy.read() == Indices(parameter.begin(), parameter.end());
}

/// Sizes differ in which kernel cuBLAS picks.
bool gemm_ignores_old_output() {
  return std::ranges::all_of(std::array{1, 13, 64, 513}, [](int n) {
    const auto count = static_cast<std::size_t>(n) * n;
    const DeviceArray A(Floats(count, 1)), C = not_numbers(count);
    CHECKED(cublasSgemm(blas_handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, A.data(), n,
                        A.data(), n, &zero, C.data(), n));
    return C.read() == Floats(count, static_cast<float>(n));
  });
}

bool batch_stride_zero_broadcasts() {
  constexpr int n = 33, size = n * n;
  Floats multiples, expected;
  for (const float item : {1.0F, 2.0F, 3.0F}) {
    multiples.insert(multiples.end(), size, item);
    expected.insert(expected.end(), size, n * item);
  }
  const DeviceArray shared(Floats(size, 1)), batch(multiples);
  const auto gives_expected = [&](const float* A, int A_stride, const float* B, int B_stride) {
    const DeviceArray C = not_numbers(expected.size());
    CHECKED(cublasSgemmStridedBatched(blas_handle(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, A, n,
                                      A_stride, B, n, B_stride, &zero, C.data(), n, size, 3));
    return C.read() == expected;
  };
  return gives_expected(shared.data(), 0, batch.data(), size) &&
         gives_expected(batch.data(), size, shared.data(), 0);
}

/// An m x k matrix with ones everywhere but in its second row, which is empty.
struct SmallPattern {
  SmallPattern(int rows, int cols)
      : m(rows),
        k(cols),
        offsets(offsets_of(m, k)),
        indices(indices_of(m, k)),
        values(Floats(indices.size(), 1)) {}

  static Indices offsets_of(int m, int k) {
    Indices all{0};
    for (int i = 0; i < m; ++i) all.push_back(all.back() + (i == 1 ? 0 : k));
    return all;
  }

  static Indices indices_of(int m, int k) {
    Indices all;
    for (int entry = 0; entry < offsets_of(m, k).back(); ++entry) all.push_back(entry % k);
    return all;
  }

  SparseDescriptor with(float* other_values) const {
    return describe_csr(m, k, offsets, indices, other_values);
  }

  int m, k;
  DeviceArray<std::int32_t> offsets, indices;
  DeviceArray<float> values;
};

/// An (m x k) by (k x n) product. Where the dense orders differ, B is described in C's
/// order and transposed.
bool spmm_is_right(int m, int k, int n, bool B_by_rows, bool C_by_rows) {
  Floats B_values(static_cast<std::size_t>(k) * n), expected(static_cast<std::size_t>(m) * n);
  for (int j = 0; j < n; ++j) {
    for (int l = 0; l < k; ++l) {
      const auto value = static_cast<float>(100 * l + j);
      B_values[B_by_rows ? l * n + j : j * k + l] = value;
      for (int i = 0; i < m; ++i) expected[C_by_rows ? i * n + j : j * m + i] += i == 1 ? 0 : value;
    }
  }
  const SmallPattern A(m, k);
  const DeviceArray B(B_values), C(Floats(expected.size(), 0));
  const bool mixed = B_by_rows != C_by_rows;
  const cusparseOrder_t order = C_by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL;
  const Spmm product(
      A.with(A.values.data()),
      mixed ? CUSPARSE_OPERATION_TRANSPOSE : CUSPARSE_OPERATION_NON_TRANSPOSE,
      describe_dense(mixed ? n : k, mixed ? k : n, B_by_rows ? n : k, B.data(), order),
      describe_dense(m, n, C_by_rows ? n : m, C.data(), order),
      C_by_rows ? CUSPARSE_SPMM_CSR_ALG2 : CUSPARSE_SPMM_CSR_ALG1);
  product();
  return C.read() == expected;
}

bool spmm_takes_mixed_orders() {
  return spmm_is_right(5, 7, 12, false, true) && spmm_is_right(5, 7, 12, true, false);
}

bool spmm_takes_one_row() {
  bool right = true;
  for (const bool B_by_rows : {true, false}) {
    for (const bool C_by_rows : {true, false}) {
      right = right && spmm_is_right(1, 7, 12, B_by_rows, C_by_rows) &&
              spmm_is_right(5, 1, 12, B_by_rows, C_by_rows);
    }
  }
  return right;
}

bool runtime_pointers_are_viewable() {
  const SmallPattern S(3, 2);
  const DeviceArray x(Floats{1, 10}), y = not_numbers(3);
  const auto A = dsl::Sparse<float>::view_csr(3, 2, S.offsets.data(), S.indices.data(),
                                              S.values.data(), dsl::cuda());
  dsl::Vector<float>::view(y.data(), 3, 1, dsl::cuda())
      .copy_from(A * dsl::Vector<float>::view(x.data(), 2, 1, dsl::cuda()));
  dsl::synchronize();
  return y.read() == Floats{11, 0, 11};
}

/// Nothing here waits but the last copy, which is on the default stream.
bool streams_are_ordered() {
  const DeviceArray memory(Floats(32, 0));
  const auto x = dsl::Vector<float>::view(memory.data(), 32, 1, dsl::cuda());
  const dsl::Plan increment = dsl::compile(assign(x, x + 1));
  increment.run();  // a kernel's first launch may load it, which waits for the whole device
  kernels().launch("fill_late", 1, 32, memory.data(), 1000.0F);
  for (int run = 0; run < 500; ++run) increment.run();
  return memory.read() == Floats(32, 1500);
}

int count_failures() {
  std::vector<Probe> probes{
      {"shuffles with sub-warp masks work in diverged groups", diverged_groups_shuffle},
      {"kernel parameters may exceed 4 KB", large_parameters_arrive},
      {"cuBLAS with beta = 0 ignores NaN in its output", gemm_ignores_old_output},
      {"a batch stride of 0 broadcasts in gemm", batch_stride_zero_broadcasts},
      {"SpMM takes mixed orders through a transpose", spmm_takes_mixed_orders},
      {"SpMM takes operands of one row", spmm_takes_one_row},
      {"pointers from cudaMalloc can be viewed", runtime_pointers_are_viewable},
      {"the library's stream is ordered with the legacy default stream", streams_are_ordered}};
  CHECKED(cudaFree(nullptr));  // makes the primary context current
  std::ranges::move(routine_probes(), std::back_inserter(probes));
  std::ranges::move(stream_probes(), std::back_inserter(probes));
  std::ranges::move(graph_probes(), std::back_inserter(probes));
  std::ranges::move(spgemm_probes(), std::back_inserter(probes));
  std::ranges::move(tensor_core_probes(), std::back_inserter(probes));
  std::ranges::move(solver_probes(), std::back_inserter(probes));

  const cudaDeviceProp properties = card();
  fmt::print("{} (sm_{}{})\n", properties.name, properties.major, properties.minor);
  int failures = 0;
  for (const auto& [fact, holds] : probes) {
    std::string verdict;
    try {
      verdict = holds() ? "confirmed" : "FALSE";
    } catch (const std::exception& error) {
      verdict = fmt::format("FAILED ({})", error.what());
    }
    if (verdict != "confirmed") ++failures;
    std::cout << verdict << ": " << fact << '\n' << std::flush;
  }
  return failures;
}

}  // namespace
}  // namespace bundle

int main() try {
  return bundle::count_failures() == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
