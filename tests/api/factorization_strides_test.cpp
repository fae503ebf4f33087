// Factorizations whose operands and targets are transposed, spread out, reversed or broadcast.
#include <gtest/gtest.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <string>

#include "fixtures/backend.hpp"
#include "fixtures/residuals.hpp"

namespace sparsefuse_test {
namespace {

enum class Arrangement : std::uint8_t { padded_rows, columns, reversed_with_gaps };

/// A batch in memory of its own, whose other elements hold a marker.
class ArrangedBatch {
 public:
  ArrangedBatch(const oracle::Reference& values, Arrangement arrangement, dsl::Device device)
      : shape_(values.shape), batch_(2 * (shape_.rows + 1) * shape_.cols) {
    if (arrangement == Arrangement::padded_rows) {
      row_ = shape_.cols + 1;
    } else if (arrangement == Arrangement::columns) {
      col_ = shape_.rows;
    } else {
      row_ = -2 * shape_.cols;
      col_ = 2;
      start_ = -row_ * (shape_.rows - 1);
    }
    oracle::Reference memory = oracle::full({1, shape_.batch * batch_, 1}, marker);
    oracle::for_each_position(shape_, [&](Index k, Index i, Index j) {
      memory.at(0, place(k, i, j), 0) = values.at(k, i, j);
    });
    memory_ = make_tensor<dsl::Vector<double>>(memory, device);
  }

  dsl::Batch<double> view() const {
    return dsl::Batch<double>::view(memory_.data() + start_, shape_.batch, shape_.rows, shape_.cols,
                                    batch_, row_, col_, memory_.device());
  }

  /// What it holds now. Fails the test if anything between its elements was written.
  oracle::Reference read() const {
    oracle::Reference memory = contents(memory_), values = oracle::full(shape_, 0);
    oracle::for_each_position(shape_, [&](Index k, Index i, Index j) {
      values.at(k, i, j) = memory.at(0, place(k, i, j), 0);
      memory.at(0, place(k, i, j), 0).value = marker;
    });
    EXPECT_TRUE(std::ranges::all_of(memory.cells,
                                    [](const oracle::Cell& cell) { return cell.value == marker; }));
    return values;
  }

 private:
  static constexpr double marker = -77;

  Index place(Index k, Index i, Index j) const { return start_ + k * batch_ + i * row_ + j * col_; }

  oracle::Shape shape_;
  Index batch_, row_ = 1, col_ = 1, start_ = 0;
  dsl::Vector<double> memory_;
};

struct FactorizationStrides : BackendTest {
  static void check(Index n, Arrangement of_operands, Arrangement of_targets) {
    SCOPED_TRACE(testing::Message()
                 << "n = " << n << ", arrangements " << static_cast<int>(of_operands) << " and "
                 << static_cast<int>(of_targets));
    Dice dice(5);
    const oracle::Reference general =
        batch_of({unsymmetric_matrix(n, 10, dice), WideMatrix::random(n, n, dice)});
    const oracle::Reference definite =
        batch_of({positive_definite_matrix(n, 10, dice), positive_definite_matrix(n, 100, dice)});
    const oracle::Reference sides =
        batch_of({WideMatrix::random(n, 2, dice), WideMatrix::random(n, 2, dice)});
    const ArrangedBatch a(general, of_operands, device()), s(definite, of_operands, device());
    const ArrangedBatch b(sides, of_operands, device());
    const ArrangedBatch l(general, of_targets, device()), inverted(general, of_targets, device());
    const ArrangedBatch x(sides, of_targets, device()), y(sides, of_targets, device());

    // With an `Info`, nothing is staged, so the steps meet the targets' own strides.
    dsl::Info of_cholesky, of_inverse, of_solve;
    run({assign(l.view(), cholesky(s.view(), of_cholesky)),
         assign(inverted.view(), inverse(a.view(), of_inverse)),
         assign(x.view(), solve(a.view(), b.view(), of_solve)),
         assign(y.view(), solve_triangular(s.view(), b.view(), dsl::upper))});

    oracle::Reference upper_half = definite;
    oracle::for_each_position(definite.shape, [&](Index k, Index i, Index j) {
      if (j < i) upper_half.at(k, i, j).value = 0;
    });
    EXPECT_TRUE(is_lower_factor<double>(definite, l.read()));
    EXPECT_TRUE(is_inverse<double>(general, inverted.read()));
    EXPECT_TRUE(is_solution<double>(general, x.read(), sides));
    EXPECT_TRUE(is_solution<double>(upper_half, y.read(), sides));
    EXPECT_TRUE(matches(a.read(), general));
    EXPECT_TRUE(matches(s.read(), definite));
  }
};
INSTANTIATE_TEST_SUITE_P(, FactorizationStrides, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(FactorizationStrides, SmallMatrices) {
  check(3, Arrangement::columns, Arrangement::reversed_with_gaps);
  if (!is_emulated()) check(3, Arrangement::reversed_with_gaps, Arrangement::columns);
}

TEST_P(FactorizationStrides, LargeMatrices) {
  const auto all = {Arrangement::padded_rows, Arrangement::columns,
                    Arrangement::reversed_with_gaps};
  for (const Arrangement of_operands : all) {
    for (const Arrangement of_targets : all) {
      if (!is_emulated() || of_operands == of_targets) check(37, of_operands, of_targets);
    }
  }
}

TEST_P(FactorizationStrides, OneMatrixOrOneRightHandSideServesABatch) {
  for (const Index n : {2, 37}) {
    const auto many = dsl::Batch<double>::random(5, n, n, 1, device());
    const auto one = random_matrix<double>(n, n, 2);
    const auto [x, y] = eval(solve(one, many), solve(many, one));
    EXPECT_TRUE(is_solution<double>(contents(one), contents(x), contents(many)));
    EXPECT_TRUE(is_solution<double>(contents(many), contents(y), contents(one)));
  }
}

TEST_P(FactorizationStrides, LargeTransposedSystems) {
  const auto a = random_matrix<double>(37, 37, 1), b = random_matrix<double>(3, 37, 2);
  const auto v = dsl::Vector<double>::random(37, 3, device());
  const auto [x, y] = eval(b * inverse(a), solve(a.t(), v));
  EXPECT_TRUE(is_solution<double>(contents(a).t(), contents(x).t(), contents(b).t()));
  EXPECT_TRUE(is_solution<double>(contents(a).t(), contents(y), contents(v)));
}

}  // namespace
}  // namespace sparsefuse_test
