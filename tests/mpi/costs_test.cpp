// What each operation sends, against the formulas of docs/distributed.md, and what reports show.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "fixtures/allocations.hpp"
#include "mpi/resident_memory.hpp"
#include "mpi/shares.hpp"
#include "mpi/traffic.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test::distributed_costs_test {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;

/// Of the rows that pass in one direction.
struct Flow {
  Index rows = 0, ranks = 0;
};

class DistributedCosts : public testing::Test {
 protected:
  static constexpr Index n = 60, d = 4, s = sizeof(double);

  /// The distinct columns that the rows of `reader` name, among those that `owner` has.
  Index named(int reader, int owner) const {
    std::set<Index> columns;
    for_each_position(a.shape, [&](Index, Index i, Index j) {
      if (a.at(0, i, j).stored && rank_of(i) == reader && rank_of(j) == owner) columns.insert(j);
    });
    return std::ssize(columns);
  }
  static int rank_of(Index row) { return static_cast<int>(row * world_size() / n); }

  Flow flow(bool is_incoming) const {
    Flow total;
    for (int other = 0; other < world_size(); ++other) {
      const Index count = is_incoming ? named(world_rank(), other) : named(other, world_rank());
      if (other != world_rank() && count > 0) total = {total.rows + count, total.ranks + 1};
    }
    return total;
  }

  /// So many exchanges and reverse exchanges of `width` columns, and all-reduces of so many
  /// numbers.
  MpiTraffic formula(Index forward, Index reverse, Index width, Index all_reduces = 0,
                     Index numbers = 0) const {
    const Flow h = flow(true), w = flow(false);
    const Index shared = world_size() > 1 ? 1 : 0;
    return {.messages = forward * w.ranks + reverse * h.ranks,
            .bytes = (forward * w.rows + reverse * h.rows) * width * s,
            .received_messages = forward * h.ranks + reverse * w.ranks,
            .received_bytes = (forward * h.rows + reverse * w.rows) * width * s,
            .all_reduces = shared * all_reduces,
            .all_reduce_bytes = shared * numbers * s};
  }

  template <class... Es>
  dsl::Plan plan_for(const Es&... values) const {
    return compile(built_in, assign(eval(built_in, values), values)...);
  }

  template <class... Es>
  MpiTraffic traffic_of(const Es&... values) const {
    const dsl::Plan plan = plan_for(values...);
    return mpi_traffic_during([&] { plan.run(); });
  }

  const dsl::Options built_in{.lowering = dsl::Lowering::library};
  Dice dice{4};
  const dsl::Partition rows{MPI_COMM_WORLD, n};
  const oracle::Reference a = random_sparse(n, n, 25, 0.05, dice);
  const Sparse A = distributed<Sparse>(a, rows);
  const Matrix X = distributed<Matrix>(random_dense(n, d, dice), rows).named("X"),
               K = distributed<Matrix>(random_dense(n, d, dice), rows), V = K.clone(),
               W = Matrix::random(d, d, 1);
};

TEST_F(DistributedCosts, FollowTheFormulas) {
  EXPECT_EQ(traffic_of(relu(X * W + K), softmax(A), row_sum(A)), formula(0, 0, d));
  EXPECT_EQ(traffic_of(sum(X)), formula(0, 0, d, 1, 1));
  EXPECT_EQ(traffic_of(col_sum(X)), formula(0, 0, d, 1, d));
  EXPECT_EQ(traffic_of(X.t() * K), formula(0, 0, d, 1, d * d));
  EXPECT_EQ(traffic_of(A * X), formula(1, 0, d));
  EXPECT_EQ(traffic_of(A.t() * X), formula(0, 1, d));
  EXPECT_EQ(traffic_of(col_sum(A).t()), formula(0, 1, 1));
  EXPECT_EQ(traffic_of((X * K.t()).mask(A)), formula(1, 0, d));
  const auto attention = softmax((X * K.t()).mask(A)) * V;
  EXPECT_EQ(traffic_of(attention), formula(2, 0, d));
  const auto [by_x, by_k, by_v] = grad(sum(square(attention)), X, K, V);
  EXPECT_EQ(traffic_of(by_x, by_k, by_v), formula(2, 2, d));
  EXPECT_EQ(traffic_of(grad(sum(square(A * (X * W))), W)), formula(1, 1, d, 1, d * d));
}

