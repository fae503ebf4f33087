// QR, eigenvalues, singular values, least squares and determinants. Tests reuse a few shapes, and
// so their kernels.
#include <gmock/gmock.h>

#include <cmath>
#include <dsl/dsl.hpp>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/decomposition_residuals.hpp"
#include "fixtures/errors.hpp"
#include "fixtures/test_data.hpp"

namespace sparsefuse_test {
namespace {

/// Every result of a square matrix, from one plan.
template <class Tensor, class... Reported>
auto all_decompositions(const dsl::Options& options, const Tensor& A, const Reported&... info) {
  return std::apply([&](const auto&... results) { return dsl::eval(options, results...); },
                    std::tuple_cat(qr(A, info...), eigh(A, info...), svd(A, info...)));
}

template <class Tensor>
void check_square_decompositions(const dsl::Options& options, const Tensor& A) {
  using T = Tensor::value_type;
  const auto [Q, R, w, W, U, s, V] = all_decompositions(options, A);
  const oracle::Reference a = contents(A);
  EXPECT_TRUE(is_qr<T>(a, contents(Q), contents(R)));
  EXPECT_TRUE(is_eigh<T>(a, contents(w), contents(W)));
  EXPECT_TRUE(is_svd<T>(a, contents(U), contents(s), contents(V)));
}

template <class Tensor>
void check_oblong_decompositions(const dsl::Options& options, const Tensor& A) {
  using T = Tensor::value_type;
  const auto [Q, R, U, s, V] =
      std::apply([&](const auto&... results) { return dsl::eval(options, results...); },
                 std::tuple_cat(qr(A), svd(A)));
  EXPECT_TRUE(is_qr<T>(contents(A), contents(Q), contents(R)));
  EXPECT_TRUE(is_svd<T>(contents(A), contents(U), contents(s), contents(V)));
}

struct Decompositions : BackendTest {
  template <class T>
  static dsl::Batch<T> hard(Index m, Index n) {
    return make_tensor<dsl::Batch<T>>(hard_matrices<T>(m, n), device());
  }

  template <class T>
  static void check_shape(Index m, Index n) {
    SCOPED_TRACE(testing::Message() << m << " x " << n);
    if (m == n) return check_square_decompositions(options(), hard<T>(m, n));
    check_oblong_decompositions(options(), hard<T>(m, n));
  }

  /// Of full, half and no rank, and scaled far up and down.
  template <class T>
  static void check_least_squares(Index m, Index n) {
    SCOPED_TRACE(testing::Message() << m << " x " << n);
    Dice dice(7);
    const WideMatrix b = WideMatrix::random(m, 2, dice);
    std::vector<WideMatrix> matrices, solutions;
    for (const long double scale : {1.0L, far_scale<T>, 1 / far_scale<T>}) {
      for (const Index rank : {n, std::min(m, n) / 2, Index{0}}) {
        const KnownSingularValues known(m, n, dice, [&](Index i) {
          return i < rank ? scale * static_cast<long double>(1 + i % 2) : 0;
        });
        matrices.push_back(known.matrix);
        solutions.push_back(known.pseudoinverse * b);
      }
    }
    const auto A = make_tensor<dsl::Batch<T>>(batch_of(matrices), device());
    const auto B = make_tensor<dsl::Matrix<T>>(batch_of({b}), device());
    EXPECT_TRUE(is_close<T>(contents(eval(lstsq(A, B))), batch_of(solutions), std::max(m, n)));
  }

