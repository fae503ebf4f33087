// Random programs on distributed operands. Their values must be the oracle's, and their gradients
// those of one machine, which tests/property holds to the oracle.
#include <cstdlib>
#include <functional>

#include "mpi/shares.hpp"

namespace sparsefuse_test::random_programs_test {

using Matrix = dsl::Matrix<double>;
using Sparse = dsl::Sparse<double>;
using Scalar = dsl::Scalar<double>;

/// One expression, three ways.
template <class Tensor>
struct Value {
  dsl::Lazy<Tensor> distributed, whole;
  oracle::Reference expected;
};

template <class Tensor>
using Pool = std::vector<Value<Tensor>>;

/// Only with more rows and columns does much of the work start before the ghosts have come.
enum class Sizes : std::uint8_t { small, overlapping };

class Program {
 public:
  Program(std::uint64_t seed, dsl::Device device, Sizes sizes)
      : dice_(seed),
        device_(device),
        n_(sizes == Sizes::small ? dice_.pick<Index>({1, 2, 3, 3, 7, 19, 19, 40})
                                 : dice_.pick<Index>({24, 56})),
        d_(sizes == Sizes::small ? dice_.pick<Index>({1, 2, 3, 3, 4}) : dice_.pick<Index>({2, 8})),
        partition_(random_partition(n_, dice_)) {
    for (int input = 0; input < 2; ++input) {
      add_input(rows_, dense_inputs_, random_dense(n_, d_, dice_), true);
      add_input(small_, dense_inputs_, random_dense(d_, d_, dice_), false);
      const auto reach = dice_.pick<Index>({1, 1, n_});
      const double density = dice_.pick({0.15, 0.8});
      add_input(graphs_, sparse_inputs_, random_sparse(n_, n_, reach, density, dice_), true);
    }
    add_input(columns_, dense_inputs_, random_dense(n_, 1, dice_), true);
    add_input(features_, sparse_inputs_, random_sparse(n_, d_, n_ + d_, 0.5, dice_), true);
    add_input(replicated_rows_, dense_inputs_, random_dense(n_, d_, dice_), false);
    add_input(replicated_graphs_, sparse_inputs_, random_sparse(n_, n_, 2, 0.5, dice_), false);
    write(numbers_, [](auto x) { return mean(x); }, rows_);
    for (Index count = dice_.between(2, 9); count > 0; --count) dice_.pick(operations())();
  }

  dsl::Report on_one_machine() const {
    return explain(rows_.back().whole, small_.back().whole, graphs_.back().whole,
                   columns_.back().whole, numbers_.back().whole);
  }

  void check_values(const dsl::Options& options) const {
    const auto &x = rows_.back(), &w = small_.back();
    const auto& a = graphs_.back();
    const auto& s = numbers_.back();
    const auto [X, W, A, S] =
        eval(options, x.distributed, w.distributed, a.distributed, s.distributed);
    const auto report = [&] {
      return explain(options, x.distributed, w.distributed, a.distributed, s.distributed);
    };
    // Rewriting may change the rounding, by far less than any misplaced row would change the value.
    const double slack = options.rewrite ? 1e-11 : 0;
    EXPECT_TRUE(holds(all_gather(X), x.expected.within(slack))) << report();
    EXPECT_TRUE(holds(W, w.expected.within(slack))) << report();
    EXPECT_TRUE(holds(all_gather(A), a.expected.within(slack))) << report();
    EXPECT_TRUE(holds(S, s.expected.within(slack))) << report();
  }

  void check_gradients(const dsl::Options& options) const {
    check_gradients(options, dense_inputs_);
    check_gradients(options, sparse_inputs_);
  }

  /// Inputs are overwritten by values that were made from them.
  void check_assignments(const dsl::Options& options) const {
    const Matrix &X = dense_inputs_[0].first, &W = dense_inputs_[1].first,
                 &Y = dense_inputs_[2].first;
    const auto &x = rows_.back(), &y = rows_[rows_.size() - 2], &w = small_.back();
    const dsl::Plan plan = compile(options, assign(X, x.distributed), assign(W, w.distributed),
                                   assign(Y, y.distributed));
    plan.run();
    EXPECT_TRUE(holds(all_gather(X), x.expected.within(1e-11))) << plan.explain();
    EXPECT_TRUE(holds(all_gather(Y), y.expected.within(1e-11))) << plan.explain();
    EXPECT_TRUE(holds(W, w.expected.within(1e-11))) << plan.explain();
  }

 private:
  template <class Tensor>
  using Inputs = std::vector<std::pair<Tensor, Tensor>>;

  template <class Tensor>
  void add_input(Pool<Tensor>& pool, Inputs<Tensor>& inputs, const oracle::Reference& values,
                 bool is_distributed) {
    const auto& [mine, whole] =
        inputs.emplace_back(is_distributed ? distributed<Tensor>(values, partition_, device_)
                                           : make_tensor<Tensor>(values, device_),
                            make_tensor<Tensor>(values, dsl::cpu()));
    pool.push_back({mine, whole, values});
  }

