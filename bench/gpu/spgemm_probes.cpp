// What the manual of cusparseSpGEMM leaves open.
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

#include "probe.hpp"
#include "vendor_spgemm.hpp"

namespace bundle {
namespace {

graphs::Csr<float> pattern_of_square(const graphs::Csr<float>& A) {
  graphs::Csr<float> square{A.n, {0}, {}, {}};
  for (std::int32_t row = 0; row < A.n; ++row) {
    std::set<std::int32_t> cols;
    for (std::int32_t entry = A.offsets[row]; entry < A.offsets[row + 1]; ++entry) {
      const std::int32_t k = A.cols[entry];
      cols.insert(A.cols.begin() + A.offsets[k], A.cols.begin() + A.offsets[k + 1]);
    }
    square.cols.insert(square.cols.end(), cols.begin(), cols.end());
    square.offsets.push_back(static_cast<std::int32_t>(square.cols.size()));
  }
  return square;
}

enum class RowOrder { any, sorted };

/// The graph has empty, short and long rows, for which cuSPARSE may use different kernels.
template <class I>
bool finds_the_pattern(cusparseSpGEMMAlg_t algorithm, RowOrder order) {
  static const graphs::Csr<float> graph = graphs::rmat<float>(11),
                                  expected = pattern_of_square(graph);
  const auto A = DeviceCsr<float, I>::of(graph);
  const DeviceCsr<float, I> C = spgemm(A, A, algorithm);
  std::vector<I> cols = C.cols.read();
  if (!std::ranges::equal(C.offsets.read(), expected.offsets) ||
      cols.size() != expected.cols.size()) {
    return false;
  }
  for (std::int32_t row = 0; order == RowOrder::any && row < graph.n; ++row) {
    std::sort(cols.begin() + expected.offsets[row], cols.begin() + expected.offsets[row + 1]);
  }
  return std::ranges::equal(cols, expected.cols);
}

/// The square of [1 1; 1 -1] is 0 off its diagonal.
bool keeps_cancelled_entries(cusparseSpGEMMAlg_t algorithm) {
  const auto A =
      DeviceCsr<double>::of(graphs::Csr<double>{2, {0, 2, 4}, {0, 1, 0, 1}, {1, 1, 1, -1}});
  return spgemm(A, A, algorithm).values.read() == std::vector<double>{2, 0, 0, 2};
}

}  // namespace

std::vector<Probe> spgemm_probes() {
  std::vector<Probe> probes;
  for (const NamedAlgorithm& each : spgemm_algorithms) {
    probes.push_back({fmt::format("SpGEMM {} takes 64-bit indices", each.name), [each] {
                        return finds_the_pattern<std::int64_t>(each.algorithm, RowOrder::any);
                      }});
    probes.push_back({fmt::format("SpGEMM {} gives sorted rows", each.name), [each] {
                        return finds_the_pattern<std::int32_t>(each.algorithm, RowOrder::sorted);
                      }});
    probes.push_back({fmt::format("SpGEMM {} keeps entries that cancel", each.name),
                      [each] { return keeps_cancelled_entries(each.algorithm); }});
  }
  return probes;
}

}  // namespace bundle
