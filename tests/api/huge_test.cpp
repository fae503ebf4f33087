// Sizes and offsets beyond 32 bits, and beyond any memory.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <optional>
#include <string>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

/// Zeros that take up memory only where they are written.
class UntouchedFloats {
 public:
  explicit UntouchedFloats(Index count)
      : bytes_(static_cast<std::size_t>(count) * sizeof(float)),
        address_(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  UntouchedFloats(const UntouchedFloats&) = delete;
  UntouchedFloats& operator=(const UntouchedFloats&) = delete;
  ~UntouchedFloats() {
    if (is_mapped()) munmap(address_, bytes_);
  }

  bool is_mapped() const { return address_ != MAP_FAILED; }
  float* data() const { return static_cast<float*>(address_); }

 private:
  std::size_t bytes_;
  void* address_;
};

struct FarOffsets : BackendTest {
  void SetUp() override {
    if (device().is_cpu()) {
      if (!on_the_host.emplace(count).is_mapped())
        GTEST_SKIP() << "cannot reserve 20 GB of address space";
      memory = on_the_host->data();
      return;
    }
    if (is_emulated()) GTEST_SKIP() << "needs 20 GB on a real GPU";
    try {
      on_the_gpu = dsl::Vector<float>::zeros(count, device());
    } catch (const dsl::MemoryError& error) {
      GTEST_SKIP() << error.what();
    }
    memory = on_the_gpu.data();
  }

  /// Three rows, of which the second starts past 2^31 and the third past 2^32.
  dsl::Matrix<float> far_apart_rows() const {
    constexpr Index stride = (Index{1} << 31) + 7;
    const auto rows = matrix({{1, 2}, {3, 4}, {5, 6}});
    // Row by row, so that a wrapped offset cannot cancel out between the write and the read.
    for (Index i = 0; i < 3; ++i) {
      dsl::Matrix<float>::view(memory + i * stride, 1, 2, 2, 1, device())
          .copy_from(rows.block(i, 0, 1, 2));
    }
    return dsl::Matrix<float>::view(memory, 3, 2, stride, 1, device());
  }

