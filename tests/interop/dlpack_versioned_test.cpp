// The tensors of DLPack 1, which have a version and flags.
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <dsl/dlpack.hpp>
#include <memory>
#include <optional>
#include <vector>

#include "fixtures/backend.hpp"
#include "fixtures/errors.hpp"

namespace sparsefuse_test {
namespace {

/// Another library's {{1, 2, 3}, {4, 5, 6}}.
template <class T>
struct VersionedTensor {
  explicit VersionedTensor(dsl::Device device, std::uint64_t flags = 0)
      : memory(dsl::Vector<T>{1, 2, 3, 4, 5, 6}.to(device)) {
    managed.version = {DLPACK_MAJOR_VERSION, 0};
    managed.flags = flags;
    managed.dl_tensor = {memory.data(),
                         {device.is_cpu() ? kDLCPU : kDLCUDA, device.ordinal()},
                         2,
                         {kDLFloat, 8 * sizeof(T), 1},
                         shape.data(),
                         strides.data(),
                         0};
    managed.manager_ctx = &deletions;
    managed.deleter = [](DLManagedTensorVersioned* self) {
      ++*static_cast<int*>(self->manager_ctx);
    };
  }

  dsl::Matrix<T> imported() { return dsl::from_dlpack<dsl::Matrix<T>>(&managed); }

  dsl::Vector<T> memory;
  std::array<std::int64_t, 2> shape = {2, 3}, strides = {3, 1};
  DLManagedTensorVersioned managed = {};
  int deletions = 0;
};

SPARSEFUSE_SUITE(DlpackVersioned, backends());

TEST_P(DlpackVersioned, AnImportIsSharedAndDeletedOnce) {
  VersionedTensor<double> foreign(device(), DLPACK_FLAG_BITMASK_IS_COPIED);
  std::optional M = foreign.imported();
  EXPECT_EQ(M->data(), foreign.memory.data());
  run({assign(*M, -*M)});
  EXPECT_TRUE(holds(foreign.memory, oracle::vector({-1, -2, -3, -4, -5, -6})));
  std::optional column = M->col(1);
  M.reset();
  EXPECT_EQ(foreign.deletions, 0);
  column.reset();
  EXPECT_EQ(foreign.deletions, 1);
}

TEST_P(DlpackVersioned, AReadOnlyTensorIsAReadOnlyView) {
  VersionedTensor<float> foreign(device(), DLPACK_FLAG_BITMASK_READ_ONLY);
  {
    const auto M = foreign.imported();
    EXPECT_TRUE(computes(-M, oracle::matrix({{-1, -2, -3}, {-4, -5, -6}})));
    EXPECT_ERROR(dsl::Error, run({assign(M, -M)}), "read-only");
    EXPECT_ERROR(dsl::Error, M.col(0).copy_from(M.col(1)), "read-only");
    EXPECT_ERROR(dsl::Error, dsl::to_dlpack(M), "read-only");
  }
  EXPECT_TRUE(holds(foreign.memory, oracle::vector({1, 2, 3, 4, 5, 6})));
  EXPECT_EQ(foreign.deletions, 1);
}

TEST_P(DlpackVersioned, OnlyAnotherMajorVersionIsRefused) {
  VersionedTensor<float> foreign(device());
  foreign.managed.version = {2, 7};
  EXPECT_ERROR(dsl::Error, foreign.imported(), "DLPack 2.7, not 1.x");
  EXPECT_EQ(foreign.deletions, 0);
  foreign.managed.version = {1, 99};
  EXPECT_EQ(foreign.imported().cols(), 3);
  EXPECT_EQ(foreign.deletions, 1);
}

TEST_P(DlpackVersioned, WhatIsRefusedStaysTheCallers) {
  VersionedTensor<float> foreign(device());
  EXPECT_ERROR(dsl::Error, dsl::from_dlpack<dsl::Matrix<double>>(&foreign.managed), "float32");
  EXPECT_EQ(foreign.deletions, 0);
  DLManagedTensorVersioned* const null = nullptr;
  EXPECT_ERROR(dsl::Error, dsl::from_dlpack<dsl::Matrix<float>>(null), "null");
}

TEST_P(DlpackVersioned, AnExportHoldsTheStorageUntilItsDeleterRuns) {
  std::optional M = matrix({{1, 2, 3}, {4, 5, 6}});
  const std::weak_ptr<void> storage = dsl::detail::Internals::term(*M)->array.owner;
  DLManagedTensorVersioned* const exported = dsl::to_dlpack_versioned(M->col(1));
  EXPECT_EQ(exported->version.major, DLPACK_MAJOR_VERSION);
  EXPECT_EQ(exported->version.minor, DLPACK_MINOR_VERSION);
  EXPECT_EQ(exported->flags, 0);
  EXPECT_EQ(exported->dl_tensor.data, M->col(1).data());
  EXPECT_EQ(exported->dl_tensor.strides[0], 3);
  M.reset();
  ASSERT_FALSE(storage.expired());
  EXPECT_TRUE(holds(dsl::from_dlpack<dsl::Vector<float>>(exported), oracle::vector({2, 5})));
  EXPECT_TRUE(storage.expired());
}

TEST_P(DlpackVersioned, AReadOnlyViewIsExportedAsOne) {
  const auto v = vector({1, 2});
  const float* const fixed = v.data();
  DLManagedTensorVersioned* const exported =
      dsl::to_dlpack_versioned(dsl::Vector<float>::view(fixed, 2, 1, device()));
  EXPECT_EQ(exported->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
  EXPECT_EQ(exported->dl_tensor.data, fixed);
  exported->deleter(exported);
}

TEST_P(DlpackVersioned, AnEmptyExportHasNoData) {
  DLManagedTensorVersioned* const exported =
      dsl::to_dlpack_versioned(matrix({{1, 2, 3}}).block(0, 0, 0, 3));
  EXPECT_EQ(exported->dl_tensor.data, nullptr);
  EXPECT_EQ(dsl::from_dlpack<dsl::Matrix<float>>(exported).cols(), 3);
}

}  // namespace
}  // namespace sparsefuse_test
