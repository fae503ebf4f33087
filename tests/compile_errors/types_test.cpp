// Result types, and the misuses that overload resolution rejects. Checked while compiling.
#include <dsl/dsl.hpp>
#include <tuple>
#include <type_traits>

namespace sparsefuse_test::types {

using Scalar = dsl::Scalar<float>;
using Vector = dsl::Vector<float>;
using Matrix = dsl::Matrix<float>;
using Batch = dsl::Batch<float>;
using Sparse = dsl::Sparse<float>;
using SparseBatch = dsl::SparseBatch<float>;

template <class Expression, class Tensor>
constexpr bool gives = std::is_same_v<dsl::ResultOf<Expression>, Tensor>;

inline void results(const Scalar& s, const Vector& v, const Matrix& M, const Batch& B,
                    const Sparse& S) {
  static_assert(gives<decltype(M * v), Vector> && gives<decltype(S * v), Vector>);
  static_assert(gives<decltype(S * M), Matrix> && gives<decltype(M * S), Matrix>);
  static_assert(gives<decltype(S * S), Sparse> && gives<decltype(s * S / 2), Sparse>);
  static_assert(gives<decltype(B * v), Batch> && gives<decltype(S * B), Batch>);
  static_assert(gives<decltype(v.t()), Matrix> && gives<decltype(v + v.t()), Matrix>);
  static_assert(gives<decltype(S + S), Sparse> && gives<decltype(S + 1), Matrix>);
  static_assert(gives<decltype(S / M), Sparse> && gives<decltype(M / S), Matrix>);
  static_assert(gives<decltype(tanh(S)), Sparse> && gives<decltype(exp(S)), Matrix>);
  static_assert(gives<decltype(B.mask(S)), SparseBatch> && gives<decltype(B.mask(S)[0]), Sparse>);
  static_assert(gives<decltype(batch_sum(B.mask(S))), Sparse>);
  static_assert(gives<decltype(row_sum(S)), Vector> && gives<decltype(row_sum(B)), Batch>);
  static_assert(gives<decltype(col_sum(S)), Matrix> && gives<decltype(sum(B)), Scalar>);
  static_assert(gives<decltype(diag(v)), Sparse> && gives<decltype(diagonal(S)), Vector>);
  static_assert(gives<decltype(S.cast<double>()), dsl::Sparse<double>>);
  static_assert(std::is_same_v<decltype(dsl::eval(-v, -S)), std::tuple<Vector, Sparse>>);
}

// Sparse and dense never convert, not even explicitly, and neither do float and double.
static_assert(!std::is_constructible_v<Matrix, Sparse>);
static_assert(!std::is_constructible_v<Matrix, dsl::Lazy<Sparse>>);
static_assert(!std::is_constructible_v<dsl::Lazy<Matrix>, Sparse>);
static_assert(!std::is_constructible_v<Sparse, Matrix>);
static_assert(!std::is_constructible_v<dsl::Matrix<double>, Matrix>);
static_assert(!std::is_constructible_v<Matrix, Batch>);

// 16-bit numbers convert explicitly only, and element types are deduced from numbers.
static_assert(std::is_constructible_v<dsl::half, float> &&
              !std::is_convertible_v<float, dsl::half>);
static_assert(std::is_constructible_v<float, dsl::half> &&
              !std::is_convertible_v<dsl::half, float>);
static_assert(sizeof(dsl::bfloat16) == 2 && std::is_trivial_v<dsl::bfloat16>);
static_assert(std::is_same_v<decltype(dsl::Scalar(2.0F)), Scalar>);
static_assert(std::is_same_v<decltype(dsl::Vector{1.0F, 2.0F}), Vector>);
static_assert(std::is_same_v<decltype(dsl::Matrix{{1.0F, 2.0F}, {3.0F, 4.0F}}), Matrix>);

// A vector and a column convert explicitly only.
static_assert(std::is_constructible_v<Vector, dsl::Lazy<Matrix>>);
static_assert(std::is_constructible_v<Matrix, Vector>);
static_assert(!std::is_convertible_v<dsl::Lazy<Matrix>, Vector>);
static_assert(!std::is_convertible_v<Matrix, Vector>);
static_assert(!std::is_convertible_v<Vector, Matrix>);

// `M.col(0) = e` would rebind a temporary and write nothing.
static_assert(std::is_assignable_v<Vector&, dsl::Lazy<Vector>>);
static_assert(!std::is_assignable_v<Vector, dsl::Lazy<Vector>>);
static_assert(!std::is_assignable_v<Vector, Vector>);
static_assert(!std::is_assignable_v<Matrix, Matrix>);
static_assert(!std::is_assignable_v<Sparse, Sparse>);

// A comparison is a tensor of ones and zeros, so `if (a < b)` must not pass for a test.
static_assert(!std::is_constructible_v<bool, dsl::Lazy<Scalar>>);

}  // namespace sparsefuse_test::types
