// Large column-major operands and targets, which CPU kernels take in strips and squares.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/small_stack.hpp"
#include "property/memory.hpp"

namespace sparsefuse_test {
namespace {

/// Random values in columns, with a gap after each that must stay as it is.
template <class T>
class GappedColumns {
 public:
  GappedColumns(const oracle::Shape& shape, std::uint64_t seed)
      : at_(placement(shape)),
        buffer_(contents(dsl::Vector<T>::random(at_.span, seed)), sizeof(T) == 8, dsl::cpu()) {}

  template <template <class> class Tensor = dsl::Matrix>
  Tensor<T> view() const {
    return buffer_.view<Tensor<T>>(at_);
  }

  testing::AssertionResult holds_only(const oracle::Reference& expected) {
    buffer_.expect_write(at_, expected);
    return buffer_.is_as_expected();
  }

 private:
  static property::Placement placement(const oracle::Shape& shape) {
    Dice dice(1);
    property::Placement at({shape.batch, shape.rows + 3, shape.cols}, property::Order::column_major,
                           dice);
    at.shape = shape;
    return at;
  }

  property::Placement at_;
  property::Buffer buffer_;
};

struct ColumnMajor : BackendTest {
  template <class T>
  static void check_elementwise(Index rows, Index cols) {
    SCOPED_TRACE(std::to_string(rows) + " x " + std::to_string(cols));
    GappedColumns<T> columns({1, rows, cols}, 1);
    const auto A = columns.view(), B = random_matrix<T>(rows, cols, 2);
    const auto C = random_matrix<T>(cols, rows, 3), u = random_matrix<T>(rows, 1, 4);
    const auto formula = [](const auto& a, const auto& b, const auto& c, const auto& d) {
      return hadamard(a, b) + (2 * c).t() + d;
    };
    EXPECT_TRUE(agrees(formula, A, B, C, u));
    const oracle::Reference expected = formula(contents(A), contents(B), contents(C), contents(u));
    run({assign(A, formula(A, B, C, u))});
    EXPECT_TRUE(columns.holds_only(expected));
  }
};

INSTANTIATE_TEST_SUITE_P(, ColumnMajor, testing::ValuesIn(cpu_backends()),
                         testing::PrintToStringParamName());

TEST_P(ColumnMajor, MixesWithRowMajorAtAnyWidth) {
  check_elementwise<float>(531, 17);
  check_elementwise<double>(70, 133);
  check_elementwise<float>(19, 8200);
}

TEST_P(ColumnMajor, IsReducedEveryWay) {
  const auto reductions = [](const auto& A) {
    return hadamard(softmax(A), row_max(A)) + col_sum(A) + sum(A);
  };
  for (const Index cols : {40, 2100, 8200}) {
    const GappedColumns<double> columns({1, 21, cols}, 1);
    EXPECT_TRUE(agrees(reductions, columns.view())) << cols;
  }
}

TEST_P(ColumnMajor, SharesOneKernelAmongWideRows) {
  const auto source = [](Index cols) {
    const auto A = dsl::Matrix<float>::zeros(cols, 24);
    return explain(options(), row_sum(exp(A.t()))).steps().front().source;
  };
  EXPECT_EQ(source(3000), source(5001));
}

TEST_P(ColumnMajor, RunsOnASmallStack) {
  GappedColumns<float> columns({1, 16, 8192}, 1);
  const auto A = columns.view();
  const oracle::Reference expected = softmax(2 * contents(A));
  const dsl::Plan plan = dsl::compile(options(), assign(A, softmax(2 * A)));
  on_a_small_stack([&] { plan.run(); });
  EXPECT_TRUE(columns.holds_only(expected));
}

TEST_P(ColumnMajor, WithNoGapsIsOneLongRow) {
  const auto memory = random_matrix(90, 37, 1);
  const auto A = dsl::Matrix<float>::view(memory.data(), 37, 45, 1, 37);
  const auto B = dsl::Matrix<float>::view(&memory(45, 0), 37, 45, 1, 37);
  EXPECT_TRUE(agrees([](const auto& a, const auto& b) { return dot(a, exp(b)); }, A, B));
  const oracle::Reference expected = contents(A) + 2 * contents(B);
  run({assign(A, A + 2 * B)});
  EXPECT_TRUE(holds(A, expected));
}

TEST_P(ColumnMajor, TakesAttentionInPlaceOverEmptyShortAndLongRows) {
  std::vector<Index> lengths(300, 2);
  lengths[5] = 2500;
  lengths.insert(lengths.begin() + 100, 40, 0);
  const auto S = random_sparse<float>(lengths, 2600, 1);
  GappedColumns<float> columns({2, S.rows(), 19}, 2);
  const auto Q = columns.view<dsl::Batch>();
  const auto K = random_matrix(2600, 19, 3);
  const oracle::Reference expected =
      softmax((contents(Q) * contents(K).t()).mask(contents(S))) * contents(K);
  run({assign(Q, softmax((Q * K.t()).mask(S)) * K)});
  EXPECT_TRUE(columns.holds_only(expected));
}

}  // namespace
}  // namespace sparsefuse_test