  /// The latest value is the likeliest, so that programs are deep.
  template <class Tensor>
  Value<Tensor> drawn(const Pool<Tensor>& pool) {
    return dice_.chance(0.5) ? pool.back() : dice_.pick(pool);
  }

  template <class Tensor, class Formula, class... Tensors>
  void write(Pool<Tensor>& into, const Formula& formula, const Pool<Tensors>&... pools) {
    const std::tuple operands{drawn(pools)...};
    into.push_back(std::apply(
        [&](const auto&... each) {
          return Value<Tensor>{dsl::Lazy<Tensor>(formula(each.distributed...)),
                               dsl::Lazy<Tensor>(formula(each.whole...)),
                               formula(each.expected...)};
        },
        operands));
  }

  std::vector<std::function<void()>> operations() {
    const auto into = [this](auto& pool, auto formula, auto&... pools) -> std::function<void()> {
      return [this, &pool, formula, &pools...] { write(pool, formula, pools...); };
    };
    const auto product = [](auto a, auto b) { return a * b; };
    const auto transposed_product = [](auto a, auto b) { return a.t() * b; };
    const auto added = [](auto a, auto b) { return a + b; };
    const Index d = d_;
    // Square features are a graph, whose columns are distributed too.
    return {
        into(rows_, product, graphs_, rows_),
        into(rows_, product, graphs_, rows_),
        into(rows_, transposed_product, graphs_, rows_),
        into(rows_, transposed_product, graphs_, rows_),
        into(rows_, product, rows_, small_),
        into(rows_, product, features_, small_),
        into(rows_, product, graphs_, replicated_rows_),
        into(rows_, product, replicated_graphs_, rows_),
        into(rows_, added, rows_, rows_),
        into(rows_, added, rows_, replicated_rows_),
        into(rows_, added, rows_, columns_),
        into(
            rows_, [](auto x, auto a) { return (x.t() * a).t(); }, rows_, graphs_),
        into(
            rows_, [](auto a, auto x, auto w) { return tanh(a * x * w); }, graphs_, rows_, small_),
        into(
            rows_, [](auto x) { return x - col_mean(x); }, rows_),
        into(
            rows_, [](auto x) { return softmax(x); }, rows_),
        into(
            rows_, [](auto x, auto s) { return x / (abs(s) + 1); }, rows_, numbers_),
        into(
            rows_, [d](auto x, auto y) { return hstack(x, y).block(0, 1, shape_rows(x), d); },
            rows_, rows_),
        into(
            rows_, [d](auto a, auto x) { return concat_cols(a * split_cols(x, d)); }, graphs_,
            rows_),
        into(
            rows_, [](auto x, auto f) { return x.mask(f).dense(); }, rows_, features_),
        into(
            columns_, [](auto a) { return row_sum(a); }, graphs_),
        into(
            columns_, [](auto a) { return col_sum(a).t(); }, graphs_),
        into(
            columns_, [](auto a) { return diagonal(a); }, graphs_),
        into(
            columns_, [](auto a) { return row_sum(exp(a)) / 70; }, graphs_),
        into(
            columns_, [](auto x) { return row_max(x); }, rows_),
        into(small_, transposed_product, rows_, rows_),
        into(n_ == d ? rows_ : small_, transposed_product, features_, rows_),
        into(small_, transposed_product, replicated_rows_, rows_),
        into(
            small_, [](auto w, auto x) { return tanh(w) + col_max(x); }, small_, rows_),
        into(
            n_ == d ? rows_ : small_, [](auto w, auto f) { return w + col_sum(f).t(); }, small_,
            features_),
        into(
            graphs_, [](auto q, auto k, auto a) { return (q * k.t()).mask(a); }, rows_, rows_,
            graphs_),
        into(
            graphs_, [](auto q, auto k, auto a) { return softmax((q * k.t() / 2).mask(a)); }, rows_,
            rows_, graphs_),
        into(
            graphs_, [](auto q, auto k, auto a) { return (q * k.t()).mask(a); }, rows_, rows_,
            replicated_graphs_),
        into(
            graphs_, [](auto u, auto v, auto a) { return tanh(u + v.t() + a).mask(a); }, columns_,
            columns_, graphs_),
        into(
            graphs_, [](auto u, auto a, auto b) { return (u.t() + b).mask(a); }, columns_, graphs_,
            graphs_),
        into(
            graphs_, [](auto a, auto v) { return diag(row_sum(v)) * a * diag(row_sum(v)); },
            graphs_, columns_),
        into(
            graphs_, [](auto a, auto v) { return a + diag(row_sum(v)); }, graphs_, columns_),
        into(graphs_, added, graphs_, graphs_),
        into(graphs_, added, graphs_, replicated_graphs_),
        into(
            graphs_, [](auto a, auto b) { return hadamard(a, b); }, graphs_, graphs_),
        into(
            graphs_, [](auto a, auto b) { return a.mask(!b); }, graphs_, graphs_),
        into(
            graphs_, [](auto a) { return triu(a.t(), 1).t(); }, graphs_),
        into(
            graphs_, [](auto a, auto s) { return tril(a) / (abs(s) + 1); }, graphs_, numbers_),
        into(
            features_, [](auto x, auto f) { return x.mask(f); }, rows_, features_),
        into(
            numbers_, [](auto x) { return norm(x); }, rows_),
        into(
            numbers_, [](auto x) { return max(x) - min(x); }, rows_),
        into(
            numbers_, [](auto x, auto y) { return dot(x, y); }, rows_, rows_),
        into(
            numbers_, [](auto a, auto w) { return mean(a.t()) + sum(w); }, graphs_, small_),
    };
  }

