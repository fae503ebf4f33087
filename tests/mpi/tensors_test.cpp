// Distributed tensors, and the operations on them that random programs do not draw.
#include <gmock/gmock.h>

#include "fixtures/errors.hpp"
#include "mpi/shares.hpp"

namespace sparsefuse_test::distributed_tensors_test {

using Matrix = dsl::Matrix<float>;
using Sparse = dsl::Sparse<float>;

class DistributedTensors : public testing::Test {
 protected:
  static constexpr Index n = 23;
  const dsl::Options built_in{.lowering = dsl::Lowering::library};
  Dice dice{1};
  const dsl::Partition rows = random_partition(n, dice);
  const oracle::Reference x = random_dense<float>(n, 4, dice),
                          a = random_sparse<float>(n, n, n, 0.2, dice);
  const Matrix X = distributed<Matrix>(x, rows).named("X"),
               whole_x = make_tensor<Matrix>(x, dsl::cpu());
  const Sparse A = distributed<Sparse>(a, rows).named("A"),
               whole_a = make_tensor<Sparse>(a, dsl::cpu());
};

TEST_F(DistributedTensors, HaveTheGlobalShapeAndShareTheirStorage) {
  const Matrix mine = Matrix::zeros(rows.size(), 2), Y = distribute(mine, rows);
  EXPECT_EQ(Y.rows(), n);
  EXPECT_EQ(A.nnz(), whole_a.nnz());
  EXPECT_EQ(local(Y).data(), mine.data());
  Y += 3;
  Y.col(1).copy_from(X.col(2));
  EXPECT_TRUE(holds(
      mine, hstack(oracle::full({1, n, 1}, 3), x.col(2)).block(rows.begin(), 0, rows.size(), 2)));
  EXPECT_TRUE(holds(local(A), a.block(rows.begin(), 0, rows.size(), n)));
  EXPECT_THAT(to_string(X), testing::HasSubstr("23x4, distributed over"));

  const Sparse copy = A.clone();
  local(A) *= 2;
  EXPECT_TRUE(holds(all_gather(A), 2 * a));
  EXPECT_TRUE(holds(all_gather(copy), a));
  EXPECT_EQ(Sparse(A + Sparse::identity(n)).nnz(), Sparse(whole_a + Sparse::identity(n)).nnz());
}

TEST_F(DistributedTensors, AreClonedByEachRankAlone) {
  if (world_rank() != 0) return;
  EXPECT_TRUE(holds(local(X.clone()), x.block(0, 0, rows.size(), 4)));
  EXPECT_TRUE(holds(local(A.clone()), a.block(0, 0, rows.size(), n)));
}

TEST_F(DistributedTensors, GiveTheirColumnsByIndex) {
  const dsl::Lazy taken = take_cols(X, dsl::Indices{3, 0, 0});
  const oracle::Reference expected = take_cols(x, {3, 0, 0});
  EXPECT_TRUE(holds(all_gather(taken), expected));
  const oracle::Reference counts = hstack(
      hstack(oracle::full({1, n, 1}, 2), oracle::full({1, n, 2}, 0)), oracle::full({1, n, 1}, 1));
  EXPECT_TRUE(holds(all_gather(grad(sum(taken), X)), counts));
}

// The rank with all the rows has work enough for generated kernels, which round in their own way.
TEST_F(DistributedTensors, LeaveReplicatedResultsWithTheSameBitsOnEveryRank) {
  const auto lopsided =
      dsl::Partition::from_counts(MPI_COMM_WORLD, world_rank() == 0 ? 400'000 : 1);
  const Matrix Y = distribute(Matrix::random(lopsided.size(), 16, 1), lopsided),
               W = Matrix::random(16, 16, 2);
  const dsl::Lazy step = 0.3 * W / norm(Y);
  dsl::run(assign(W, exp(W) * 1.7 + hadamard(step, W)), assign(Y, tanh(Y) + sum(step) * exp(Y)));
  const Matrix of_first = W.clone();
  MPI_Bcast(of_first.data(), 16 * 16, MPI_FLOAT, 0, MPI_COMM_WORLD);
  EXPECT_EQ(max(abs(W - of_first)).value(), 0);
}

TEST_F(DistributedTensors, MayBeViewsOfAnyLayout) {
  const oracle::Reference own = x.block(rows.begin(), 0, rows.size(), 4);
  const Matrix columns = make_tensor<Matrix>(own.t(), dsl::cpu());
  const Matrix Y = distribute(Matrix::view(columns.data(), rows.size(), 4, 1, rows.size()), rows);
  Y.copy_from(A * Y);
  EXPECT_TRUE(holds(all_gather(Y), a * x));
}

TEST_F(DistributedTensors, AreEqualInPartitionsThatAreMadeTwice) {
  const dsl::Partition again = dsl::Partition::from_counts(MPI_COMM_WORLD, rows.size());
  EXPECT_TRUE(holds(all_gather(A * distributed<Matrix>(x, again) + X), a * x + x));
}

TEST_F(DistributedTensors, KeepTheirColumnsDistributedWhenTransposed) {
  const Matrix T = X.t();
  EXPECT_TRUE(holds(local(T), x.t().block(0, rows.begin(), 4, rows.size())));
  EXPECT_TRUE(holds(all_gather(T), x.t()));
  EXPECT_TRUE(holds(eval(T * X), x.t() * x));
  EXPECT_TRUE(holds(all_gather(A.t()), a.t()));
}

TEST_F(DistributedTensors, MultiplyAcrossTwoPartitions) {
  const dsl::Partition others = random_partition(9, dice);
  const oracle::Reference b = random_sparse<float>(n, 9, n, 0.3, dice),
                          k = random_dense<float>(9, 4, dice);
  const Sparse B = distributed<Sparse>(b, rows);
  const Matrix K = distributed<Matrix>(k, others);
  EXPECT_TRUE(
      holds(all_gather(softmax((X * K.t()).mask(B)) * K), softmax((x * k.t()).mask(b)) * k));
  EXPECT_TRUE(holds(eval(B.t() * X), b.t() * x));
  const Matrix slope = vjp(B * K, X, K);
  EXPECT_TRUE(holds(local(slope), (b.t() * x).block(others.begin(), 0, others.size(), 4)));
}

TEST_F(DistributedTensors, TakeSeveralHeadsOfAttention) {
  const auto attention = [](auto q, auto s) {
    const auto heads = split_cols(q, 2);
    return concat_cols(softmax((heads * heads.t()).mask(s)) * heads);
  };
  EXPECT_TRUE(holds(all_gather(attention(X, A)), attention(x, a)));
  EXPECT_TRUE(
      holds(all_gather(grad(sum(square(attention(X, A))), X)),
            contents(eval(grad(sum(square(attention(whole_x, whole_a))), whole_x))).within(1e-5)));
}

TEST_F(DistributedTensors, DrawTheDropoutMasksOfOneMachine) {
  const auto steps = [](const Sparse& S, const Matrix& Y) {
    const dsl::Rng rng(5);
    const dsl::Lazy H = dropout(S, 0.3, rng) * dropout(Y, 0.3, rng);
    const Matrix total = 0 * Y;
    const dsl::Plan plan = compile({.lowering = dsl::Lowering::library},
                                   assign(total, total + grad(sum(square(S * H)), Y)));
    for (int run = 0; run < 3; ++run) plan.run();
    return total;
  };
  EXPECT_TRUE(holds(all_gather(steps(A, X)), contents(steps(whole_a, whole_x)).within(1e-4)));
}

TEST_F(DistributedTensors, AreStoredIn16Bits) {
  const dsl::Matrix<dsl::bfloat16> narrow = X.cast<dsl::bfloat16>(),
                                   product = A.cast<dsl::bfloat16>() * narrow;
  const dsl::Matrix<dsl::bfloat16> expected =
      whole_a.cast<dsl::bfloat16>() * eval(whole_x.cast<dsl::bfloat16>());
  EXPECT_TRUE(holds(Matrix(all_gather(product).cast<float>()),
                    contents(Matrix(expected.cast<float>())).within(1e-2)));
}

TEST_F(DistributedTensors, ReduceAtAnyScaleAndSpreadNaN) {
  EXPECT_NEAR(norm(1e30 * X).value() / 1e30, norm(x).at(0, 0, 0).value, 1e-5);
  if (rows.begin() <= 20 && 20 < rows.end())
    local(X)(20 - rows.begin(), 1) = std::numeric_limits<float>::quiet_NaN();
  const auto [largest, least] = eval(max(X), min(X));
  EXPECT_TRUE(std::isnan(largest.value()) && std::isnan(least.value()));
}

TEST_F(DistributedTensors, MayHaveNoRowsAtAll) {
  const dsl::Partition none(MPI_COMM_WORLD, 0);
  const Matrix Y = distribute(Matrix::zeros(0, 3), none);
  const Sparse S = distribute(Sparse::identity(0), none);
  EXPECT_EQ(all_gather(S * Y).cols(), 3);
  EXPECT_TRUE(holds(eval(Y.t() * Y), oracle::full({1, 3, 3}, 0)));
  EXPECT_EQ(max(Y).value(), -infinity);
}

TEST_F(DistributedTensors, FeedReplicatedWorkOfAnyKind) {
  const auto fit = [](auto y, auto s) { return y * solve(y.t() * y, y.t() * (s * y)); };
  EXPECT_TRUE(holds(all_gather(fit(X, A)), fit(x, a)));
  const auto volume = [](const Matrix& y) { return grad(logdet(y.t() * y), y); };
  EXPECT_TRUE(holds(all_gather(volume(X)), contents(eval(volume(whole_x))).within(1e-5)));

  const dsl::Info info;
  const dsl::Lazy bad = cholesky(-(X.t() * X), info), good = cholesky(X.t() * X, info);
  eval(built_in, A * (X * bad), sum(X * good) * X.t() * X);
  EXPECT_THAT(info.codes(), testing::ElementsAre(1));
}

TEST_F(DistributedTensors, TrainWithAnOptimizerAsOneMachineDoes) {
  std::vector<Index> labels(n);
  for (Index i = 0; i < n; ++i) labels[i] = i % 3;
  const auto losses = [&](const Sparse& S, const Matrix& embedding) {
    const Matrix W = Matrix::random(4, 3, 7);
    const dsl::Scalar<float> loss(0);
    const dsl::Lazy objective = cross_entropy(S * relu(S * embedding) * W, dsl::Indices(labels));
    std::vector<dsl::Assignment> step = dsl::Adam({.rate = 0.05}, embedding, W).step(objective);
    step.push_back(assign(loss, objective));
    const dsl::Plan plan = compile(built_in, step);
    std::vector<float> history(8);
    for (float& of_epoch : history) {
      plan.run();
      of_epoch = loss.value();
    }
    return history;
  };
  const std::vector<float> expected = losses(whole_a, whole_x);
  EXPECT_LT(expected.back(), expected.front());
  EXPECT_THAT(losses(A, X), testing::Pointwise(testing::FloatNear(1e-4F), expected));
}

TEST_F(DistributedTensors, LoopWhileAReplicatedNumberSaysSo) {
  const dsl::Scalar<float> go(1);
  const double start = max(abs(x)).at(0, 0, 0).value;
  const dsl::Plan halve =
      compile(built_in, assign(X, X / 2), assign(go, max(abs(X / 2)) > start / 10));
  EXPECT_EQ(halve.run_while(go, 100), 4);
  EXPECT_TRUE(holds(all_gather(X), x / 16));
}

TEST_F(DistributedTensors, TakeADeepExpression) {
  dsl::Lazy<Matrix> deep = X;
  for (int layer = 0; layer < 3000; ++layer) deep = -deep;
  EXPECT_TRUE(holds(all_gather(eval(built_in, deep)), x));
}

}  // namespace sparsefuse_test::distributed_tensors_test
