// Each rewrite rule: what it makes of an expression, and where it must keep still.
#include "planner/rules/rules.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "fixtures/named_operands.hpp"

namespace sparsefuse_test {
namespace {

/// The rule under test is the one that the test is named after, with hyphens for underscores.
struct RewriteRule : testing::Test, NamedOperands {
  static std::string rule_of(const testing::TestInfo& test) {
    std::string name = test.name();
    std::ranges::replace(name, '_', '-');
    return name;
  }

  static testing::AssertionResult rewrote(const dsl::Report& report, bool should_fire,
                                          std::string_view expected) {
    const std::string rule = rule_of(*testing::UnitTest::GetInstance()->current_test_info());
    const nlohmann::json json = nlohmann::json::parse(report.json());
    std::string lines;
    for (const nlohmann::json& line : json.at("rewritten"))
      lines += (lines.empty() ? "" : "; ") + line.get<std::string>();
    const bool fired = std::ranges::count(report.rewrites(), rule) == 1;
    return testing::AssertionResult(fired == should_fire && lines == expected)
           << rule << (fired ? " fired" : " did not fire") << ", giving " << lines << '\n'
           << report;
  }

  static testing::AssertionResult fires(const dsl::Report& report, std::string_view becomes) {
    return rewrote(report, true, becomes);
  }
  static testing::AssertionResult rests(const dsl::Report& report, std::string_view becomes) {
    return rewrote(report, false, becomes);
  }

  /// Whether it fires, and the plan then has no room for an n x n matrix.
  testing::AssertionResult spares(const dsl::Report& report) const {
    const std::string rule = rule_of(*testing::UnitTest::GetInstance()->current_test_info());
    return testing::AssertionResult(std::ranges::count(report.rewrites(), rule) == 1 &&
                                    std::cmp_less(report.peak_bytes(), S.rows() * S.cols()))
           << report;
  }