  static constexpr Index count = 5'000'000'000;
  std::optional<UntouchedFloats> on_the_host;
  dsl::Vector<float> on_the_gpu;
  float* memory = nullptr;
};
INSTANTIATE_TEST_SUITE_P(, FarOffsets, testing::ValuesIn(backends()),
                         testing::PrintToStringParamName());

TEST_P(FarOffsets, ATinySparseOperandReachesTheLastRowOfAHugeDenseOne) {
  constexpr Index rows = 70'000, cols = 32'768;
  const auto D = dsl::Matrix<float>::view(memory, rows, cols, cols, 1, device());
  D.block(rows - 1, 0, 1, cols) += 3;
  const auto S = dsl::Sparse<float>::from_coo(1, rows, {0}, {rows - 1}, {2}, device());
  EXPECT_TRUE(computes(S * D, oracle::full({1, 1, cols}, 6)));
}

TEST_P(FarOffsets, AreReadBySparseKernels) {
  const auto M = far_apart_rows();
  const auto S = sparse({{_, 1, 10}, {_, _, _}, {_, _, 1}});
  EXPECT_TRUE(computes(S * M, oracle::matrix({{53, 64}, {0, 0}, {5, 6}})));
  EXPECT_TRUE(computes(S * M.col(1), oracle::vector({64, 0, 6})));
  EXPECT_TRUE(computes((M * M.t()).mask(S), oracle::sparse({{_, 11, 17}, {_, _, _}, {_, _, 61}})));
}

TEST_P(FarOffsets, AreReadByDenseKernels) {
  const auto M = far_apart_rows();
  EXPECT_TRUE(computes(M.t() * M, oracle::matrix({{35, 44}, {44, 56}})));
  EXPECT_TRUE(computes(row_sum(M), oracle::vector({3, 7, 11})));
  EXPECT_TRUE(computes(-M.t(), oracle::matrix({{-1, -3, -5}, {-2, -4, -6}})));
}

TEST_P(FarOffsets, AreWritten) {
  const auto M = far_apart_rows();
  run({assign(M, 10 * M)});
  EXPECT_TRUE(holds(M, oracle::matrix({{10, 20}, {30, 40}, {50, 60}})));
}

constexpr Index two_to_the(int power) { return Index{1} << power; }

SPARSEFUSE_SUITE(HugeExtents, backends());

TEST_P(HugeExtents, InAFactoryAreAMemoryError) {
  const Index n = two_to_the(32);  // n * n wraps to 0
  EXPECT_THROW(dsl::Matrix<float>::zeros(n, n, device()), dsl::MemoryError);
  EXPECT_THROW(dsl::Matrix<float>::identity(two_to_the(25), device()), dsl::MemoryError);
  EXPECT_THROW(dsl::Vector<double>::random(two_to_the(61), 1, device()), dsl::MemoryError);
  EXPECT_THROW(dsl::Batch<float>::full(n, n, n, 1, device()), dsl::MemoryError);
  EXPECT_THROW(dsl::Sparse<float>::identity(two_to_the(50), device()), dsl::MemoryError);
  EXPECT_THROW(dsl::Sparse<float>::from_coo(two_to_the(50), 1, {}, {}, {}, device()),
               dsl::MemoryError);
}

TEST_P(HugeExtents, InAResultAreAMemoryError) {
  const auto one = vector({1});
  for (const Index n : {two_to_the(23), two_to_the(32)}) {
    const auto v = dsl::Vector<float>::view(one.data(), n, 0, device());
    EXPECT_THROW(eval(v + v.t()), dsl::MemoryError) << "n = " << n;
  }
}

TEST_P(HugeExtents, OfAnEmptyTensorCostNothing) {
  const auto result = eval(dsl::Matrix<float>::zeros(two_to_the(50), 0, device()) + 1);
  EXPECT_EQ(result.rows(), two_to_the(50));
  EXPECT_EQ(result.cols(), 0);
}

TEST_P(HugeExtents, OfASparseMatrixCostOnlyItsEntries) {
  const Index n = two_to_the(40);
  const auto S =
      dsl::Sparse<float>::from_coo(2, n, {0, 0, 1}, {5, n - 1, n / 2}, {1, 2, 4}, device());
  const auto coo = eval((S + 1).mask(S) + S).to(dsl::cpu()).to_coo();
  EXPECT_EQ(coo.cols, (std::vector<Index>{5, n - 1, n / 2}));
  EXPECT_EQ(coo.values, (std::vector<float>{3, 5, 9}));
  EXPECT_TRUE(computes(row_sum(S), oracle::vector({3, 4})));
  EXPECT_THROW(eval(S.dense()), dsl::MemoryError);
}

TEST_P(HugeExtents, AMaskedProductIsNeverFormedInFull) {
  const Index n = is_emulated() ? 100'000 : 500'000;  // n x n floats: 40 GB, or a terabyte
  const auto U = dsl::Matrix<float>::full(n, 2, 1, device());
  const auto S = dsl::Sparse<float>::identity(n, device());
  EXPECT_TRUE(computes(sum(square(S - (U * U.t()).mask(S))), static_cast<double>(n)));
  EXPECT_TRUE(
      computes(min(softmax(exp(U * U.t()).mask(S)) * U), oracle::Reference(1).within(1e-6)));
}

TEST_P(HugeExtents, TheEntryCountOfASparseProductDoesNotWrap) {
  const auto column =
      dsl::Sparse<float>::from_dense(dsl::Matrix<float>::full(50'000, 1, 1), device());
  dsl::Options limited = options();
  limited.memory_limit = 1'000'000'000;
  std::string message;
  try {
    dsl::eval(limited, column * column.t());
  } catch (const dsl::MemoryError& error) {
    message = error.what();
  }
  std::erase(message, ',');
  EXPECT_TRUE(mentions(message, {"2500000000"}));
}

}  // namespace
}  // namespace sparsefuse_test
