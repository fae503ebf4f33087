#include "solvers/preconditioners/host_matrix.hpp"

#include <cmath>

#include "api/tensors/tensors.hpp"
#include "runtime/patterns/csr.hpp"
#include "solvers/tensors.hpp"

namespace dsl::detail {

HostMatrix::HostMatrix(const Untyped& matrix)
    : tensor_(
          stored(Untyped{moved_to(stored(matrix, without_compiling).term, cpu())}.as(DType::f64),
                 without_compiling)) {}

// It compares A u with A.t() u for one irregular u, which needs no transposed pattern.
bool HostMatrix::is_symmetric(DType dtype) const {
  const auto u = [](Index i) { return 1 + static_cast<double>(i * 40503 % 65521) / 65521; };
  std::vector<double> gaps(rows()), sizes(rows());
  const std::span<const double> a = values();
  visit_csr(pattern(), [&](const auto& csr) {
    for (Index i = 0; i < rows(); ++i) {
      double sum = 0, size = 0;
      for (Index at = csr.offsets[i]; at < csr.offsets[i + 1]; ++at) {
        sum += a[at] * u(csr.columns[at]);
        size += std::abs(a[at]);
        gaps[csr.columns[at]] -= a[at] * u(i);
      }
      gaps[i] += sum;
      sizes[i] = size;
    }
  });
  const double slack = 256 * epsilon_of(dtype);
  for (Index i = 0; i < rows(); ++i) {
    if (std::abs(gaps[i]) > slack * sizes[i]) return false;
  }
  return true;
}

Untyped Home::take(const Untyped& on_host) const {
  return {moved_to(stored(on_host.as(type.dtype), without_compiling).term, device)};
}

Untyped host_vector(std::span<const double> values) {
  const Untyped vector{
      new_tensor({DType::f64, Kind::vector, {1, std::ssize(values), 1}}, cpu(), Contents::any)};
  std::ranges::copy(values, reinterpret_cast<double*>(vector.term->array.data));
  return vector;
}

}  // namespace dsl::detail
