// Errors: their types, when they are thrown, and what they say.
#include "fixtures/errors.hpp"

#include <gtest/gtest.h>

#include <dsl/dsl.hpp>
#include <stdexcept>
#include <type_traits>

namespace sparsefuse_test {
namespace {

template <class... Errors>
constexpr bool all_are_errors = (std::is_base_of_v<dsl::Error, Errors> && ...);
static_assert(std::is_base_of_v<std::runtime_error, dsl::Error>);
static_assert(all_are_errors<dsl::ShapeError, dsl::IndexError, dsl::MemoryError, dsl::FileError,
                             dsl::DeviceError, dsl::CompileError>);

// Nothing here is evaluated: a misfit throws where the expression is written.
struct Misfit : testing::Test {
  dsl::Matrix<float> A = dsl::Matrix<float>::zeros(3, 4).named("A");
  dsl::Matrix<float> B = dsl::Matrix<float>::zeros(5, 2).named("B");
  dsl::Sparse<float> S = dsl::Sparse<float>::identity(3).named("S");
};

TEST_F(Misfit, AProductNamesItsOperandsAndTheInnerSizes) {
  EXPECT_ERROR(dsl::ShapeError, A * B,
               "product: A is 3x4 and B is 5x2; the inner sizes 4 and 5 differ");
}

TEST_F(Misfit, AnExpressionMayBeNamed) {
  EXPECT_ERROR(dsl::ShapeError, (A * A.t()).named("gram") * B, "gram is 3x3");
}

TEST_F(Misfit, UnnamedOperandsStillGiveTheirShapes) {
  EXPECT_ERROR(dsl::ShapeError, -A * B.t(), "3x4", "2x5");
}

TEST_F(Misfit, ElementwiseExtentsMustBeEqualOrOne) {
  EXPECT_ERROR(dsl::ShapeError, A + B, "3x4", "5x2");
  EXPECT_ERROR(dsl::ShapeError, where(A, A, B), "3x4", "5x2");
  EXPECT_ERROR(dsl::ShapeError, A + dsl::Vector<float>::zeros(4), "3x4", "4x1");
  EXPECT_ERROR(dsl::ShapeError, A + dsl::Matrix<float>::zeros(0, 4), "3x4", "0x4");
}

TEST_F(Misfit, ASparseOperandDoesNotBroadcast) {
  EXPECT_ERROR(dsl::ShapeError, hadamard(A, dsl::Sparse<float>::identity(1)), "3x4", "1x1");
}

TEST_F(Misfit, MaskAndDotNeedEqualShapes) {
  EXPECT_ERROR(dsl::ShapeError, A.mask(S), "3x4", "3x3");
  EXPECT_ERROR(dsl::ShapeError, A.col(0).mask(S), "3x1", "3x3");
  EXPECT_ERROR(dsl::ShapeError, S.mask(!dsl::Sparse<float>::identity(2)), "3x3", "2x2");
  EXPECT_ERROR(dsl::ShapeError, dot(A, A.col(0)), "3x4", "3x1");
}

TEST_F(Misfit, BatchSizesMustAgree) {
  const auto six = dsl::Batch<float>::zeros(6, 2, 2), seven = dsl::Batch<float>::zeros(7, 2, 2);
  EXPECT_ERROR(dsl::ShapeError, six * seven, "6", "7");
  EXPECT_ERROR(dsl::ShapeError, six - seven, "6", "7");
}

TEST_F(Misfit, WithValuesNeedsOneForEachEntry) {
  EXPECT_ERROR(dsl::ShapeError, S.with_values(B.col(0)), "5", "3");
}

TEST_F(Misfit, ReshapesMustDivideEvenly) {
  EXPECT_ERROR(dsl::ShapeError, unflatten(A, 2, 7), "4", "2x7");
  EXPECT_ERROR(dsl::ShapeError, unflatten(A, -2, -2), "-2");
  EXPECT_ERROR(dsl::ShapeError, split_cols(A, 7), "4", "7");
  EXPECT_ERROR(dsl::ShapeError, split_cols(A, 0), "0");
}

TEST_F(Misfit, PartsOfAnExpressionAreChecked) {
  EXPECT_ERROR(dsl::IndexError, (-A).col(9), "9");
  EXPECT_ERROR(dsl::IndexError, (-A).block(2, 2, 2, 2), "3x4");
  EXPECT_ERROR(dsl::IndexError, split_cols(A, 2)[7], "7");
}

TEST_F(Misfit, AnInPlaceWriteCannotGrowItsTarget) {
  EXPECT_ERROR(dsl::ShapeError, A.block(0, 0, 1, 4) += A, "1x4", "3x4");
  EXPECT_ERROR(dsl::ShapeError, A.copy_from(B), "3x4", "5x2");
}

TEST(Devices, CompareByKindAndOrdinal) {
  EXPECT_EQ(dsl::Vector<float>::zeros(1).device(), dsl::cpu());
  EXPECT_EQ(dsl::cuda(), dsl::cuda(0));
  EXPECT_NE(dsl::cuda(0), dsl::cuda(1));
  EXPECT_NE(dsl::cuda(0), dsl::cpu());
}

TEST(Devices, TheDefaultIsAGpuIfThereIsOne) {
  EXPECT_EQ(dsl::default_device(), dsl::cuda_available() ? dsl::cuda() : dsl::cpu());
}

TEST(Devices, OneThatIsMissingIsADeviceError) {
  const dsl::Device missing = dsl::cuda(999);
  EXPECT_THROW(dsl::Matrix<float>::zeros(2, 2, missing), dsl::DeviceError);
  EXPECT_THROW(dsl::Sparse<float>::identity(2, missing), dsl::DeviceError);
  EXPECT_THROW(dsl::Vector<float>::zeros(2).to(missing), dsl::DeviceError);
}

}  // namespace
}  // namespace sparsefuse_test
