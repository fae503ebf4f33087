// The work that runs while a halo travels: that there is some, and that it is right.
#include <gmock/gmock.h>

#include "mpi/shares.hpp"
#include "mpi/traffic.hpp"

namespace sparsefuse_test::distributed_overlap_test {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;

/// The steps between the first exchange and the wait for it.
std::vector<dsl::Step> hidden_steps(const dsl::Report& report) {
  const std::vector<dsl::Step>& steps = report.steps();
  const auto start = std::ranges::find_if(
      steps, [](const dsl::Step& step) { return step.name.ends_with("halo exchange"); });
  const auto wait = std::ranges::find(start, steps.end(), "wait", &dsl::Step::name);
  return {wait != steps.end() ? start : wait, wait};
}

auto has_step(const std::string& name) {
  return testing::Contains(testing::Field(&dsl::Step::name, name));
}

/// Each is of the operands (A, X, K, v).
constexpr auto product = [](auto a, auto x, auto, auto) { return a * x; };
constexpr auto multiple = [](auto a, auto x, auto, auto) { return tanh((2 * a) * x); };
constexpr auto normalized = [](auto a, auto x, auto, auto v) {
  return diag(row_sum(v)) * a * diag(row_sum(v)) * x;
};
constexpr auto transposed = [](auto a, auto x, auto, auto) { return a.t() * x; };
constexpr auto scores = [](auto a, auto x, auto k, auto) { return (x * k.t()).mask(a); };
constexpr auto weighted = [](auto a, auto x, auto k, auto) {
  return hadamard(a, tanh((x * k.t()).mask(a))) * k;
};
constexpr auto attention = [](auto a, auto x, auto k, auto) {
  return softmax((x * k.t() / 2).mask(a)) * x;
};
constexpr auto graph_attention = [](auto a, auto x, auto, auto v) {
  return softmax(tanh(v + v.t()).mask(a)) * x;
};
constexpr auto column_sums = [](auto a, auto, auto, auto) { return col_sum(a).t(); };

class DistributedOverlap : public testing::Test {
 protected:
  static constexpr Index n = 120, d = 8;
  static constexpr Index one_product = 2 * d, two_products = 4 * d;  // in flop for an entry

  void SetUp() override {
    if (world_size() == 1) GTEST_SKIP() << "one rank has no ghosts";
  }

  /// Whether the exchange hides so much work for each entry that is in this rank's own columns.
  testing::AssertionResult hides(const dsl::Report& report, const oracle::Reference& a,
                                 Index flops_for_each) const {
    const auto is_own = [&](Index line) { return line >= rows.begin() && line < rows.end(); };
    Index least = 0;
    for_each_position(a.shape, [&](Index, Index i, Index j) {
      if (a.at(0, i, j).stored && is_own(i) && is_own(j)) least += flops_for_each;
    });
    double flops = 0;
    for (const dsl::Step& step : hidden_steps(report)) flops += step.flops;
    return testing::AssertionResult(flops >= static_cast<double>(least))
           << flops << " flop are hidden, against " << least << ", in\n"
           << report;
  }

  /// The first run is on NaN, which it leaves in the places of the ghosts.
  template <class Formula>
  void check(const oracle::Reference& a, const Formula& formula, Index hidden_flops) const {
    const auto A = distributed<Sparse>(a, rows, device);
    const std::array inputs = {&x, &k, &v};
    std::vector<Matrix> given;
    given.reserve(inputs.size());
    for (const oracle::Reference* input : inputs)
      given.push_back(distributed<Matrix>(*input * not_a_number, rows, device));
    const auto value = formula(A, given[0], given[1], given[2]);
    const auto result = eval({.lowering = dsl::Lowering::library}, value);
    const dsl::Plan plan = compile(options, assign(result, value));
    plan.run();
    for (std::size_t place = 0; place < inputs.size(); ++place)
      local(given[place]).copy_from(local(distributed<Matrix>(*inputs[place], rows, device)));
    plan.run();
    EXPECT_TRUE(holds(all_gather(result), formula(a, x, k, v).within(1e-12))) << plan.explain();
    EXPECT_TRUE(hides(plan.explain(), a, hidden_flops));
  }

