// Generated kernels are right with narrower vectors than the host's, and with another compiler.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <tuple>

#include "fixtures/decomposition_residuals.hpp"
#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"
#include "fixtures/random.hpp"
#include "fixtures/tensors.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {
namespace {

template <class T>
void check_sparse_kernels() {
  using Matrix = dsl::Matrix<T>;
  Dice dice(1);
  const auto S = make_tensor<dsl::Sparse<T>>(
      rows_of_length({0, 1, 2, 3, 5, 9, 17, 2049, 33, 4200}, 4200, dice), dsl::cpu());
  const Matrix Q = Matrix::random(10, 5, 1), K = Matrix::random(4200, 5, 2);
  // Wider than one block of registers, and no multiple of a vector.
  const Matrix V = Matrix::random(4200, 67, 3);
  const auto x = dsl::Vector<T>::random(4200, 4);
  const oracle::Reference graph = contents(S);

  const auto [attended, product] = eval(jit_lowering, softmax((Q * K.t()).mask(S)) * V, S * x);
  EXPECT_TRUE(holds(attended, softmax((contents(Q) * contents(K).t()).mask(graph)) * contents(V)));
  EXPECT_TRUE(holds(product, graph * contents(x)));
}

template <class T>
void check_transcendental_kernels() {
  const dsl::Matrix<T> X = eval(library_lowering, 20 * dsl::Matrix<T>::random(40, 19, 5));
  const oracle::Reference x = contents(X);
  const auto [exps, logs, tanhs, sigmoids, roots, largest] =
      eval(jit_lowering, exp(X), log(X), tanh(X), sigmoid(X), sqrt(X), row_max(X));
  EXPECT_TRUE(holds(exps, exp(x)));
  EXPECT_TRUE(holds(logs, log(x)));
  EXPECT_TRUE(holds(tanhs, tanh(x)));
  EXPECT_TRUE(holds(sigmoids, sigmoid(x)));
  EXPECT_TRUE(holds(roots, sqrt(x)));
  EXPECT_TRUE(holds(largest, row_max(x)));
}

/// One kernel with each kind of product, both element types, a mask and a list of the largest.
void check_tile_kernels() {
  using Matrix = dsl::Matrix<float>;
  const Matrix Q = Matrix::random(70, 21, 1), K = Matrix::random(130, 21, 2);
  const auto weights = softmax((Q * K.t()).mask(dsl::band<float>(70, 130, 30, 60)));
  const oracle::Reference q = contents(Q), k = contents(K),
                          expected = softmax((q * k.t()).mask(oracle::band(70, 130, 30, 60)));
  const auto [attended, back, wide] =
      eval(jit_lowering, weights * K, weights.t() * Q, row_sum(square(weights.cast<double>())));
  EXPECT_TRUE(holds(attended, expected * k));
  EXPECT_TRUE(holds(back, expected.t() * q));
  EXPECT_TRUE(holds(wide, row_sum(square(expected))));

  const auto X = dsl::Matrix<dsl::bfloat16>::random(400, 5, 3);
  const oracle::Reference x = contents(eval(library_lowering, X.cast<float>()));
  EXPECT_TRUE(holds(row_topk((X * X.t()).cast<float>(), 2), row_topk(x * x.t(), 2)));
}

void check_decomposition_kernel() {
  const oracle::Reference a = hard_matrices<float>(3, 3);
  const auto A = make_tensor<dsl::Batch<float>>(a, dsl::cpu());
  const auto [w, W, U, s, V] =
      std::apply([](const auto&... all) { return eval(jit_lowering, all...); },
                 std::tuple_cat(eigh(A), svd(A)));
  EXPECT_TRUE(is_eigh<float>(contents(A), contents(w), contents(W)));
  EXPECT_TRUE(is_svd<float>(contents(A), contents(U), contents(s), contents(V)));
}

SPARSEFUSE_CHILD_PROGRAM(check_kernel_values) {
  check_decomposition_kernel();
  check_tile_kernels();
  check_sparse_kernels<float>();
  check_sparse_kernels<double>();
  check_transcendental_kernels<float>();
  check_transcendental_kernels<double>();
}

struct KernelPortability : testing::Test {
  static void check(const char* compiler, const char* architecture) {
    if (*compiler != '\0' && !dsl::detail::sanitizers.empty())
      GTEST_SKIP() << "a sanitizer's runtime belongs to one compiler";
    if (*compiler != '\0' && !is_installed(compiler))
      GTEST_SKIP() << compiler << " is not installed";
    const dsl::Stats stats = final_stats(check_kernel_values.run(
        {{"SPARSEFUSE_CXX", compiler}, {"SPARSEFUSE_CPU_ARCH", architecture}}));
    EXPECT_GE(stats.kernels_compiled + stats.kernel_cache_hits, 4);
  }

  static constexpr const char* by_default = "";
};

TEST_F(KernelPortability, Clang) { check("clang++", by_default); }

#ifdef __x86_64__

TEST_F(KernelPortability, Sse2) { check(by_default, "x86-64"); }

struct KernelPortabilityToAvx2 : KernelPortability {
  void SetUp() override {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
      GTEST_SKIP() << "this processor has no AVX2";
  }
};

TEST_F(KernelPortabilityToAvx2, DefaultCompiler) { check(by_default, "haswell"); }
TEST_F(KernelPortabilityToAvx2, Clang) { check("clang++", "haswell"); }

#endif

}  // namespace
}  // namespace sparsefuse_test
