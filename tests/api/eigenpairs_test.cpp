// `eigsh`, against spectra that are known in closed form.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "fixtures/errors.hpp"
#include "fixtures/systems.hpp"
#include "fixtures/test_data.hpp"

namespace sparsefuse_test {
namespace {

/// Ascending, of `diffusion(side)`, or with no boundary of `grid_laplacians(side, copies)`.
std::vector<double> grid_spectrum(int side, bool has_boundary, int copies = 1) {
  const auto of_line = [&](int mode) {
    return 2 - 2 * std::cos(std::numbers::pi *
                            (has_boundary ? (mode + 1.0) / (side + 1) : 1.0 * mode / side));
  };
  std::vector<double> values;
  for (int point = 0; point < side * side; ++point)
    values.insert(values.end(), copies, of_line(point / side) + of_line(point % side));
  std::ranges::sort(values);
  return values;
}

/// `operand` has the values of `A`, whose norm is at most `bound`. `spectrum` may be empty.
template <class T, class Operand>
void expect_eigenpairs(const Operand& operand, const dsl::Sparse<T>& A, Index k,
                       dsl::SpectrumEnd end, const std::vector<double>& spectrum, double bound) {
  const double tolerance = std::is_same_v<T, double> ? 1e-7 : 1e-4;
  const auto [on_device, vectors] = dsl::eigsh(operand, k, end);
  ASSERT_EQ(on_device.device(), A.device());
  const auto w = on_device.to(dsl::cpu());
  const auto V = vectors.to(dsl::cpu());
  ASSERT_EQ(w.size(), k);
  ASSERT_EQ(V.cols(), k);
  for (Index j = 0; j < k; ++j) {
    if (!spectrum.empty()) {
      EXPECT_NEAR(w(j), spectrum[end == dsl::smallest ? j : A.rows() - k + j], tolerance * bound);
    }
    EXPECT_LE(w(std::max<Index>(j - 1, 0)), w(j));
    const std::vector<long double> image = wide_product(A.to(dsl::cpu()), V, j);
    long double squares = 0;
    for (Index i = 0; i < A.rows(); ++i)
      squares += std::pow(image[i] - static_cast<long double>(w(j)) * V(i, j), 2);
    EXPECT_LE(std::sqrt(squares), tolerance * bound) << "for pair " << j;
    for (Index other = 0; other <= j; ++other) {
      long double overlap = 0;
      for (Index i = 0; i < A.rows(); ++i) overlap += V(i, j) * V(i, other);
      EXPECT_NEAR(overlap, other == j ? 1 : 0, 100 * std::numeric_limits<T>::epsilon());
    }
  }
}

SPARSEFUSE_SUITE(Eigenpairs, library_backends());

TEST_P(Eigenpairs, FindsRepeatedEigenvaluesAtEitherEnd) {
  const auto A = diffusion(13, 0, device());
  expect_eigenpairs(A, A, 3, dsl::smallest, grid_spectrum(13, true), 7.9);
  expect_eigenpairs(A, A, 3, dsl::largest, grid_spectrum(13, true), 7.9);
}

TEST_P(Eigenpairs, OfASmallMatrixMayBeAllOrNone) {
  const auto A = diffusion<float>(3, 0, device());
  for (const Index k : {0, 1, 9})
    expect_eigenpairs(A.dense(), A, k, dsl::largest, grid_spectrum(3, true), 6.8);
}

TEST(EigenpairsOnTheCpu, FindsAZeroForEachComponentOfAGraph) {
  const auto L = grid_laplacians(8, 5);
  const std::vector<double> spectrum = grid_spectrum(8, false, 5);
  for (const Index k : {1, 3, 8}) {
    expect_eigenpairs(L, L, k, dsl::smallest, spectrum, 7.6);
    expect_eigenpairs(L.dense(), L, k, dsl::smallest, spectrum, 7.6);
  }
  const auto narrow = grid_laplacians<float>(8, 5);
  expect_eigenpairs(narrow, narrow, 7, dsl::smallest, spectrum, 7.6);
  expect_eigenpairs(narrow.dense(), narrow, 7, dsl::smallest, spectrum, 7.6);
}

TEST(EigenpairsOnTheCpu, TakesIndefiniteFlatAndBadlyScaledMatrices) {
  const auto I = dsl::Sparse<double>::identity(256);
  for (const double scale : {1.0, 1e150, 1e-150}) {
    const dsl::Sparse<double> A = scale * (diffusion(16) - 3 * I);
    std::vector<double> spectrum = grid_spectrum(16, true);
    for (double& value : spectrum) value = scale * (value - 3);
    expect_eigenpairs(A, A, 3, dsl::smallest, spectrum, 4.9 * scale);
  }
  for (const double value : {0.0, 2.0}) {
    const dsl::Sparse<double> flat = value * I;
    for (const dsl::SpectrumEnd end : {dsl::smallest, dsl::largest})
      expect_eigenpairs(flat, flat, 4, end, std::vector(256, value), value);
  }
}

TEST(EigenpairsOnTheCpu, RefusesWhatHasNone) {
  EXPECT_ERROR(dsl::ShapeError, dsl::eigsh(diffusion(2), 5, dsl::smallest), "4x4", "k is 5");
  EXPECT_ERROR(dsl::ShapeError, dsl::eigsh(diffusion(2).row(0), 1, dsl::smallest), "square");
  for (const std::int32_t side : {3, 16}) {
    const auto A = diffusion(side);
    EXPECT_ERROR(dsl::ConvergenceError, dsl::eigsh(tril(A), 2, dsl::smallest), "symmetric");
    EXPECT_ERROR(dsl::ConvergenceError, dsl::eigsh(A + 1e-4 * tril(A), 2, dsl::largest),
                 "symmetric");
    EXPECT_ERROR(dsl::ConvergenceError, dsl::eigsh(A * not_a_number, 2, dsl::largest), "NaN");
    const auto [w, V] = dsl::eigsh(A, 2, dsl::smallest);
    EXPECT_ERROR(dsl::Error, grad(sum(w) + sum(A), A), "evaluated result");
  }
}

TEST(EigenpairsAtScale, NeverFormsALowRankTerm) {
  // The eigenvalues of 2 I + u u.t() are 2, and once 2 + |u|^2.
  constexpr Index n = 200'000;
  const auto u = dsl::Vector<double>::full(n, 0.01);
  const auto [w, V] = dsl::eigsh(2 * dsl::Sparse<double>::identity(n) + u * u.t(), 2, dsl::largest);
  EXPECT_NEAR(w(0), 2, 1e-9);
  EXPECT_NEAR(w(1), 22, 1e-9);
}

TEST(EigenpairsAtScale, FindsWhatProductsAloneWouldNot) {
  // The square of a line's Laplacian, whose smallest eigenvalues are 1e-9 of its norm.
  const dsl::Sparse<double> K =
      diffusion(300).block(0, 0, 300, 300) - 2 * dsl::Sparse<double>::identity(300);
  const auto expect_smallest = [](const auto& matrix) {
    const auto [w, V] = dsl::eigsh(matrix, 2, dsl::smallest);
    for (const int j : {0, 1})
      EXPECT_NEAR(w(j), std::pow(2 - 2 * std::cos(std::numbers::pi * (j + 1) / 301), 2), 1e-12);
  };
  expect_smallest(K * K);
  expect_smallest((K * K).dense());
}

TEST(EigenpairsAtScale, ResolvesTheCrowdedEndsOfAMesh) {
  const auto A = diffusion(100);
  expect_eigenpairs(A, A, 8, dsl::smallest, grid_spectrum(100, true), 7.99);
  expect_eigenpairs(A, A, 8, dsl::largest, grid_spectrum(100, true), 7.99);
}

TEST(EigenpairsAtScale, AgreesWithTheDenseSpectraOfRealMatrices) {
  const auto folder = data_folder();
  if (!folder) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA is not set";
  for (const std::string name : {"494_bus", "1138_bus", "jagmesh7", "karate"}) {
    SCOPED_TRACE(name);
    const auto A = dsl::read_sparse<double>(*folder / "matrices" / (name + ".mtx"));
    const auto all = dsl::eval(std::get<0>(eigh(A.dense())));
    const std::vector<double> spectrum(all.data(), all.data() + A.rows());
    for (const dsl::SpectrumEnd end : {dsl::smallest, dsl::largest})
      expect_eigenpairs(A, A, 6, end, spectrum, std::max(-spectrum.front(), spectrum.back()));
  }
}

}  // namespace
}  // namespace sparsefuse_test