TEST_F(DistributedCosts, OfAnIterationAreOneExchangeAndTwoAllReduces) {
  const dsl::Partition unknowns(MPI_COMM_WORLD, 144);
  const Sparse grid = distributed_grid(12, unknowns);
  const auto b = distribute(dsl::Vector<double>::full(unknowns.size(), 1), unknowns);
  const auto traffic_for = [&](Index iterations) {
    const dsl::Cg cg{.max_iterations = iterations, .preconditioner = dsl::Preconditioner::jacobi};
    return traffic_of(solve(grid, b, cg, dsl::Convergence()));
  };
  const MpiTraffic few = traffic_for(3), more = traffic_for(4);
  const Index neighbours = (world_rank() > 0 ? 1 : 0) + (world_rank() < world_size() - 1 ? 1 : 0);
  EXPECT_EQ(more.messages - few.messages, neighbours);
  EXPECT_EQ(more.bytes - few.bytes, neighbours * 12 * s);
  EXPECT_EQ(more.all_reduces - few.all_reduces, world_size() > 1 ? 2 : 0);
  EXPECT_EQ(more.all_reduce_bytes - few.all_reduce_bytes, world_size() > 1 ? 3 * s : 0);
  EXPECT_EQ(more.agreements, few.agreements);
}

TEST_F(DistributedCosts, OfADiagonalAreNone) {
  const dsl::Report report = explain(diag(row_sum(K)) * X);
  EXPECT_THAT(report.text(), testing::Not(testing::HasSubstr("exchange")));
}

TEST_F(DistributedCosts, OfAGradientWithAnotherPartitionIncludeNoAllReduce) {
  const oracle::Reference y = random_dense(n, d, dice);
  for (int trial = 0; trial < 6; ++trial) {
    const Matrix Y = distributed<Matrix>(y, random_partition(n, dice));
    const auto gradient = grad(sum(square(A * Y)) + sum(square(Y)), Y);
    EXPECT_TRUE(
        holds(all_gather(eval(built_in, gradient)), (2 * (a.t() * (a * y)) + 2 * y).within(1e-12)));
    EXPECT_EQ(traffic_of(gradient).all_reduces, 0);
  }
}

TEST_F(DistributedCosts, AreShared) {
  EXPECT_EQ(traffic_of(A * K + (X * K.t()).mask(A) * K), formula(1, 0, d));
  EXPECT_EQ(traffic_of(sum(X), max(K), norm(A * X), X.t() * K, sum(X.cast<float>())).all_reduces,
            world_size() > 1 ? 1 : 0);
  EXPECT_EQ(traffic_of(A * X * W.block(0, 0, d, 1)), formula(1, 0, 1));
}

TEST_F(DistributedCosts, OfAHaloArePaidOnce) {
  EXPECT_EQ(mpi_traffic_during([&] { eval(built_in, A * X, 2 * A); }).other_collectives, 0);
  const auto shifted = [&] { eval(built_in, (A + Sparse(A.clone()) + diag(row_sum(A))) * X); };
  shifted();
  EXPECT_EQ(mpi_traffic_during(shifted).other_collectives, 0);

  // A rank that has forgotten it has all of them work it out again.
  const dsl::Lazy lower = tril(A) * X;
  const Matrix expected = eval(built_in, lower);
  if (world_rank() == 0) dsl::release_memory();
  EXPECT_TRUE(holds(local(eval(built_in, lower)), contents(local(expected))));
}

TEST_F(DistributedCosts, AreInTheReport) {
  const dsl::Plan plan = plan_for(sum(A * X));
  const MpiTraffic sent = mpi_traffic_during([&] { plan.run(); });
  std::vector<dsl::Report> reports = {plan.profile()};
  EXPECT_EQ(mpi_traffic_during(
                [&] { reports.insert(reports.end(), {plan.explain(), explain(sum(A * X))}); }),
            MpiTraffic());
  for (const dsl::Report& report : reports) {
    const auto exchange = std::ranges::find(report.steps(), "halo exchange", &dsl::Step::name);
    ASSERT_NE(exchange, report.steps().end()) << report;
    EXPECT_EQ(exchange->bytes, sent.bytes + sent.received_bytes);
    EXPECT_THAT(report.text(),
                testing::HasSubstr("X: sends " + std::to_string(sent.bytes) + " bytes"));
    EXPECT_THAT(report.dot(), testing::HasSubstr("all-reduce"));
    EXPECT_EQ(nlohmann::json::parse(report.json())["steps"].size(), report.steps().size());
  }
}

