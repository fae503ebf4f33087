// The numerics of the host's sparse Cholesky and LU.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <limits>
#include <numbers>
#include <numeric>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "fixtures/hard_systems.hpp"
#include "fixtures/residuals.hpp"
#include "fixtures/test_data.hpp"

namespace sparsefuse_test::hard {
namespace {

const dsl::Options without_kernels{.lowering = dsl::Lowering::library};

dsl::Options within_megabytes(std::size_t count) {
  return {.lowering = dsl::Lowering::library, .memory_limit = count << 20};
}

template <class T>
testing::AssertionResult solves(const dsl::Coo<T>& a, const dsl::Matrix<T>& x,
                                const dsl::Matrix<T>& b) {
  return has_small_residuals(1, [&](Index) { return residual(a, x, b); });
}

template <class T>
testing::AssertionResult cholesky_solves(const dsl::Sparse<T>& A, Index columns = 1,
                                         const dsl::Options& options = without_kernels) {
  const auto B = dsl::Matrix<T>::random(A.rows(), columns, 1);
  return solves(A.to_coo(), dsl::eval(options, solve(A, B, dsl::Cholesky{})), B);
}

/// With the transpose too, which a gradient solves with on the same factor.
template <class T>
testing::AssertionResult lu_solves(const dsl::Sparse<T>& A, Index columns = 1,
                                   const dsl::Options& options = without_kernels) {
  const auto B = dsl::Matrix<T>::random(A.rows(), columns, 1);
  const auto C = dsl::Matrix<T>::random(A.rows(), columns, 2);
  const auto solution = solve(A, B);
  const auto [X, Y] = dsl::eval(options, solution, vjp(solution, C, B));
  dsl::Coo<T> a = A.to_coo();
  if (testing::AssertionResult forward = solves(a, X, B); !forward) return forward;
  std::swap(a.rows, a.cols);
  return solves(a, Y, C) << ", transposed";
}

/// The code of a solve, which must give all NaN just if that is not 0.
template <class T, class... Method>
int code_of(const dsl::Sparse<T>& A, Method... method) {
  const dsl::Info info;
  const auto x =
      dsl::eval(without_kernels, solve(A, dsl::Vector<T>::full(A.rows(), 1), method..., info));
  const int code = info.codes().at(0);
  const auto nans = std::count_if(x.data(), x.data() + x.rows(), [](T v) { return std::isnan(v); });
  EXPECT_EQ(nans, code == 0 ? 0 : x.rows());
  return code;
}

template <class T>
std::vector<T> numbers_in(const dsl::Matrix<T>& x) {
  return {x.data(), x.data() + x.rows() * x.cols()};
}

/// From the eigenvalues of a chain, which add up on a grid.
double log_determinant_of_grid(Index width, Index height) {
  const auto eigenvalue = [](Index k, Index side) {
    return 2 -
           2 * std::cos(std::numbers::pi * static_cast<double>(k) / static_cast<double>(side + 1));
  };
  double sum = 0;
  for (Index i = 1; i <= width; ++i) {
    for (Index j = 1; j <= height; ++j)
      sum += std::log(eigenvalue(i, width) + eigenvalue(j, height));
  }
  return sum;
}

/// By exact elimination modulo a prime. A matrix of integers that passes is not singular.
bool has_full_rank(const Entries& a) {
  constexpr std::int64_t prime = 1'000'000'007;
  std::vector<std::vector<std::int64_t>> rows(a.n, std::vector<std::int64_t>(a.n));
  for (std::size_t e = 0; e < a.values.size(); ++e)
    rows[a.rows[e]][a.cols[e]] += static_cast<std::int64_t>(a.values[e]);
  for (Index k = 0; k < a.n; ++k) {
    const auto pivot =
        std::find_if(rows.begin() + k, rows.end(), [&](const auto& row) { return row[k] != 0; });
    if (pivot == rows.end()) return false;
    std::swap(rows[k], *pivot);
    for (Index i = k + 1; i < a.n; ++i) {
      const std::int64_t weight = rows[i][k];
      for (Index j = k; j < a.n; ++j)
        rows[i][j] = (rows[i][j] * rows[k][k] - rows[k][j] * weight) % prime;
    }
  }
  return true;
}

template <class T>
struct HostSparseFactor : testing::Test {
  ~HostSparseFactor() override { dsl::set_num_threads(original_threads); }