  const dsl::Matrix<float> A = dsl::Matrix<float>::zeros(1000, 1000).named("A");
};

TEST_F(RewriteRule, fold_transpose) {
  EXPECT_TRUE(fires(explain(tanh(U.t().t())), "tanh(U)"));
  EXPECT_TRUE(fires(explain((U * V.t()).t()), "V * U.t()"));
  EXPECT_TRUE(fires(explain(sum(S.t())), "sum(S)"));
  EXPECT_TRUE(fires(explain(row_sum(U.t())), "col_sum(U).t()"));
  // The product is needed anyway, so a second one would be waste.
  const auto product = U.t() * V;
  EXPECT_TRUE(rests(explain(product + product.t()), "t1 = gram(U, V); t1 + t1.t()"));
}

TEST_F(RewriteRule, distribute_product) {
  EXPECT_TRUE(
      fires(explain((S + 1) * u),
            "t1 = u.cast<double>(); (spmm(S.cast<double>(), t1) + 1 * sum(t1)).cast<float>()"));
  EXPECT_TRUE(spares(explain((S + U * V.t()) * u)));
  EXPECT_TRUE(spares(explain((U * V.t() / 4) * u)));
  EXPECT_TRUE(rests(explain((A + A.t()) * u), "(A + A.t()) * u"));
  EXPECT_TRUE(rests(explain(library_lowering, as_written(S + 1) * u), "(S.dense() + 1) * u"));
  EXPECT_TRUE(rests(explain(S * (2 * U)), "spmm(S, 2 * U)"));
  // Small work runs as written.
  const auto few = dsl::Vector<float>::zeros(8).named("w");
  EXPECT_TRUE(rests(explain((few - few.t()) * few), "(w - w.t()) * w"));
}

TEST_F(RewriteRule, order_product_chain) {
  EXPECT_TRUE(fires(explain((U * V.t()) * u), "U * (V.t() * u)"));
  EXPECT_TRUE(fires(explain((S * S) * u),
                    "spmm(where(row_sum(full(1, at S)).t().mask(S), S, 0), spmm(S, u))"));
  EXPECT_TRUE(fires(explain(u.t() * (A * A)), "u.t() * A * A"));
  EXPECT_TRUE(rests(explain(U * (V.t() * u)), "U * (V.t() * u)"));
  EXPECT_TRUE(rests(explain(A * (A * A)), "A * (A * A)"));  // a tie
  EXPECT_TRUE(rests(explain(library_lowering, as_written(U * V.t()) * u), "U * V.t() * u"));
  EXPECT_TRUE(rests(explain(as_written(U * V.t() * W).mask(S.block(0, 0, 1000, 16))),
                    "sddmm(U * V.t(), W.t(), at block(S))"));
}

TEST_F(RewriteRule, push_sum_through_product) {
  EXPECT_TRUE(
      fires(explain(row_sum(U * V.t())),
            "row_sum(hadamard(U.cast<double>(), col_sum(V.cast<double>()))).cast<float>()"));
  EXPECT_TRUE(spares(explain(col_sum(U * V.t()))));
  EXPECT_TRUE(spares(explain(sum(S - U * V.t()))));
  EXPECT_TRUE(
      rests(explain(library_lowering, row_sum(tanh(U * V.t()))), "row_sum(tanh(U * V.t()))"));
  EXPECT_TRUE(rests(explain(library_lowering, row_max(U * V.t())), "row_max(U * V.t())"));
  EXPECT_TRUE(
      rests(explain(library_lowering, as_written(row_sum(U * V.t()))), "row_sum(U * V.t())"));
}

TEST_F(RewriteRule, split_fill) {
  EXPECT_TRUE(fires(explain(row_sum(maximum(S, square(S)))), "row_sum(maximum(S, square(S)))"));
  EXPECT_TRUE(spares(explain(exp(S) * U)));
  EXPECT_TRUE(spares(explain(max(S + u))));
  // Off the pattern, this differs in every row and column.
  EXPECT_TRUE(
      rests(explain(library_lowering, sum(exp(S + u + v.t()))), "sum(exp(S.dense() + u + v.t()))"));
}

TEST_F(RewriteRule, expand_square) {
  EXPECT_TRUE(spares(explain(norm(S + u * v.t()))));
  EXPECT_TRUE(spares(explain(dot(u * v.t(), v * u.t()))));
  EXPECT_TRUE(rests(explain(sum(square(A + u))), "sum(square(A + u))"));
}

TEST_F(RewriteRule, take_part_of_factors) {
  EXPECT_TRUE(
      fires(explain((S * S).row(7)), "spgemm(realign(S, at block(S)), S, at (block(S) * S))"));
  EXPECT_TRUE(rests(explain((S * S).t()), "spgemm(S, S, at (S * S)).t()"));
}

TEST_F(RewriteRule, diagonal_as_scaling) {
  EXPECT_TRUE(fires(explain(diag(u) * U), "hadamard(U, u)"));
  EXPECT_TRUE(
      fires(explain(diag(u) * S * diag(v)), "hadamard(hadamard(S, u.mask(S)), v.t().mask(S))"));
  EXPECT_TRUE(rests(explain(S * U), "spmm(S, U)"));
}

TEST_F(RewriteRule, outer_product_as_broadcast) {
  EXPECT_TRUE(fires(explain(A + u * v.t()), "A + hadamard(u, v.t())"));
  EXPECT_TRUE(rests(explain(u.t() * v), "u.t() * v"));
}

TEST_F(RewriteRule, push_mask) {
  EXPECT_TRUE(fires(explain(exp(A).mask(S)), "exp(A.mask(S))"));
  EXPECT_TRUE(fires(explain((u + v.t()).mask(S)), "u.mask(S) + v.t().mask(S)"));
  EXPECT_TRUE(fires(explain(hadamard(S, tanh(A))), "hadamard(S, tanh(A.mask(S)))"));
  // A softmax reads whole rows.
  EXPECT_TRUE(rests(explain(softmax(A).mask(S)), "softmax(A).mask(S)"));
  const auto whole = exp(A);
  EXPECT_TRUE(rests(explain(whole.mask(S) / sum(whole)), "t1 = exp(A); t1.mask(S) / sum(t1)"));
}

TEST_F(RewriteRule, mask_reads_sparse) {
  EXPECT_TRUE(fires(explain(exp(S).mask(S)), "exp(S)"));
  EXPECT_TRUE(fires(explain((S + 1).mask(S)), "S + 1"));
  EXPECT_TRUE(rests(explain(exp(S)), "exp(S.dense())"));
}

TEST_F(RewriteRule, masked_product_to_sddmm) {
  EXPECT_TRUE(fires(explain((U * V.t()).mask(S)), "sddmm(U, V, at S)"));
  EXPECT_TRUE(fires(explain(dot(S, U * V.t())), "sum(hadamard(S, sddmm(U, V, at S)))"));
  EXPECT_TRUE(fires(explain(diagonal(U * V.t())), "sddmm(U, V, at I).values()"));
  const auto whole = U * V.t();
  EXPECT_TRUE(rests(explain(library_lowering, whole.mask(S) / max(whole)),
                    "t1 = U * V.t(); t1.mask(S) / max(t1)"));
}

TEST_F(RewriteRule, mask_sparse_product) {
  EXPECT_TRUE(fires(explain((S * A).mask(S)), "sampled_spmm(S, A, at S)"));
  EXPECT_TRUE(fires(explain((S * S).mask(S)), "masked_spgemm(S, S.t(), at (S & (S * S)))"));
  EXPECT_TRUE(fires(explain((S * S.t()).mask(S)), "masked_spgemm(S, S, at (S & (S * S.t())))"));
  EXPECT_TRUE(fires(explain((S * S).mask(!S)), "spgemm(S, S, at ((S * S) & !S))"));
  // Under a full mask, the plain product is the faster way to the same entries.
  const auto full = dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(1000, 16, 1));
  EXPECT_TRUE(rests(explain((S * U).mask(full.named("F"))), "spmm(S, U).mask(F)"));
}

TEST_F(RewriteRule, sum_masked_product) {
  EXPECT_TRUE(fires(explain(sum((S * S.t()).mask(S))), "masked_spgemm_sum(S, S, full(1, at S))"));
  EXPECT_TRUE(fires(explain(dot(S * S.t(), S)), "masked_spgemm_sum(S, S, S)"));
  // One that is stored anyway is summed from memory.
  const auto stored = (S * S.t()).mask(S);
  EXPECT_TRUE(rests(explain(stored / sum(stored)),
                    "t1 = masked_spgemm(S, S, at (S & (S * S.t()))); t1 / sum(t1)"));
}

TEST_F(RewriteRule, inverse_to_solve) {
  EXPECT_TRUE(fires(explain(inverse(A) * U), "lu_solve(lu(A), U)"));
  EXPECT_TRUE(fires(explain(U.t() * inverse(A)), "lu_solve(lu(A), U, transposed).t()"));
  EXPECT_TRUE(fires(explain(inverse(A).t() * U), "lu_solve(lu(A), U, transposed)"));
  EXPECT_TRUE(fires(explain((inverse(A) * u + solve(A, v)) * logdet(A)),
                    "t1 = lu(A); (lu_solve(t1, u) + lu_solve(t1, v)) * lu_logdet(t1)"));
  EXPECT_TRUE(fires(explain(-inverse(A) * u), "-lu_solve(lu(A), u)"));
  EXPECT_TRUE(rests(explain(inverse(A) + A), "lu_inverse(lu(A)) + A"));
}

TEST_F(RewriteRule, push_part) {
  EXPECT_TRUE(fires(explain((U * V.t()).block(1, 2, 3, 4)),
                    "U.block(1, 0, 3, 16) * V.t().block(0, 2, 16, 4)"));
  EXPECT_TRUE(fires(explain(tanh(split_cols(U, 4))[2]), "tanh(split_cols(U, 4)[2])"));
  EXPECT_TRUE(fires(explain(softmax(U).block(1, 2, 3, 4)),
                    "softmax(U.block(1, 0, 3, 16)).block(0, 2, 3, 4)"));
  EXPECT_TRUE(rests(explain(col_sum(U).block(0, 2, 1, 4)), "col_sum(U).block(0, 2, 1, 4)"));
}

TEST_F(RewriteRule, take_rows_early) {
  const dsl::Indices few{3, 1}, many = S.col_indices();
  EXPECT_TRUE(fires(explain(take_rows(tanh(U * V.t()), few)), "tanh(gather(U, ids1) * V.t())"));
  EXPECT_TRUE(rests(explain(take_rows(tanh(U), many)), "gather(tanh(U), ids1)"));
  EXPECT_TRUE(
      spares(explain(softmax((U * V.t()).mask(dsl::band<float>(1000, 1000, 1000, 0))).row(5))));
}

TEST_F(RewriteRule, take_rows_late) {
  const dsl::Indices few{3, 1}, many = S.col_indices();
  EXPECT_TRUE(fires(explain(take_rows(U, many) * V.t()), "gather(U * V.t(), ids1)"));
  EXPECT_TRUE(rests(explain(take_rows(U, few) * V.t()), "gather(U, ids1) * V.t()"));
}

TEST_F(RewriteRule, share_repeated_factor) {
  const auto queries = dsl::Batch<float>::zeros(8, 1, 16).named("Q");
  const auto keys = dsl::Batch<float>::zeros(2, 1000, 16).named("K");
  const dsl::Report report = explain(softmax(queries * repeat(keys, 4).t()) * repeat(keys, 4));
  EXPECT_TRUE(fires(report,
                    "t1 = reshape(softmax(reshape(reshape(Q, 2, 4, 16) * K.t(), 8, 1, 1000)), 2, "
                    "4, 1000); reshape(gram(t1.t(), K), 8, 1, 16)"));
  EXPECT_LT(report.peak_bytes(), sizeof(float) * 2 * 1000 * 16);
}

TEST_F(RewriteRule, stream_tiles) {
  EXPECT_TRUE(fires(explain(softmax(U * V.t()) * W), "tiles(U, V, W)"));
  EXPECT_TRUE(spares(explain(max(abs(S - U * V.t())))));
  // It is needed whole, in memory already, or small enough for the cache.
  EXPECT_TRUE(rests(explain(softmax(U * V.t())), "softmax(U * V.t())"));
  EXPECT_TRUE(rests(explain(tanh(A) * u), "tanh(A) * u"));
  const auto X = dsl::Matrix<float>::zeros(100, 16).named("X");
  EXPECT_TRUE(rests(explain(row_max(X * X.t())), "row_max(X * X.t())"));
}

TEST_F(RewriteRule, elementwise_messages) {
  const auto messages = tanh(take_rows(U, S.col_indices()));
  const auto a = dsl::Vector<float>::zeros(16).named("a");
  EXPECT_TRUE(fires(explain(messages * a), "row_sum(hadamard(tanh(gather(U, ids1)), a.t()))"));
  EXPECT_TRUE(rests(explain(library_lowering, messages * a), "tanh(gather(U, ids1)) * a"));
  EXPECT_TRUE(rests(explain(messages * V.t()), "tanh(gather(U, ids1)) * V.t()"));
}

TEST_F(RewriteRule, update_taken_rows) {
  const auto change = scatter_rows(dsl::Matrix<float>::zeros(2, 16).named("D"), {3, 3}, 1000);
  EXPECT_TRUE(fires(explain(assign(U, U - 2 * change)),
                    "take_rows(U, distinct(ids1)) += -(2 * scatter(D, first_places(ids1)))"));
  EXPECT_TRUE(
      fires(explain(assign(U, change + U)),
            "take_rows(U, distinct(ids1)) <- scatter(D, first_places(ids1)) + gather(U, ids1)"));
  EXPECT_TRUE(rests(explain(assign(U, V - change)), "U <- V - scatter(D, ids1)"));
  EXPECT_TRUE(rests(explain(assign(U, change - U)), "U <- scatter(D, ids1) - U"));
  EXPECT_TRUE(rests(explain(assign(U, U - exp(change))), "U <- U - exp(scatter(D, ids1))"));
}

TEST_F(RewriteRule, push_values) {
  EXPECT_TRUE(fires(explain(sum(tanh(S).values())), "sum(tanh(S))"));
  EXPECT_TRUE(fires(explain(S.with_values(exp(tanh(S).values()))), "exp(tanh(S))"));
  // As many entries, at other positions.
  EXPECT_TRUE(
      rests(explain(S.t().with_values(tanh(S).values())), "S.t().with_values(tanh(S).values())"));
}

TEST_F(RewriteRule, pack_gathered_operand) {
  const auto graph = ring_graph(5000, 2).named("G");
  const auto wide = dsl::Matrix<float>::zeros(64, 5000).named("B");
  const auto tall = dsl::Matrix<float>::zeros(5000, 64).named("C");
  EXPECT_TRUE(fires(explain(graph * wide.t()), "spmm(G, copy(B.t()))"));
  EXPECT_TRUE(rests(explain(graph * tall), "spmm(G, C)"));
  const auto cached = dsl::Matrix<float>::zeros(4, 1000).named("D");
  EXPECT_TRUE(rests(explain(S * cached.t()), "spmm(S, D.t())"));
}

TEST_F(RewriteRule, scatter_transposed_product) {
  EXPECT_TRUE(fires(explain(S.t() * u), "transposed_spmm(S, u)"));
  EXPECT_TRUE(fires(explain(tanh(S).t() * u), "transposed_spmm(tanh(S), u)"));
  EXPECT_TRUE(fires(explain(u.t() * S), "transposed_spmm(S, u).t()"));
  EXPECT_TRUE(rests(explain(S.t() * U), "spmm(S.t(), U)"));
  // A small transpose is built once for a plan, and then fuses.
  EXPECT_TRUE(rests(explain(assign(v, S.t() * u)), "v <- spmm(S.t(), u)"));
  const auto graph = ring_graph(5000, 60).named("G");
  const auto x = dsl::Vector<float>::zeros(5000).named("x");
  EXPECT_TRUE(fires(explain(assign(x, graph.t() * x)), "x <- transposed_spmm(G, x)"));
}

TEST_F(RewriteRule, map_in_product_order) {
  EXPECT_TRUE(fires(explain(relu(U.t() * S + u.t())), "relu(spmm(S.t(), U) + u).t()"));
  EXPECT_TRUE(rests(explain(relu(S * U)), "relu(spmm(S, U))"));
}

TEST_F(RewriteRule, EveryRuleHasATest) {
  const testing::TestSuite& suite = *testing::UnitTest::GetInstance()->current_test_suite();
  for (const std::string_view rule : dsl::detail::rule_names()) {
    bool tested = false;
    for (int index = 0; index < suite.total_test_count(); ++index)
      tested = tested || rule_of(*suite.GetTestInfo(index)) == rule;
    EXPECT_TRUE(tested) << rule;
  }
}

}  // namespace
}  // namespace sparsefuse_test