/// The bytes of the steps whose names have `name` in them, among those that a solve runs `when`.
double bytes_of_phase(const dsl::Report& report, const std::string& when, std::string_view name) {
  const std::string text = report.text();
  std::smatch range;
  if (!std::regex_search(text, range, std::regex("runs steps (\\d+) to (\\d+) " + when))) return -1;
  double bytes = 0;
  for (int number = std::stoi(range[1]); number <= std::stoi(range[2]); ++number) {
    const dsl::Step& step = report.steps().at(number - 1);
    if (step.name.find(name) != std::string::npos) bytes += step.bytes;
  }
  return bytes;
}

TEST_F(DistributedCosts, OfASolveAreInTheReport) {
  const dsl::Partition unknowns(MPI_COMM_WORLD, 144);
  const Sparse grid = distributed_grid(12, unknowns);
  const auto b = distribute(dsl::Vector<double>::full(unknowns.size(), 1), unknowns);
  constexpr Index iterations = 3;
  const auto check = [&](const auto& method) {
    const auto solution = solve(grid, b, method, dsl::Convergence());
    const dsl::Plan plan = plan_for(solution);
    const MpiTraffic sent = mpi_traffic_during([&] { plan.run(); });
    std::vector<dsl::Report> reports = {plan.profile()};
    EXPECT_EQ(mpi_traffic_during([&] { reports.push_back(explain(built_in, solution)); }),
              MpiTraffic());
    for (const dsl::Report& report : reports) {
      const auto in_a_run = [&](std::string_view name) {
        return bytes_of_phase(report, "once", name) +
               2 * bytes_of_phase(report, "before and after each cycle", name) +
               bytes_of_phase(report, "as a cycle starts", name) +
               iterations * bytes_of_phase(report, "in each iteration", name);
      };
      EXPECT_EQ(in_a_run("exchange"), sent.bytes + sent.received_bytes) << report;
      if (world_size() == 1) continue;
      EXPECT_EQ(in_a_run("all-reduce"), sent.all_reduce_bytes) << report;
    }
  };
  check(dsl::Cg{.max_iterations = iterations, .preconditioner = dsl::Preconditioner::jacobi});
  check(dsl::BiCgStab{.max_iterations = iterations});
}

TEST_F(DistributedCosts, IncludeNoAllocationInARun) {
  if (world_size() > 1) GTEST_SKIP() << "MPI allocates";
  const dsl::Plan plan = plan_for(A * X / sum(X));
  plan.run();
  EXPECT_EQ(allocations_during([&] { plan.run(); }).value_or(0), 0);
}

TEST(DistributedMemory, HoldsNothingOfTheGlobalSize) {
  if (world_size() == 1) GTEST_SKIP() << "one rank has all the rows";
  if (!dsl::detail::sanitizers.empty()) GTEST_SKIP() << "a sanitizer has a heap of its own";
  const auto work_on_grid = [](Index side) {
    constexpr Index few = 8;
    const Index n = side * side;
    const auto rows = dsl::Partition::from_counts(
        MPI_COMM_WORLD, world_rank() == 0 ? n - few * (world_size() - 1) : few);
    const Sparse A = distributed_grid(side, rows);
    const auto x = distribute(dsl::Vector<double>::full(rows.size(), 1), rows);
    const dsl::Lazy attention = softmax((x * x.t()).mask(A + diag(x))) * x;
    const dsl::Lazy solution =
        solve(A, A.t() * x, dsl::Cg{1e-8, 1, dsl::Preconditioner::jacobi}, dsl::Convergence());
    eval({.lowering = dsl::Lowering::library}, grad(mean(square(attention)), x), solution,
         ones_like(x) / sum(col_sum(A)));
  };
  work_on_grid(8);  // brings in the code
  constexpr Index side = 800;
  const double growth = resident_growth_during([&] { work_on_grid(side); });
  if (world_rank() > 0) {
    EXPECT_LT(growth, side * side * sizeof(std::int32_t) / 2);
  }
}

}  // namespace sparsefuse_test::distributed_costs_test
