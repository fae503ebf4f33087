// Runs of rows with no entries, for which a CPU kernel has code of its own.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "fixtures/backend.hpp"

namespace sparsefuse_test {
namespace {

/// Runs at both ends, and just too short and just long enough for that code.
std::vector<Index> lengths_between_runs() {
  std::vector<Index> lengths;
  for (const Index run : {11, 7, 8, 0, 1100}) {
    lengths.insert(lengths.end(), run, 0);
    lengths.insert(lengths.end(), {3, 20});
  }
  lengths.insert(lengths.end(), 9, 0);
  return lengths;
}

SPARSEFUSE_SUITE(EmptyRows, cpu_backends());

TEST_P(EmptyRows, KeepTheRestOfTheirRowsWork) {
  const auto S = random_sparse<double>(lengths_between_runs(), 30, 1);
  const auto Q = random_matrix<double>(S.rows(), 19, 2), K = random_matrix<double>(30, 19, 3);
  const auto layer = [](const auto& A, const auto& U, const auto& V) {
    return softmax(softmax((U * V.t()).mask(A)) * V + exp(U));
  };
  EXPECT_TRUE(agrees(layer, S, Q, K));
  EXPECT_TRUE(agrees([&](const auto&... in) { return col_sum(layer(in...)); }, S, Q, K));
  EXPECT_TRUE(
      agrees([](const auto& A, const auto& U,
                const auto& V) { return sum(exp(row_sum((U * V.t()).mask(A))) + row_max(U)); },
             S, Q, K));
  EXPECT_TRUE(agrees(
      [](const auto& A, const auto& U, const auto& V) { return row_max((U * V.t()).mask(A)); }, S,
      Q, K));
}

TEST_P(EmptyRows, AreWrittenOverAndNeverRead) {
  const auto S = random_sparse<float>(lengths_between_runs(), 30, 1);
  const auto Q = random_matrix(S.rows(), 16, 2), K = random_matrix(30, 16, 3);
  const oracle::Reference expected =
      softmax((contents(Q) * contents(K).t()).mask(contents(S))) * contents(K);
  Q(0, 0) = Q(S.rows() - 1, 15) = not_a_number;
  run({assign(Q, softmax((Q * K.t()).mask(S)) * K)});
  EXPECT_TRUE(holds(Q, expected));
}

}  // namespace
}  // namespace sparsefuse_test