  dsl::Options options{.lowering = dsl::Lowering::library};
  dsl::Device device = dsl::cpu();
  Dice dice{5};
  const dsl::Partition rows{MPI_COMM_WORLD, n};
  const oracle::Reference banded = random_sparse(n, n, 2, 0.9, dice),
                          scattered = random_sparse(n, n, n, 0.3, dice),
                          x = random_dense(n, d, dice), k = random_dense(n, d, dice),
                          v = random_dense(n, 1, dice);
};

TEST_F(DistributedOverlap, IsOfWholeChainsWhereTheBoundaryIsThin) {
  const auto check_all = [&](Index flops, const auto&... each) {
    (check(banded, each, flops), ...);
  };
  check_all(one_product, product, multiple, normalized, transposed, scores, graph_attention);
  check_all(two_products, weighted, attention);
  check_all(1, column_sums);
}

TEST_F(DistributedOverlap, IsOfARanksOwnEntriesWhereTheBoundaryIsThick) {
  const auto check_all = [&](Index flops, const auto&... each) {
    (check(scattered, each, flops), ...);
  };
  check_all(one_product, product, multiple, normalized, transposed, scores, attention);
  check_all(two_products, weighted);
}

TEST_F(DistributedOverlap, IsOfAllTheWorkOfARankThatOnlySends) {
  check(tril(banded), attention, two_products);
  check(tril(banded), scores, one_product);
  check(triu(banded), transposed, one_product);
}

TEST_F(DistributedOverlap, StoresNoEntriesOfWhatIsOnlyTotalled) {
  const auto error = [](auto a, auto y) { return (y * y.t()).mask(a) - a; };
  const auto check_total = [&](const auto& total) {
    const auto value =
        total(error(distributed<Sparse>(banded, rows), distributed<Matrix>(x, rows)));
    EXPECT_TRUE(holds(eval(options, value), total(error(banded, x)).within(1e-12)));
    EXPECT_TRUE(hides(explain(options, value), banded, one_product));
  };
  check_total([](auto e) { return sum(square(e)); });
  check_total([](auto e) { return norm(e); });
  check_total([](auto e) { return min(e); });

  constexpr Index side = 150;
  const dsl::Partition unknowns(MPI_COMM_WORLD, side * side);
  const auto y = distribute(Matrix::random(unknowns.size(), 1, 1), unknowns);
  const dsl::Report report = explain({.lowering = dsl::Lowering::jit},
                                     sum(square(error(distributed_grid(side, unknowns), y))));
  // The operand with its ghosts, and a sum for each row. There are five entries in one.
  EXPECT_LT(report.peak_bytes(), 3 * unknowns.size() * sizeof(double)) << report;
}

TEST_F(DistributedOverlap, StoresEntriesOnceForATransposedProduct) {
  const oracle::Reference wide = random_sparse(4 * n, 4 * n, 8, 1, dice);
  const dsl::Partition more(MPI_COMM_WORLD, 4 * n);
  const auto A = distributed<Sparse>(wide, more);
  const auto y = distribute(Matrix::random(more.size(), 1, 1), more);
  const dsl::Report report =
      explain({.lowering = dsl::Lowering::jit}, (2 * ((y * y.t()).mask(A) - A)).t() * y);
  EXPECT_LT(report.peak_bytes(), 2 * local(A).nnz() * sizeof(double)) << report;
}

TEST_F(DistributedOverlap, KeepsItsMessagesMoving) {
  constexpr Index side = 150;
  const dsl::Partition unknowns(MPI_COMM_WORLD, side * side);
  const auto Y = distribute(Matrix::random(unknowns.size(), d, 1), unknowns);
  const dsl::Plan plan = compile(options, assign(Y, distributed_grid(side, unknowns) * Y));
  // The others start late, so rank 0 must ask after its messages all through its product.
  int tests = 0;
  if (world_rank() > 0) MPI_Barrier(MPI_COMM_WORLD);
  before_mpi_waits([&](int tests_so_far) {
    tests = tests_so_far;
    if (world_rank() == 0) MPI_Barrier(MPI_COMM_WORLD);
  });
  plan.run();
  before_mpi_waits(nullptr);
  if (world_rank() == 0) {
    EXPECT_GT(tests, 2);
  }
}

TEST_F(DistributedOverlap, IsTheSameWhenGenerated) {
  options.lowering = dsl::Lowering::jit;
  check(banded, attention, two_products);
  check(scattered, weighted, two_products);
}

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
TEST_F(DistributedOverlap, IsTheSameOnAGpu) {
  device = dsl::cuda();
  check(banded, scores, one_product);
  check(scattered, product, one_product);
}
#endif

TEST_F(DistributedOverlap, KeepsAttentionInOneKernel) {
  const auto X = distributed<Matrix>(x, rows);
  const dsl::Report report = explain({.lowering = dsl::Lowering::jit},
                                     attention(distributed<Sparse>(banded, rows), X, X, X));
  EXPECT_THAT(hidden_steps(report), has_step("sddmm+softmax+spmm")) << report;
}

TEST_F(DistributedOverlap, TakesBatchesOfHeadsAndDropout) {
  const auto heads = [](const Sparse& S, const Matrix& Y) {
    const auto split = split_cols(Y, 2);
    return concat_cols(dropout(softmax((split * split.t()).mask(S)), 0.25, dsl::Rng(7)) * split);
  };
  for (const oracle::Reference* a : {&banded, &scattered}) {
    const auto together = heads(distributed<Sparse>(*a, rows), distributed<Matrix>(x, rows));
    const Matrix alone = eval(
        options, heads(make_tensor<Sparse>(*a, dsl::cpu()), make_tensor<Matrix>(x, dsl::cpu())));
    EXPECT_TRUE(holds(all_gather(eval(options, together)), contents(alone).within(1e-12)));
    EXPECT_TRUE(hides(explain(options, together), *a, a == &banded ? two_products : one_product));
  }
}

TEST_F(DistributedOverlap, IncludesTheProductThatMakesTheQueries) {
  const auto X = distributed<Matrix>(x, rows);
  const dsl::Report report = explain(
      options,
      softmax((X * Matrix::random(d, d, 1) * X.t()).mask(distributed<Sparse>(scattered, rows))) *
          X);
  EXPECT_THAT(hidden_steps(report), has_step("dgemm")) << report;
}

}  // namespace sparsefuse_test::distributed_overlap_test