  static Index shape_rows(const oracle::Reference& x) { return x.shape.rows; }
  static Index shape_rows(const dsl::Lazy<Matrix>& x) { return x.rows(); }

  template <class Tensor>
  void check_gradients(const dsl::Options& options, const Inputs<Tensor>& inputs) const {
    const auto loss = [&](auto way) -> dsl::Lazy<Scalar> {
      return sum(sin(way(rows_.back()))) + sum(sin(way(small_.back()))) +
             sum(sin(way(graphs_.back()))) + sum(sin(way(columns_.back()))) + way(numbers_.back());
    };
    const dsl::Lazy<Scalar> together = loss([](const auto& value) { return value.distributed; });
    const dsl::Lazy<Scalar> alone = loss([](const auto& value) { return value.whole; });
    std::vector<dsl::Lazy<Tensor>> gradients, expected;
    for (const auto& [mine, whole] : inputs) {
      try {
        expected.push_back(grad(alone, whole));
      } catch (const dsl::Error&) {
        continue;  // the loss does not read it
      }
      gradients.push_back(grad(together, mine));
    }
    const std::vector<Tensor> found = eval(options, gradients),
                              wanted = eval({.lowering = dsl::Lowering::library}, expected);
    for (std::size_t index = 0; index < found.size(); ++index) {
      const double scale = 1 + norm(wanted[index]).value();
      EXPECT_TRUE(holds(all_gather(found[index]), contents(wanted[index]).within(1e-9 * scale)))
          << "in gradient " << index << " of\n"
          << explain(options, gradients);
    }
  }

  Dice dice_;
  dsl::Device device_;
  Index n_, d_;
  dsl::Partition partition_;
  Inputs<Matrix> dense_inputs_;
  Inputs<Sparse> sparse_inputs_;
  Pool<Matrix> rows_, columns_, small_, replicated_rows_;
  Pool<Sparse> graphs_, features_, replicated_graphs_;
  Pool<Scalar> numbers_;
};

void check_seed(std::uint64_t seed, dsl::Lowering lowering, Sizes sizes = Sizes::small,
                dsl::Device device = dsl::cpu()) {
  SCOPED_TRACE("SPARSEFUSE_TEST_SEED=" + std::to_string(seed));
  const dsl::Options options{.lowering = lowering, .rewrite = seed % 4 != 3};
  const Program program(seed, device, sizes);
  EXPECT_NO_THROW(program.check_values(options)) << program.on_one_machine();
  EXPECT_NO_THROW(program.check_gradients(options)) << program.on_one_machine();
  EXPECT_NO_THROW(program.check_assignments(options)) << program.on_one_machine();
}

void check_seeds(std::uint64_t count, dsl::Lowering lowering, Sizes sizes = Sizes::small,
                 dsl::Device device = dsl::cpu()) {
  const char *only = std::getenv("SPARSEFUSE_TEST_SEED"),
             *more = std::getenv("SPARSEFUSE_TEST_MPI_SEEDS");
  const std::uint64_t first = only != nullptr ? std::stoull(only) : 0;
  if (only != nullptr) count = 1;
  if (more != nullptr) count = std::stoull(more);
  for (std::uint64_t seed = first; seed < first + count; ++seed)
    check_seed(seed, lowering, sizes, device);
}

// Few programs need a sparse value both by its rows and by its columns.
TEST(DistributedPrograms, AgreeWithTheOracleWhereTheyTransposeAMask) {
  for (const std::uint64_t seed : {488, 864, 952, 2086, 3775, 6865})
    check_seed(seed, dsl::Lowering::library);
}

TEST(DistributedPrograms, AgreeWithTheOracle) { check_seeds(300, dsl::Lowering::library); }

TEST(DistributedPrograms, AgreeWithTheOracleWhereTheyOverlap) {
  check_seeds(100, dsl::Lowering::library, Sizes::overlapping);
}

TEST(DistributedPrograms, AgreeWithTheOracleWhenGenerated) { check_seeds(3, dsl::Lowering::jit); }

#ifdef SPARSEFUSE_TESTS_HAVE_A_GPU
TEST(DistributedPrograms, AgreeWithTheOracleOnAGpu) {
  check_seeds(2, dsl::Lowering::library, Sizes::small, dsl::cuda());
}
#endif

}  // namespace sparsefuse_test::random_programs_test
