// The library's own dense product, called directly so that it is tested with any BLAS.
#include "runtime/cpu/blas/avx512_gemm.hpp"

#include <gtest/gtest.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <limits>
#include <vector>

#include "fixtures/named_operands.hpp"
#include "fixtures/process.hpp"

#if defined(__x86_64__)
namespace sparsefuse_test {
namespace {

using dsl::detail::BlasMatrix;

/// Small whole numbers, whose products are exact, with a gap after each row.
template <class T>
struct GappedMatrix {
  GappedMatrix(int rows, int cols)
      : elements(static_cast<std::size_t>(rows) * (cols + 1) - 1),
        view{elements.data(), rows, cols, cols + 1, 1} {
    for (std::size_t at = 0; at < elements.size(); ++at)
      elements[at] = static_cast<T>(at * at % 251 % 17) - 8;
  }

  std::vector<T> elements;
  BlasMatrix<T> view;
};

template <class T>
void expect_exact_gemm(int rows, int terms, int cols) {
  const GappedMatrix<T> a(rows, terms), plain(terms, cols), transposed(cols, terms);
  for (const BlasMatrix<T> b : {plain.view, transposed.view.transposed()}) {
    GappedMatrix<T> c(rows, cols);
    std::vector<T> expected = c.elements;
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < cols; ++j) {
        T sum = 0;
        for (int k = 0; k < terms; ++k)
          sum += a.view.data[i * (terms + 1) + k] * b.data[k * b.row_stride + j * b.col_stride];
        expected[i * (cols + 1) + j] = sum;
        c.elements[i * (cols + 1) + j] = std::numeric_limits<T>::quiet_NaN();
      }
    }
    avx512_gemm(a.view, b, c.view);
    EXPECT_EQ(c.elements, expected) << rows << " x " << terms << " x " << cols;
  }
}

TEST(Avx512Gemm, IsExactAtEveryEdgeAndWritesNothingElse) {
  if (!__builtin_cpu_supports("avx512f")) GTEST_SKIP() << "the processor has no AVX-512";
  for (const auto expect : {expect_exact_gemm<float>, expect_exact_gemm<double>}) {
    expect(1, 1, 1);
    expect(12, 384, 64);
    expect(7, 801, 147);
    expect(391, 19, 81);
  }
}

SPARSEFUSE_CHILD_PROGRAM(multiply_on_one_and_three_threads) {
  const auto a = dsl::Matrix<float>::random(100, 400, 1),
             b = dsl::Matrix<float>::random(400, 70, 2);
  const auto product_on = [&](int threads) {
    dsl::set_num_threads(threads);
    std::vector<float> c(7000);
    dsl::detail::avx512_gemm({a.data(), 100, 400, 400, 1}, {b.data(), 400, 70, 70, 1},
                             {c.data(), 100, 70, 70, 1});
    return c;
  };
  EXPECT_EQ(product_on(1), product_on(3));
}

TEST(Avx512Gemm, HasTheSameBitsOnAnyNumberOfThreads) {
  if (!__builtin_cpu_supports("avx512f")) GTEST_SKIP() << "the processor has no AVX-512";
  EXPECT_TRUE(succeeded(multiply_on_one_and_three_threads.run()));
}

TEST(Avx512Gemm, OrBlasMultipliesEachMemberOfALargeBatch) {
  constexpr dsl::Index n = 257;
  const auto B = dsl::Batch<float>::random(2, n, n, 1);
  const dsl::Matrix<float> twice = 2 * dsl::Matrix<float>::identity(n);
  const dsl::Batch<float> product = eval(library_lowering, twice * B.t());
  EXPECT_EQ(eval(library_lowering, max(abs(product - 2 * B.t()))).value(), 0);
}

}  // namespace
}  // namespace sparsefuse_test
#endif
