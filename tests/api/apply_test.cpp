// The erased `apply`, which checks while it runs what the typed functions check as they compile.
#include <gtest/gtest.h>

#include <dsl/dsl.hpp>

#include "fixtures/errors.hpp"
#include "fixtures/tensors.hpp"

namespace sparsefuse_test {
namespace {

struct ErasedApply : testing::Test {
  using Function = dsl::detail::Function;
  using Internals = dsl::detail::Internals;
  using TermPtr = dsl::detail::TermPtr;
  using WrittenOp = dsl::detail::WrittenOp;

  template <class Tensor>
  static TermPtr leaf(const oracle::Reference& values) {
    return Internals::term(make_tensor<Tensor>(values, dsl::cpu()));
  }
  static TermPtr applied(const dsl::detail::WrittenOperation& operation,
                         std::vector<TermPtr> operands) {
    return dsl::detail::apply(operation, std::move(operands));
  }

  const oracle::Reference s_values = oracle::sparse({{1, _, 2}, {_, 3, _}});
  const oracle::Reference x_values = oracle::matrix({{1, -2}, {3, 4}, {-5, 6}});
  const TermPtr s = leaf<dsl::Sparse<float>>(s_values), x = leaf<dsl::Matrix<float>>(x_values);
};

TEST_F(ErasedApply, BuildsWhatTheTypedFunctionsBuild) {
  const TermPtr result =
      applied({WrittenOp::map, Function::relu}, {applied(WrittenOp::product, {s, x})});
  ASSERT_EQ(result->type.kind, dsl::detail::Kind::matrix);
  EXPECT_TRUE(holds(Internals::wrap<dsl::Matrix<float>>(dsl::detail::evaluate(result)),
                    oracle::matrix({{0, 10}, {9, 12}})));
  EXPECT_EQ(applied(WrittenOp::transpose, {s})->type.kind, dsl::detail::Kind::sparse);
}

TEST_F(ErasedApply, RefusesOperandsThatWouldNotCompile) {
  const TermPtr doubles = leaf<dsl::Matrix<double>>(x_values);
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::product, {s, doubles}), "product", "element type");
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::product, {s}), "product", "1 operands");
  EXPECT_ERROR(dsl::Error, applied({WrittenOp::map, Function::relu}, {x, x}), "relu");
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::product, {s, nullptr}), "null");
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::mask, {x, x}), "mask", "sparse");
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::inverse, {s}), "inverse", "dense");
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::softmax, {applied(WrittenOp::sum, {x})}), "softmax",
               "matrix");
}

TEST_F(ErasedApply, RefusesShapesAsTheTypedFunctionsDo) {
  EXPECT_ERROR(dsl::ShapeError, applied(WrittenOp::product, {x, x}), "3x2");
  EXPECT_ERROR(dsl::IndexError,
               applied({WrittenOp::block, dsl::detail::attr::Block{2, 0, 2, 2}}, {x}), "3x2");
}

TEST_F(ErasedApply, RefusesCodesAndAttributesThatItDoesNotKnow) {
  // NOLINTBEGIN(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_ERROR(dsl::Error, applied(static_cast<WrittenOp>(250), {x}), "no operation", "250");
  EXPECT_ERROR(dsl::Error, applied({WrittenOp::map, static_cast<Function>(250)}, {x}),
               "no function", "250");
  // NOLINTEND(clang-analyzer-optin.core.EnumCastOutOfRange)
  EXPECT_ERROR(dsl::Error, applied(WrittenOp::tril, {x}), "tril", "attributes");
  EXPECT_ERROR(dsl::Error, applied({WrittenOp::input, dsl::detail::attr::Slot{}}, {}), "leaf");
  EXPECT_ERROR(dsl::Error, applied({WrittenOp::cast, dsl::detail::DType::i32}, {x}), "cast");
  EXPECT_ERROR(dsl::Error, applied({WrittenOp::values, dsl::detail::attr::Entries{7}}, {s}),
               "entries");
}

}  // namespace
}  // namespace sparsefuse_test