  int original_threads = dsl::num_threads();
  Dice dice{1};
};
using FactoredTypes = testing::Types<float, double>;
TYPED_TEST_SUITE(HostSparseFactor, FactoredTypes, );

using NamedSystems = std::vector<std::pair<std::string, Entries>>;

TYPED_TEST(HostSparseFactor, BothMethodsSolveDefiniteSystemsOfAnyShape) {
  const NamedSystems systems = {
      {"one row", diagonal(1, 3)},
      {"diagonal", diagonal(100, 3)},
      {"chain", grid({500})},
      {"plane", grid({23, 19})},
      {"solid", grid({7, 8, 9})},
      {"blocks", in_blocks(grid({4, 5, 4}), 3)},
      {"arrow", bordered(diagonal(400, 2), 400)},
      {"hubs", power_law(300, this->dice)},
      {"components", side_by_side(side_by_side(grid({9, 9}), diagonal(20, 1)), grid({4, 4, 4}))}};
  for (const auto& [name, a] : systems) {
    EXPECT_TRUE(cholesky_solves(sparse<TypeParam>(a))) << name;
    EXPECT_TRUE(lu_solves(sparse<TypeParam>(a))) << name;
  }
}

TYPED_TEST(HostSparseFactor, LuSolvesWhatNeedsPivots) {
  Dice& random = this->dice;
  Entries shifted_cycle = diagonal(200, 1e-9);
  for (Index i = 0; i < 200; ++i) shifted_cycle.add(i, (i + 77) % 200, 1);
  const Entries plane = grid({16, 15});
  const auto powers = [](Index k) { return std::pow(10.0, static_cast<double>(k * 7 % 17 - 8)); };
  const Entries noise = with_random_values(plane, random);
  const NamedSystems systems = {
      {"permutation", with_rows_shuffled(diagonal(300, 1), random)},
      {"tiny diagonal", shifted_cycle},
      {"stored zeros", plane.changed([](Index i, Index j, double) {
         return i == j ? 0 : i < j ? 1 : 2;
       })},
      {"shuffled rows", with_rows_shuffled(grid({16, 15}, 0.4), random)},
      {"strong convection", grid({16, 16}, 1000)},
      {"indefinite", plane.changed([](Index i, Index j, double v) { return i == j ? 2.7 : v; })},
      {"random values", noise},
      {"scaled rows", noise.changed([&](Index i, Index, double v) { return v * powers(i); })},
      {"scaled columns", noise.changed([&](Index, Index j, double v) { return v * powers(j); })},
      {"saddle point", saddle_point(9, 1)},
      {"thin fluid", saddle_point(9, 1e-6)},
      {"constraint", bordered(plane, 0)},
      {"heavy border", bordered(diagonal(300, 1e-8), 0)},
      {"triangle",
       with_rows_shuffled(with_random_lower_triangle(diagonal(300, 1), random), random)},
      {"core between triangles",
       with_random_lower_triangle(
           side_by_side(side_by_side(diagonal(150, 1), grid({5, 5})), diagonal(150, 1)), random)},
      {"growth in a front", wilkinson(120, 120)},
      {"growth across fronts", wilkinson(1200, 3)}};
  for (const auto& [name, a] : systems) EXPECT_TRUE(lu_solves(sparse<TypeParam>(a), 2)) << name;
}

TYPED_TEST(HostSparseFactor, LuSolvesRandomPatternsOfFullRank) {
  Dice& random = this->dice;
  int solved = 0;
  for (int trial = 0; trial < 60; ++trial) {
    Entries a = with_rows_shuffled(diagonal(random.between(2, 28), 1), random);
    const bool symmetric = random.chance(0.5);
    for (Index count = random.below(3 * a.n); count > 0; --count) {
      const Index i = random.below(a.n), j = random.below(a.n);
      const auto value = static_cast<double>(random.between(-2, 2));
      symmetric ? a.add_both(i, j, value) : a.add(i, j, value);
    }
    if (!has_full_rank(a)) continue;
    EXPECT_TRUE(lu_solves(sparse<TypeParam>(a))) << "trial " << trial;
    ++solved;
  }
  EXPECT_GE(solved, 40);
}

TYPED_TEST(HostSparseFactor, SolveAnyNumberOfColumns) {
  const auto S = sparse<TypeParam>(grid({9, 8}));
  const auto A = sparse<TypeParam>(with_random_values(grid({9, 8}), this->dice));
  for (const Index columns : {2, 4, 7, 12, 13, 24, 25, 50}) {
    EXPECT_TRUE(cholesky_solves(S, columns)) << columns;
    EXPECT_TRUE(lu_solves(A, columns)) << columns;
  }
}

TYPED_TEST(HostSparseFactor, ANanSpoilsOnlyItsOwnColumn) {
  using Matrix = dsl::Matrix<TypeParam>;
  const auto A = sparse<TypeParam>(with_random_values(grid({12, 12}), this->dice));
  const Matrix B = Matrix::random(A.rows(), 3, 1), clean = dsl::eval(without_kernels, solve(A, B));
  B(5, 1) = std::numeric_limits<TypeParam>::quiet_NaN();
  const Matrix X = dsl::eval(without_kernels, solve(A, B));
  EXPECT_TRUE(std::isnan(X(5, 1)));
  for (Index i = 0; i < A.rows(); ++i) {
    EXPECT_EQ(X(i, 0), clean(i, 0));
    EXPECT_EQ(X(i, 2), clean(i, 2));
  }
}

TYPED_TEST(HostSparseFactor, CholeskyReadsOnlyTheLowerTriangle) {
  const Entries whole = grid({10, 9});
  const Entries spoiled =
      whole.changed([](Index i, Index j, double v) { return j > i ? std::nan("") : v; });
  const auto B = dsl::Matrix<TypeParam>::random(whole.n, 1, 1);
  const dsl::Sparse<TypeParam> S = sparse<TypeParam>(whole), half = tril(S);
  for (const auto& A : {half, sparse<TypeParam>(spoiled)})
    EXPECT_TRUE(solves(S.to_coo(), dsl::eval(without_kernels, solve(A, B, dsl::Cholesky{})), B));
}

TYPED_TEST(HostSparseFactor, HoldAtExtremeScalesAndGiveDeterminants) {
  const double extreme = sizeof(TypeParam) == 4 ? 1e25 : 1e150;
  const Entries plane = grid({12, 10});
  for (const double scale : {1.0, extreme, 1 / extreme}) {
    SCOPED_TRACE(scale);
    const auto S = sparse<TypeParam>(plane.times(scale));
    const auto A = sparse<TypeParam>(with_rows_shuffled(plane.times(-scale), this->dice));
    EXPECT_TRUE(cholesky_solves(S));
    EXPECT_TRUE(lu_solves(A));
    const double expected = log_determinant_of_grid(12, 10) + 120 * std::log(scale);
    const double tolerance = 30 * std::numeric_limits<TypeParam>::epsilon() * std::abs(expected);
    EXPECT_NEAR(dsl::eval(without_kernels, logdet(S, dsl::Cholesky{})).value(), expected,
                tolerance);
    EXPECT_NEAR(dsl::eval(without_kernels, logdet(A)).value(), expected, tolerance);
  }
}

TYPED_TEST(HostSparseFactor, ReportWhatCannotBeFactored) {
  const Entries plane = grid({8, 8});
  const auto with_entry = [&](Index row, Index col, double value) {
    return plane.changed(
        [&](Index i, Index j, double v) { return i == row && j == col ? value : v; });
  };
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const NamedSystems for_both = {
      {"no entries", Entries{5}},
      {"empty row", side_by_side(plane, Entries{1})},
      {"row of zeros", plane.changed([](Index i, Index, double v) { return i == 20 ? 0 : v; })},
      {"column of zeros", plane.changed([](Index, Index j, double v) { return j == 20 ? 0 : v; })},
      {"equal rows", side_by_side(plane, bordered(diagonal(1, 1), 1))},
      {"arrow with no shaft", bordered(Entries{4}, 1)},
      {"NaN", with_entry(21, 20, std::nan(""))},
      {"infinite entry", with_entry(21, 20, infinity)},
      {"infinite diagonal", with_entry(20, 20, infinity)}};
  for (const auto& [name, a] : for_both) {
    EXPECT_GT(code_of(sparse<TypeParam>(a)), 0) << name;
    EXPECT_GT(code_of(sparse<TypeParam>(a), dsl::Cholesky{}), 0) << name;
  }
  const auto indefinite = sparse<TypeParam>(with_entry(20, 20, -4));
  EXPECT_EQ(code_of(indefinite), 0);
  EXPECT_EQ(code_of(indefinite, dsl::Cholesky{}), 21);
}

TYPED_TEST(HostSparseFactor, ABadMemberSpoilsNoOther) {
  using T = TypeParam;
  const Entries plane = grid({9, 9});
  const std::vector<dsl::Sparse<T>> members = {
      sparse<T>(plane), sparse<T>(plane.times(0)), sparse<T>(plane.times(3)),
      sparse<T>(plane.times(std::nan(""))), sparse<T>(plane.times(1e-3))};
  const dsl::SparseBatch<T> A = hadamard(members[0], dsl::Batch<T>::full(5, plane.n, plane.n, 1));
  for (Index k = 0; k < 5; ++k)
    std::copy_n(members[k].values().data(), A.nnz(), A[k].values().data());
  const auto B = dsl::Batch<T>::random(5, plane.n, 2, 1);
  const dsl::Info info;
  const auto check = [&](const dsl::Batch<T>& X) {
    for (const Index k : {0, 2, 4}) {
      EXPECT_EQ(info.codes().at(k), 0);
      EXPECT_TRUE(solves<T>(members[k].to_coo(), X[k], B[k]));
    }
    for (const Index k : {1, 3}) EXPECT_GT(info.codes().at(k), 0);
  };
  check(dsl::eval(without_kernels, solve(A, B, info)));
  check(dsl::eval(without_kernels, solve(A, B, dsl::Cholesky{}, info)));
}

TYPED_TEST(HostSparseFactor, APlanPivotsAfreshForNewValues) {
  const Entries plane = grid({14, 14});
  const auto A = sparse<TypeParam>(plane);
  const auto B = dsl::Matrix<TypeParam>::random(plane.n, 1, 1), X = B.clone();
  const dsl::Plan plan = dsl::compile(without_kernels, assign(X, solve(A, B)));
  for (const Entries& next :
       {plane, grid({14, 14}, 1000), with_random_values(plane, this->dice), plane}) {
    std::copy_n(sparse<TypeParam>(next).values().data(), A.nnz(), A.values().data());
    plan.run();
    EXPECT_TRUE(solves(A.to_coo(), X, B));
  }
}

TYPED_TEST(HostSparseFactor, TakeWideIndices) {
  const dsl::Sparse<TypeParam> narrow = sparse<TypeParam>(saddle_point(6, 1));
  const auto widened = [](dsl::Coo<TypeParam>& a, std::vector<Index>& offsets) {
    offsets.assign(a.rows.back() + 2, 0);
    for (const Index row : a.rows) ++offsets[row + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    const Index n = std::ssize(offsets) - 1;
    return dsl::Sparse<TypeParam>::view_csr(n, n, offsets.data(), a.cols.data(), a.values.data());
  };
  std::vector<Index> offsets, more_offsets;
  dsl::Coo<TypeParam> saddle = narrow.to_coo(), plane = sparse<TypeParam>(grid({9, 9})).to_coo();
  EXPECT_TRUE(lu_solves(widened(saddle, offsets)));
  EXPECT_TRUE(cholesky_solves(widened(plane, more_offsets)));
}

TYPED_TEST(HostSparseFactor, SolveRealMatrices) {
  const auto folder = data_folder();
  if (!folder) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA is not set";
  const auto read = [&](const std::string& name) {
    return dsl::read_sparse<TypeParam>(*folder / "matrices" / (name + ".mtx"));
  };
  for (const char* name : {"1138_bus", "494_bus", "LFAT5", "bcsstk01", "bcsstk02"})
    EXPECT_TRUE(cholesky_solves(read(name))) << name;
  for (const char* name : {"arc130", "bcsstk02", "cryg2500", "jagmesh7", "olm1000", "west0067"})
    EXPECT_TRUE(lu_solves(read(name))) << name;
  for (const char* name : {"karate", "zenios"}) EXPECT_GT(code_of(read(name)), 0) << name;
}

// Threads share its subtrees and its solves, and its fronts go to BLAS.
TEST(HostSparseFactorOfASolid, SolvesWithBothMethods) {
  Dice dice(1);
  const Entries solid = in_blocks(grid({8, 8, 8}), 3);
  EXPECT_TRUE(cholesky_solves(sparse<double>(solid)));
  EXPECT_TRUE(lu_solves(sparse<float>(with_random_values(solid, dice))));
}

template <class T>
struct HostSparseFactorAtScale : HostSparseFactor<T> {};
TYPED_TEST_SUITE(HostSparseFactorAtScale, FactoredTypes, );

TYPED_TEST(HostSparseFactorAtScale, SolveWithLargeFronts) {
  Dice& random = this->dice;
  const Entries solid = grid({21, 20, 19});
  const NamedSystems definite = {
      {"solid", solid},
      {"two solids", side_by_side(side_by_side(solid, diagonal(999, 1)), solid)},
      {"dense", in_blocks(diagonal(1, 1), 601)},
      {"hubs", power_law(5000, random)},
      {"plane", grid({150, 140})}};
  for (const auto& [name, a] : definite) {
    EXPECT_TRUE(cholesky_solves(sparse<TypeParam>(a), 3)) << name;
    EXPECT_TRUE(lu_solves(sparse<TypeParam>(with_random_values(a, random)), 3)) << name;
  }
  if (const auto folder = data_folder()) {
    const auto A = dsl::read_sparse<TypeParam>(*folder / "matrices/bcsstk13.mtx");
    EXPECT_TRUE(cholesky_solves(A));
    EXPECT_TRUE(lu_solves(A));
  }
}

TYPED_TEST(HostSparseFactorAtScale, DissectASolidButNotAPlane) {
  const auto report_for = [](const Entries& a) {
    const auto x = dsl::Vector<TypeParam>::zeros(a.n);
    const auto solution = solve(sparse<TypeParam>(a), x, dsl::Cholesky{});
    return dsl::compile(without_kernels, assign(x, solution)).explain().text();
  };
  EXPECT_THAT(report_for(grid({21, 20, 19})), testing::HasSubstr("nested dissection"));
  EXPECT_THAT(report_for(grid({90, 90})), testing::HasSubstr("minimum degree"));
}

TYPED_TEST(HostSparseFactorAtScale, GiveTheSameBitsOnAnyThreads) {
  const Entries solid = grid({22, 22, 22}), noise = with_random_values(solid, this->dice);
  const Entries bad =
      solid.changed([](Index i, Index j, double v) { return i == j && i % 900 == 5 ? -v : v; });
  const auto B = dsl::Matrix<TypeParam>::random(solid.n, 30, 1);
  const auto results = [&](int threads) {
    dsl::set_num_threads(threads);  // each pattern is new, so it is analysed again too
    const auto [X, Y] =
        dsl::eval(without_kernels, solve(sparse<TypeParam>(solid), B, dsl::Cholesky{}),
                  solve(sparse<TypeParam>(noise), B));
    return std::tuple{numbers_in(X), numbers_in(Y),
                      code_of(sparse<TypeParam>(bad), dsl::Cholesky{})};
  };
  const auto alone = results(1);
  for (const int threads : {2, 5}) EXPECT_TRUE(results(threads) == alone) << threads;
}

// Each would need gigabytes if it filled in.
TYPED_TEST(HostSparseFactorAtScale, NeedLittleMemoryWhereLittleFillsIn) {
  Dice& random = this->dice;
  constexpr Index n = 100'000;
  const dsl::Options tight = within_megabytes(64);
  const NamedSystems definite = {
      {"chain", grid({n})}, {"diagonal", diagonal(n, 2)}, {"arrow", bordered(diagonal(n, 2), n)}};
  for (const auto& [name, a] : definite)
    EXPECT_TRUE(cholesky_solves(sparse<TypeParam>(a), 1, tight)) << name;
  const NamedSystems general = {
      {"chain", grid({n}, 2)},
      {"permutation", with_rows_shuffled(diagonal(n, 1), random)},
      {"triangle", with_rows_shuffled(with_random_lower_triangle(diagonal(n, 1), random), random)},
      {"heavy border", bordered(diagonal(n, 1e-8), 0)},
      {"constraint", bordered(grid({150, 150}), 0)},
      {"thin fluid", saddle_point(80, 1e-6)}};
  for (const auto& [name, a] : general)
    EXPECT_TRUE(lu_solves(sparse<TypeParam>(a), 1, tight)) << name;
}

TYPED_TEST(HostSparseFactorAtScale, KeepToTheMemoryLimit) {
  const auto A = sparse<TypeParam>(grid({20, 20, 20}));
  EXPECT_THROW(cholesky_solves(A, 1, within_megabytes(2)), dsl::MemoryError);
  EXPECT_THROW(lu_solves(A, 1, within_megabytes(2)), dsl::MemoryError);

  // Its delayed pivots need far more than its analysis predicts.
  const auto convection = sparse<TypeParam>(grid({110, 110}, 1000));
  const auto b = dsl::Vector<TypeParam>::full(convection.rows(), 1), x = b.clone();
  const dsl::Assignment solution = assign(x, solve(convection, b));
  dsl::Options options = without_kernels;
  options.memory_limit = dsl::compile(options, solution).explain().peak_bytes() / 10 * 11;
  const dsl::Plan plan = dsl::compile(options, solution);
  EXPECT_THROW(plan.run(), dsl::MemoryError);
  std::copy_n(sparse<TypeParam>(grid({110, 110})).values().data(), convection.nnz(),
              convection.values().data());
  EXPECT_NO_THROW(plan.run());
}

}  // namespace
}  // namespace sparsefuse_test::hard
