// Tensors on a GPU: moving, reading, viewing and mixing them.
#include <fmt/format.h>

#include <cstdint>
#include <thread>
#include <vector>

#include "cuda/on_a_gpu.hpp"
#include "runtime/patterns/pattern.hpp"

namespace sparsefuse_test {
namespace {

using GpuDevices = OnAGpu;

TEST_F(GpuDevices, IsTheDefault) {
  EXPECT_TRUE(dsl::cuda_available());
  EXPECT_EQ(dsl::default_device(), the_gpu);
  EXPECT_EQ(dsl::eval(U + V).device(), the_gpu);
}

TEST_F(GpuDevices, ANumberThatNamesNoGpuIsRefused) {
  EXPECT_ERROR(dsl::DeviceError, dsl::Vector<float>::zeros(3, dsl::cuda(99)), "cuda:99", "no GPU");
  EXPECT_ERROR(dsl::DeviceError, u.to(dsl::cuda(-1)), "cuda:-1", "no GPU");
}

TEST_F(GpuDevices, FactoriesGiveWhatTheyGiveOnTheHost) {
  EXPECT_TRUE(holds(dsl::Batch<double>::random(2, 3, 4, 9, the_gpu),
                    contents(dsl::Batch<double>::random(2, 3, 4, 9))));
  EXPECT_TRUE(holds(dsl::Matrix<float>::identity(2, the_gpu), oracle::matrix({{1, 0}, {0, 1}})));
  EXPECT_TRUE(holds(dsl::Matrix<float>::zeros(2, 3, the_gpu), oracle::full({1, 2, 3}, 0)));
  EXPECT_EQ(dsl::Sparse<float>::identity(3, the_gpu).device(), the_gpu);
}

TEST_F(GpuDevices, AMoveCopiesAndKeepsTheName) {
  const dsl::Matrix<float> host = {{1, 2, 3}, {4, 5, 6}};
  const auto moved = host.named("M").to(the_gpu);
  host(0, 0) = 9;
  EXPECT_EQ(moved.to(the_gpu).data(), moved.data());
  EXPECT_TRUE(holds(moved, oracle::matrix({{1, 2, 3}, {4, 5, 6}})));
  EXPECT_TRUE(mentions(fmt::format("{}", moved), {"M: Matrix<float> 2x3", "4  5  6"}));
}

TEST_F(GpuDevices, StridedViewsMoveBothWays) {
  const dsl::Matrix<float> host = {{1, 2, 3}, {4, 5, 6}};
  EXPECT_TRUE(holds(host.col(1).to(the_gpu), oracle::vector({2, 5})));
  EXPECT_TRUE(
      holds(host.to(the_gpu).block(0, 1, 2, 2).to(dsl::cpu()), oracle::matrix({{2, 3}, {5, 6}})));
}

TEST_F(GpuDevices, AMovedViewOfCsrArraysNoLongerNeedsThem) {
  std::vector<std::int32_t> offsets = {0, 1, 2}, columns = {1, 0};
  std::vector<float> values = {2, 3};
  const auto moved =
      dsl::Sparse<float>::view_csr(2, 2, offsets.data(), columns.data(), values.data()).to(the_gpu);
  offsets = columns = {};
  offsets.shrink_to_fit();
  columns.shrink_to_fit();
  EXPECT_TRUE(holds(dsl::eval(moved.dense()), oracle::matrix({{0, 2}, {3, 0}})));
}

TEST_F(GpuDevices, SparseValuesAreReadFromTheHost) {
  const auto A = dsl::Sparse<double>::from_coo(2, 3, {0, 1, 1}, {2, 0, 1}, {5, 0, 7}, the_gpu);
  EXPECT_EQ(A(1, 1), 7);
  EXPECT_EQ(A(0, 0), 0);
  EXPECT_EQ(A.to_coo().values, (std::vector<double>{5, 0, 7}));
  EXPECT_EQ(row_argmax(A), (std::vector<Index>{2, 1}));
  EXPECT_EQ(prune(A).nnz(), 2);
  EXPECT_EQ(prune(A).device(), the_gpu);
}

TEST_F(GpuDevices, DenseElementsHaveNoReferences) {
  EXPECT_ERROR(dsl::DeviceError, U(0, 0), "U is on cuda:0", ".to(dsl::cpu())");
}

TEST_F(GpuDevices, MixingDevicesIsAnError) {
  const auto host = dsl::Vector<float>::zeros(u.size()).named("host");
  EXPECT_ERROR(dsl::DeviceError, dsl::eval(u + host), "host is on cpu", "cuda:0");
  EXPECT_ERROR(dsl::DeviceError, host.copy_from(u), "host is on cpu", "cuda:0");
  const dsl::Scalar<float> total(0);
  EXPECT_ERROR(dsl::DeviceError, total.copy_from(sum(u)), "is on cpu", "cuda:0");
}

TEST_F(GpuDevices, AHostScalarIsReadAtEachRun) {
  for (const dsl::Options& options : {jit_lowering, library_lowering}) {
    const dsl::Scalar<float> on_the_host(2), on_the_device(10, the_gpu);
    const auto x = dsl::Vector<float>::full(3, 1, the_gpu);
    const dsl::Plan plan = compile(options, assign(x, x * on_the_host + on_the_device));
    plan.run();
    on_the_host.set(3);
    on_the_device.set(100);
    plan.run();
    on_the_host.set(0);  // too late for the run that has started
    EXPECT_TRUE(holds(x, oracle::full({1, 3, 1}, 136)));
  }
}

TEST_F(GpuDevices, HostScalarsAloneCanBeWrittenToTheGpu) {
  const dsl::Scalar<double> a(2), target(0, the_gpu);
  target.copy_from(a * a + 1);
  EXPECT_EQ(target.value(), 5);
}

TEST_F(GpuDevices, AViewMustBeOfTheGpusMemory) {
  std::vector<float> host(4);
  EXPECT_ERROR(dsl::DeviceError, dsl::Vector<float>::view(host.data(), 4, 1, the_gpu), "view",
               "host's memory");
}

/// No tensor holds integers, so a float tensor lends its memory.
dsl::Vector<float> indices_on_the_gpu(const std::vector<std::int32_t>& indices) {
  return dsl::Vector<float>::view(reinterpret_cast<const float*>(indices.data()),
                                  std::ssize(indices))
      .to(the_gpu);
}

TEST_F(GpuDevices, CsrArraysOnTheGpuAreCheckedAndTheirValuesShared) {
  const auto offsets = indices_on_the_gpu({0, 2, 3}), good = indices_on_the_gpu({0, 2, 1}),
             bad = indices_on_the_gpu({0, 3, 1});
  const auto values = dsl::Vector<float>{1, 2, 3}.to(the_gpu);
  const auto view_with = [&](const dsl::Vector<float>& columns) {
    return dsl::Sparse<float>::view_csr(2, 3, reinterpret_cast<const std::int32_t*>(offsets.data()),
                                        reinterpret_cast<const std::int32_t*>(columns.data()),
                                        values.data(), the_gpu);
  };
  const dsl::Sparse<float> A = view_with(good);
  values *= 10;
  EXPECT_TRUE(holds(dsl::eval(A.dense()), oracle::matrix({{10, 0, 20}, {0, 30, 0}})));
  EXPECT_ERROR(dsl::IndexError, view_with(bad), "view_csr", "(0, 3)");
}

TEST_F(GpuDevices, TheHostListsAViewsColumnsOnlyWhenAskedForThem) {
  const auto offsets = indices_on_the_gpu({0, 2, 3}), columns = indices_on_the_gpu({0, 2, 1});
  const auto values = dsl::Vector<float>{1, 2, 3}.to(the_gpu);
  const auto A = dsl::Sparse<float>::view_csr(
      2, 3, reinterpret_cast<const std::int32_t*>(offsets.data()),
      reinterpret_cast<const std::int32_t*>(columns.data()), values.data(), the_gpu);
  const dsl::detail::Pattern& pattern = *dsl::detail::Internals::term(A)->array.pattern;
  EXPECT_TRUE(holds(dsl::eval(A * values), oracle::vector({7, 6})));
  EXPECT_TRUE(holds(dsl::eval(A.t()), oracle::sparse({{1, _}, {_, 3}, {2, _}})));
  EXPECT_FALSE(pattern.has_host_columns());
  EXPECT_EQ(A(1, 1), 3);
  EXPECT_TRUE(pattern.has_host_columns());
}

TEST_F(GpuDevices, AResultOutlivesTheViewedIndices) {
  const auto offsets = indices_on_the_gpu({0, 1, 2}), columns = indices_on_the_gpu({1, 0});
  const auto values = dsl::Vector<float>{1, 2}.to(the_gpu);
  const dsl::Sparse<float> doubled =
      2 * dsl::Sparse<float>::view_csr(2, 2, reinterpret_cast<const std::int32_t*>(offsets.data()),
                                       reinterpret_cast<const std::int32_t*>(columns.data()),
                                       values.data(), the_gpu);
  columns.copy_from(indices_on_the_gpu({0, 0}));
  EXPECT_TRUE(holds(dsl::eval(doubled.dense()), oracle::matrix({{0, 2}, {4, 0}})));
}

TEST_F(GpuDevices, MoreThanTheGpuHoldsIsAMemoryError) {
  EXPECT_ERROR(dsl::MemoryError, dsl::Matrix<float>::zeros(1'000'000, 1'000'000, the_gpu),
               "4000000000000 bytes");
  const auto tall = dsl::Vector<float>::zeros(1'000'000, the_gpu);
  EXPECT_ERROR(dsl::MemoryError, dsl::eval(tall + tall.t()), "1000000x1000000", "free");
}

TEST_F(GpuDevices, ThreadsShareTheGpu) {
  const oracle::Reference expected = contents(S) * contents(U);
  std::vector<dsl::Matrix<float>> results(6);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (std::size_t index = 0; index < results.size(); ++index) {
      threads.emplace_back([&, index] {
        results[index] = eval(index % 2 == 0 ? jit_lowering : library_lowering, S * U);
      });
    }
  }
  for (const dsl::Matrix<float>& result : results) EXPECT_TRUE(holds(result, expected));
}

TEST_F(GpuDevices, AProfileTimesEachStep) {
  const dsl::Report report = compile(library_lowering, assign(Z, attention())).profile();
  ASSERT_FALSE(report.steps().empty());
  for (const dsl::Step& step : report.steps()) EXPECT_GT(step.seconds, 0) << step.name;
}

}  // namespace
}  // namespace sparsefuse_test