  static bool generates() { return options().lowering == dsl::Lowering::jit; }
};
INSTANTIATE_TEST_SUITE_P(, Decompositions, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(Decompositions, OfSquareMatrices) {
  check_shape<double>(1, 1);
  check_shape<float>(3, 3);
  check_shape<double>(6, 6);
  check_shape<float>(40, 40);
  if (!is_slow() || !generates()) check_shape<double>(32, 32);
}

TEST_P(Decompositions, OfTallAndWideMatrices) {
  check_shape<double>(5, 3);
  check_shape<float>(2, 9);
  check_shape<double>(70, 5);
  check_shape<float>(33, 45);
  check_shape<double>(1, 40);
}

TEST_P(Decompositions, HaveTheKnownValues) {
  const auto A = matrix<double>({{2, not_a_number}, {-1, 2}}), B = matrix<double>({{3, 0}, {4, 5}});
  const auto [w, R, s] = eval(std::get<0>(eigh(A)), std::get<1>(qr(B)), std::get<1>(svd(B)));
  static_assert(std::is_same_v<decltype(w), const dsl::Vector<double>>);
  EXPECT_TRUE(is_close<double>(contents(w), oracle::vector({1, 3}), 1));
  EXPECT_TRUE(is_close<double>(contents(R), oracle::matrix({{5, 4}, {0, 3}}), 1));
  EXPECT_TRUE(is_close<double>(contents(s), oracle::vector({std::sqrt(45), std::sqrt(5)}), 1));
}

TEST_P(Decompositions, OfABatchMultiplyBackThroughDiag) {
  const auto A = dsl::Batch<double>::random(2, 4, 3, 1, device());
  const auto [U, s, V] = svd(A);
  EXPECT_TRUE(holds(eval(U * diag(s) * V.t()), contents(A).within(1e-14)));
  EXPECT_THROW(diag(A), dsl::ShapeError);
}

TEST_P(Decompositions, ReadAndWriteAnyStrides) {
  const auto wide = dsl::Batch<double>::random(5, 9, 14, 1, device());
  const auto A = dsl::Batch<double>::view(wide.data() + 14, 5, 6, 6, 126, 2, 14, device());
  const auto all = dsl::Batch<double>::zeros(5, 6, 20, device());
  const auto U = dsl::Batch<double>::view(all.data(), 5, 6, 6, 120, 1, 20, device());
  const auto s = all.block(0, 7, 6, 1), V = all.block(0, 9, 6, 6);
  const auto [u, values, v] = svd(A);
  run({assign(U, u), assign(s, values), assign(V, v)});
  EXPECT_TRUE(is_svd<double>(contents(A), contents(U), contents(s), contents(V)));

  const oracle::Reference before = contents(A);
  const dsl::Info info;
  const auto [q, r] = qr(A, info);
  run({assign(A, q), assign(V, r)});
  EXPECT_TRUE(is_qr<double>(before, contents(A), contents(V)));
}

TEST_P(Decompositions, ABadMemberSpoilsNoOther) {
  const oracle::Reference good = hard_matrices<float>(3, 3);
  oracle::Reference values = good;
  values.at(1, 2, 0) = oracle::exactly(not_a_number);
  values.at(9, 1, 1) = oracle::exactly(-infinity);
  std::vector<int> codes(static_cast<std::size_t>(good.shape.batch));
  codes[1] = codes[9] = 1;

  const dsl::Info info;
  const auto results = [&](const oracle::Reference& a) {
    return std::apply(
        [](const auto&... each) { return std::vector{contents(each)...}; },
        all_decompositions(options(), make_tensor<dsl::Batch<float>>(a, device()), info));
  };
  const std::vector<oracle::Reference> clean = results(good), spoiled = results(values);
  EXPECT_EQ(info.codes(), codes);
  for (std::size_t n = 0; n < clean.size(); ++n) {
    oracle::Reference expected = clean[n];
    oracle::for_each_position(expected.shape, [&](Index k, Index i, Index j) {
      if (codes.begin()[k] != 0) expected.at(k, i, j) = oracle::exactly(not_a_number);
    });
    EXPECT_TRUE(matches(spoiled[n], expected)) << "in result " << n;
  }
}

TEST_P(Decompositions, AFailureThrowsAndChangesNoTarget) {
  oracle::Reference values = hard_matrices<double>(6, 6);
  values.at(2, 5, 0) = oracle::exactly(infinity);
  const auto A = make_tensor<dsl::Batch<double>>(values, device());
  const auto Q = dsl::Batch<double>::zeros(A.batch_size(), 6, 6, device()), R = Q.clone();
  const auto [q, r] = qr(A);
  EXPECT_ERROR(dsl::FactorizationError, run({assign(Q, q), assign(R, r)}),
               "qr: matrix 2 of 15 holds NaN or an infinity");
  EXPECT_TRUE(holds(Q, oracle::full(values.shape, 0)));
  EXPECT_TRUE(holds(R, oracle::full(values.shape, 0)));
}

TEST_P(Decompositions, LeastSquaresHaveTheLeastNorm) {
  check_least_squares<double>(5, 3);
  if (is_slow() && generates()) return;
  check_least_squares<float>(4, 7);
  if (!generates()) check_least_squares<double>(36, 50);
}

TEST_P(Decompositions, DeterminantsHaveTheirSignAndRange) {
  const auto A = batch<double>({{{2, 1, 0}, {1, 3, 1}, {0, 1, 4}},
                                {{0, 1, 0}, {1, 0, 0}, {0, 0, 1}},
                                {{0, 1, 0}, {0, 0, 1}, {-1, 0, 0}},
                                {{1, 2, 3}, {2, 4, 6}, {1, 0, 1}},
                                {{1e200, 0, 0}, {0, -1e200, 0}, {0, 0, 1e-300}},
                                {{1e200, 1e200, 0}, {1e-200, 3e-200, 0}, {0, 0, 1}},
                                {{1e200, 1e-200, 0}, {1e200, 3e-200, 0}, {0, 0, 1}},
                                {{1e308, 1e308, 0}, {-1e308, 1e308, 0}, {0, 0, 0x1p-1060}},
                                {{1e-150, 0, 0}, {0, 1e-150, 0}, {0, 0, 1e-150}},
                                {{1e150, 0, 0}, {0, -1e150, 0}, {0, 0, 1e150}},
                                {{0, 0, 0}, {0, 1, not_a_number}, {0, 0, 1}}});
  const dsl::Info info;
  const oracle::Reference found = contents(eval(det(A, info)));
  const std::vector<double> expected = {
      18, -1, -1, 0, -1e100, 2, 2, static_cast<double>(2e616L * 0x1p-1060L), 0};
  for (std::size_t k = 0; k < expected.size(); ++k)
    EXPECT_NEAR(found.cells[k].value, expected[k], 1e-14 * std::abs(expected[k])) << "matrix " << k;
  EXPECT_EQ(found.cells[9].value, -infinity);
  EXPECT_TRUE(std::isnan(found.cells[10].value));
  EXPECT_EQ(info.codes(), (std::vector{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}));
  EXPECT_ERROR(dsl::FactorizationError, eval(det(A)), "det: matrix 10 of 11 holds NaN");
}

TEST_P(Decompositions, DeterminantsTakeRowsThatSpanMoreThanTheRange) {
  const auto A = batch<double>({{{1e300, 1e-300, 0}, {1e300, 3e-300, 0}, {0, 0, 1}},
                                {{1e300, 1e-300, 0}, {1, 0, 0}, {0, 0, 1e300}},
                                {{2e300, 1, 0}, {1e300, 3, 1e-300}, {0, 1, 4e-300}},
                                {{1e300, 0, 1e-300}, {1, 0, 2}, {3, 0, 4}}});
  const oracle::Reference found = contents(eval(det(A)));
  for (std::size_t k = 0; const double expected : {2, -1, 18, 0})
    EXPECT_NEAR(found.cells[k++].value, expected, 1e-14 * std::abs(expected));
  EXPECT_FLOAT_EQ(eval(det(matrix<float>({{0x1p120F, 0x1p-120F}, {0x1p120F, 0x3p-120F}}))).value(),
                  2);
}

TEST_P(Decompositions, ALargeDeterminantIsTheOracles) {
  const auto A = random_matrix<double>(40, 40, 3);
  const dsl::Scalar<double> found = eval(det(A));
  const double expected = det(contents(A)).cells[0].value;
  EXPECT_NEAR(found.value(), expected, 1e-11 * std::abs(expected));
}

TEST_P(Decompositions, OfEmptyMatrices) {
  const auto tall = dsl::Matrix<double>::zeros(3, 0, device());
  const auto [Q, R] = qr(tall);
  const auto [U, s, V] = svd(tall.t());
  EXPECT_TRUE(holds(eval(Q), oracle::full({1, 3, 0}, 0)));
  EXPECT_TRUE(holds(eval(R), oracle::full({1, 0, 0}, 0)));
  EXPECT_TRUE(holds(eval(s), oracle::full({1, 0, 1}, 0)));
  EXPECT_TRUE(holds(eval(V), oracle::full({1, 3, 0}, 0)));
  const auto none = dsl::Batch<double>::zeros(0, 2, 2, device());
  EXPECT_TRUE(holds(eval(std::get<1>(eigh(none))), oracle::full({0, 2, 2}, 0)));
  EXPECT_EQ(eval(det(dsl::Matrix<double>::zeros(0, 0, device()))).value(), 1);
  EXPECT_TRUE(holds(eval(lstsq(tall.t(), dsl::Vector<double>::zeros(0, device()))),
                    oracle::vector({0, 0, 0})));
}

TEST(DecompositionCalls, TakeAnyRightHandSide) {
  const auto A = make_tensor<dsl::Matrix<double>>(oracle::matrix({{1, 0}, {1, 1}, {1, 2}}), {});
  const auto b = make_tensor<dsl::Vector<double>>(oracle::vector({6, 0, 0}), {});
  const dsl::Vector<double> x = lstsq(A, b);
  EXPECT_TRUE(is_close<double>(contents(x), oracle::vector({5, -3}), 3));
  const auto X = dsl::Batch<double>::random(4, 2, 3, 1);
  const dsl::Batch<double> B = A * X, found = lstsq(A, B);
  EXPECT_TRUE(is_close<double>(contents(found), contents(X), 3));

  A.data()[1] = not_a_number;
  const dsl::Info info;
  EXPECT_TRUE(holds(dsl::eval(lstsq(A, b, info)), oracle::vector({not_a_number, not_a_number})));
  EXPECT_EQ(info.codes(), std::vector{1});
  EXPECT_THROW(dsl::eval(lstsq(A, b)), dsl::FactorizationError);
}

TEST(DecompositionCalls, RefuseMisfits) {
  const auto A = dsl::Matrix<float>::zeros(3, 2);
  EXPECT_ERROR(dsl::ShapeError, eigh(A), "eigh", "must be square");
  EXPECT_ERROR(dsl::ShapeError, det(A), "det", "must be square");
  EXPECT_ERROR(dsl::ShapeError, lstsq(A, A.t()), "lstsq", "the row counts 3 and 2 differ");
}

TEST(DecompositionCalls, ShareOneStepAndSkipUnreadVectors) {
  const auto A = dsl::Matrix<double>::random(50, 40, 1);
  const auto names = [](const auto&... results) {
    const dsl::Report report = dsl::explain({.lowering = dsl::Lowering::library}, results...);
    std::vector<std::string> all;
    for (const dsl::Step& step : report.steps()) {
      if (step.name.starts_with("dge") && step.name != "dgemm") all.push_back(step.name);
    }
    return all;
  };
  const auto [Q, R] = qr(2 * A);
  const auto [U, s, V] = svd(A);
  EXPECT_THAT(names(Q, R), testing::ElementsAre("dgeqrf+dorgqr"));
  EXPECT_THAT(names(R), testing::ElementsAre("dgeqrf"));
  EXPECT_THAT(names(U, s, V, lstsq(A, A)), testing::ElementsAre("dgesdd"));

  const auto X = dsl::Batch<float>::random(100'000, 3, 3, 1);
  const auto [w, W] = eigh(X + X.t());
  const dsl::Report fused = dsl::explain(w, W);
  ASSERT_EQ(fused.steps().size(), 1);
  EXPECT_EQ(fused.steps().front().name, "eigh");
}

TEST(DecompositionCalls, AskForWorkspaceOnce) {
  const auto A = dsl::Batch<double>::random(6, 40, 40, 1), V = A.clone();
  const std::int64_t queries = dsl::stats().workspace_queries;
  const dsl::Plan plan =
      dsl::compile({.lowering = dsl::Lowering::library}, assign(V, std::get<1>(eigh(A))));
  for (int run = 0; run < 3; ++run) plan.run();
  EXPECT_EQ(dsl::stats().workspace_queries - queries, 1);
}

namespace of_a_user {

template <class E>
int qr(const E& /*a*/) {
  return 1;
}
template <dsl::AnyExpression E>
int det(const E& /*a*/) {
  return 2;
}

TEST(DecompositionCalls, YieldToAUsersOwn) {
  const auto A = dsl::Matrix<float>::identity(2);
  EXPECT_EQ(qr(A), 1);
  EXPECT_EQ(det(A), 2);
}

}  // namespace of_a_user

TEST(DecompositionData, HasSmallResiduals) {
  const auto folder = data_folder();
  if (!folder) GTEST_SKIP() << "SPARSEFUSE_TEST_DATA does not name a folder";
  for (const char* name :
       {"LFAT5", "karate", "lp_afiro", "bcsstk01", "bcsstk02", "west0067", "arc130", "494_bus"}) {
    SCOPED_TRACE(name);
    const dsl::Options built_in{.lowering = dsl::Lowering::library};
    const auto path = *folder / "matrices" / (std::string(name) + ".mtx");
    const auto A = dsl::eval(built_in, dsl::read_sparse<double>(path).dense());
    const dsl::Options options{.lowering = dsl::Lowering::jit};
    A.rows() == A.cols() ? check_square_decompositions(options, A)
                         : check_oblong_decompositions(options, A);

    // For a b in A's range, a least-squares solution is a solution, at any rank.
    const auto b = dsl::eval(built_in, A * dsl::Matrix<double>::random(A.cols(), 2, 1));
    EXPECT_TRUE(
        is_solution<double>(contents(A), contents(dsl::eval(built_in, lstsq(A, b))), contents(b)));
  }
}

}  // namespace
}  // namespace sparsefuse_test
