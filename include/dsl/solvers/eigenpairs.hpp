// A few eigenpairs of a large symmetric matrix.
#pragma once

#include <array>
#include <tuple>

#include "dsl/dense.hpp"

namespace dsl {

/// An end of the spectrum. The smallest eigenvalues are the most negative.
enum class SpectrumEnd { smallest, largest };

/// Short names, as in `eigsh(A, 4, dsl::smallest)`.
inline constexpr SpectrumEnd smallest = SpectrumEnd::smallest;
inline constexpr SpectrumEnd largest = SpectrumEnd::largest;

namespace detail {

/// The tensors of the eigenvalues and of the eigenvectors.
std::array<TermPtr, 2> extreme_eigenpairs(const TermPtr& matrix, Index count, SpectrumEnd end);

}  // namespace detail

/// At once, `k` eigenvalues of the symmetric `a`, ascending and with repeats, and their
/// orthonormal eigenvectors as columns. Throws `ConvergenceError` unless each residual is under
/// 1e-7 of the norm of `a`, or 1e-4 in `float`.
template <AnyExpression A>
auto eigsh(const A& a, Index k, SpectrumEnd end) {
  using T = typename A::value_type;
  static_assert(A::kind == detail::Kind::matrix || A::kind == detail::Kind::sparse,
                "dsl: eigsh() needs one matrix, dense or sparse; for a batch use eigh()");
  static_assert(!detail::Is16Bit<T>, "dsl: eigsh() needs float or double; use .cast<float>()");
  const auto [values, vectors] = detail::extreme_eigenpairs(detail::Internals::term(a), k, end);
  return std::tuple{detail::Internals::wrap<Vector<T>>(values),
                    detail::Internals::wrap<Matrix<T>>(vectors)};
}

}  // namespace dsl
