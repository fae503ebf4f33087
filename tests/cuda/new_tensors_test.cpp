// A GPU makes its tensors by itself, and they are the CPU's, bit for bit.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <vector>

#include "codegen/prelude/tensors/factory_elements.hpp"
#include "cuda/on_a_gpu.hpp"
#include "cuda/traffic.hpp"
#include "fixtures/random.hpp"
#include "runtime/patterns/pattern.hpp"

namespace sparsefuse_test::new_tensors_test {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class T>
bool same_bits(const T* a, const T* b, Index count) {
  return count == 0 || std::memcmp(static_cast<const void*>(a), b, count * sizeof(T)) == 0;
}

template <class T>
void expect_same(const dsl::Matrix<T>& actual, const dsl::Matrix<T>& expected) {
  EXPECT_EQ(actual.device(), the_gpu);
  EXPECT_TRUE(
      same_bits(actual.to(dsl::cpu()).data(), expected.data(), expected.rows() * expected.cols()));
}

template <class T>
void expect_same(const dsl::Sparse<T>& actual, const dsl::Sparse<T>& expected) {
  EXPECT_EQ(actual.device(), the_gpu);
  const dsl::Coo<T> got = actual.to_coo(), wanted = expected.to_coo();
  ASSERT_TRUE(got.rows == wanted.rows && got.cols == wanted.cols);
  EXPECT_TRUE(same_bits(got.values.data(), wanted.values.data(), expected.nnz()));
}

template <class Test>
void for_each_type(const Test& test) {
  test(float{});
  test(double{});
  test(dsl::half{});
  test(dsl::bfloat16{});
}

/// Few distinct values, so that many tie, among which are all the special ones.
template <class T>
dsl::Matrix<T> awkward_matrix(Index m, Index n) {
  Dice dice(5);
  const auto matrix = dsl::Matrix<double>::zeros(m, n);
  for (Index at = 0; at < m * n; ++at) {
    const double special = dice.pick({0.0, -0.0, infinity, -infinity, not_a_number});
    const double close =
        1 + static_cast<double>(dice.below(4)) * dice.pick({0x1p-52, 0x1p-23, 0x1p-7});
    const Index row = at / n;
    matrix.data()[at] = row == 1 || dice.below(3) == 0 ? 0 : close * dice.pick({-1.0, 1.0, 3.0});
    if (row > 2 && dice.below(n) < 3) matrix.data()[at] = special;
  }
  return dsl::eval(matrix.template cast<T>());
}

/// Enough to be sorted on the GPU, with a hub row, and duplicates whose sums depend on their order.
dsl::Coo<double> crowded_triplets(Index m, Index n) {
  Dice dice(9);
  dsl::Coo<double> coo;
  for (Index entry = 0; entry < 4200; ++entry) {
    coo.rows.push_back(entry % 3 == 0 ? m - 1 : dice.below(m / 2));
    coo.cols.push_back(n - 1 - dice.below(entry % 2 == 0 ? 3 : n));
    coo.values.push_back(dice.real() * dice.pick({1e-17, 1.0, 1e17, -0.0}));
  }
  return coo;
}

TEST(GpuNewTensors, FactoriesGiveTheCpusBits) {
  for_each_type([]<class T>(T) {
    using Matrix = dsl::Matrix<T>;
    expect_same(Matrix::random(37, 29, 3, the_gpu), Matrix::random(37, 29, 3));
    expect_same(Matrix::randn(37, 29, 4, the_gpu), Matrix::randn(37, 29, 4));
    expect_same(Matrix::full(5, 3, 0.1, the_gpu), Matrix::full(5, 3, 0.1));
    expect_same(Matrix::full(5, 3, -0.0, the_gpu), Matrix::full(5, 3, -0.0));
    expect_same(Matrix::identity(7, the_gpu), Matrix::identity(7));
    expect_same(Matrix::randn(0, 3, 1, the_gpu), Matrix::randn(0, 3, 1));
    expect_same(dsl::Sparse<T>::identity(7, the_gpu), dsl::Sparse<T>::identity(7));
  });
}

TEST(NormalElements, AreTheTransformOfBoxAndMuller) {
  namespace prelude = dsl::detail::prelude;
  constexpr unsigned long long key = 11;
  const auto uniform = [](long position) {
    return (static_cast<long double>(prelude::math::random_bits(key, position) >> 12) + 0.5L) /
           0x1p52L;
  };
  for (long index = 0; index < 20'000; ++index) {
    const long double pi = std::numbers::pi_v<long double>;
    const auto expected = static_cast<double>(std::sqrt(-2 * std::log(uniform(2 * index))) *
                                              std::sin(pi * (0.5L - uniform(2 * index + 1))));
    ASSERT_NEAR(prelude::normal_element(key, index), expected, 0x1p-50 * std::abs(expected))
        << index;
  }
}

TEST(GpuNewTensors, TripletsAreSummedAsOnTheCpu) {
  for (const Index n : {Index{2000}, Index{1} << 40}) {
    const dsl::Coo<double> coo = crowded_triplets(60, n);
    const auto expect_same_sums = [&]<class T>(T, const auto& rows, const auto& values) {
      expect_same(dsl::Sparse<T>::from_coo(60, n, rows, coo.cols, values, the_gpu),
                  dsl::Sparse<T>::from_coo(60, n, rows, coo.cols, values));
    };
    expect_same_sums(double{}, coo.rows, coo.values);
    expect_same_sums(dsl::bfloat16{}, std::vector<std::int32_t>(coo.rows.begin(), coo.rows.end()),
                     std::vector<float>(coo.values.begin(), coo.values.end()));
  }
}

TEST(GpuNewTensors, TheFirstTripletOutOfRangeIsNamed) {
  for (const auto& [i, j] :
       {std::pair<Index, Index>{60, 0}, {-1, 3}, {2, -5}, {1, Index{1} << 32}}) {
    dsl::Coo<double> coo = crowded_triplets(60, 50);
    coo.rows[77] = i, coo.cols[77] = j, coo.cols[4000] = 50;
    EXPECT_THAT(
        [&] { dsl::Sparse<double>::from_coo(60, 50, coo.rows, coo.cols, coo.values, the_gpu); },
        testing::ThrowsMessage<dsl::IndexError>(testing::HasSubstr(
            fmt::format("from_coo: entry 77 is at ({}, {}), out of range for 60x50", i, j))));
  }
}

TEST(GpuNewTensors, TripletsMayBeListsAndAVectorOnEitherDevice) {
  using Sparse = dsl::Sparse<float>;
  for (const dsl::Device device : {dsl::cpu(), the_gpu}) {
    const dsl::Indices rows({2, 0, 2, 2}, device), cols = {1, 3, 0, 1}, nothing;
    const dsl::Vector<float> values =
        dsl::Matrix<float>{{1, 0}, {2, 0}, {4, 0}, {8, 0}}.to(device).col(0);
    const Sparse S = Sparse::from_coo(3, 4, rows, cols, values);
    EXPECT_EQ(S.device(), device);
    EXPECT_TRUE(holds(S, oracle::sparse({{_, _, _, 2}, {_, _, _, _}, {4, 9, _, _}})));
    EXPECT_EQ(Sparse::from_coo(3, 0, nothing, nothing, dsl::Vector<float>::zeros(0, device)).nnz(),
              0);
    EXPECT_THROW(Sparse::from_coo(3, 4, rows, nothing, values), dsl::ShapeError);
    EXPECT_THROW(Sparse::from_coo(0, 4, rows, cols, values), dsl::IndexError);
    EXPECT_THAT(
        [&] { Sparse::from_coo(3, 3, rows, cols, values); },
        testing::ThrowsMessage<dsl::IndexError>(testing::HasSubstr("entry 1 is at (0, 3)")));
  }
  const dsl::Indices on_the_gpu({0}, the_gpu);
  EXPECT_THROW(Sparse::from_coo(1, 1, on_the_gpu, on_the_gpu, dsl::Vector<float>::zeros(1)),
               dsl::DeviceError);
}

TEST(GpuNewTensors, NonzerosAreTheCpus) {
  for_each_type([]<class T>(T) {
    const dsl::Matrix<T> M = awkward_matrix<T>(8, 44), there = M.to(the_gpu);
    expect_same(prune(there), prune(M));
    expect_same(prune(there.block(1, 2, 6, 33)), prune(M.block(1, 2, 6, 33)));
    expect_same(prune(there.block(0, 0, 3, 0)), prune(M.block(0, 0, 3, 0)));
    const dsl::Sparse<T> with_zeros = row_topk(M, 40);
    expect_same(prune(with_zeros.to(the_gpu)), prune(with_zeros));
  });
}

TEST(GpuNewTensors, ManyEntriesGetWideIndices) {
  const dsl::Matrix<float> M = awkward_matrix<float>(8, 44);
  const Index threshold = dsl::detail::most_narrow_entries.exchange(100);
  const dsl::Sparse<float> S = prune(M.to(the_gpu));
  dsl::detail::most_narrow_entries = threshold;
  EXPECT_TRUE(dsl::detail::Internals::term(S)->array.pattern->wide());
  expect_same(S, prune(M));
}

TEST(GpuNewTensors, TheLargestOfShortAndLongRowsAreTheCpus) {
  const auto expect_same_choices = [](const auto& matrix) {
    const auto there = matrix.to(the_gpu);
    EXPECT_EQ(row_argmax(there), row_argmax(matrix));
    for (const Index k : {Index{0}, Index{5}, matrix.cols() / 2, matrix.cols() + 1})
      expect_same(row_topk(there, k), row_topk(matrix, k));
  };
  for_each_type([&]<class T>(T) { expect_same_choices(awkward_matrix<T>(7, 70)); });
  expect_same_choices(awkward_matrix<double>(4, 2100));
  expect_same_choices(prune(awkward_matrix<float>(4, 3100)));
}

TEST(GpuEmulatedNewTensors, OnlyCountsReachTheHost) {
  const auto traffic_of = [](const auto& make) {
    make();  // fills the pool
    emulator::clear_calls();
    make();
    const emulator::Traffic traffic = emulator::traffic();
    return std::pair(traffic.bytes_to_device + traffic.bytes_to_host, traffic.waits);
  };
  using Matrix = dsl::Matrix<float>;
  using Sparse = dsl::Sparse<float>;
  const Matrix M = Matrix::randn(40, 40, 1, the_gpu);
  const Sparse S = prune(relu(M));
  const dsl::Indices rows = S.row_indices().to(the_gpu), cols = S.col_indices().to(the_gpu);
  const auto nothing = testing::Pair(0, are_waits(0));
  const auto counts = testing::Pair(testing::Lt(128), are_waits(1));
  EXPECT_THAT(traffic_of([] { Matrix::full(40, 40, 2, the_gpu); }), nothing);
  EXPECT_THAT(traffic_of([] { Matrix::random(40, 40, 2, the_gpu); }), nothing);
  EXPECT_THAT(traffic_of([] { Matrix::randn(40, 40, 2, the_gpu); }), nothing);
  EXPECT_THAT(traffic_of([] { Matrix::identity(40, the_gpu); }), nothing);
  EXPECT_THAT(traffic_of([] { Sparse::identity(40, the_gpu); }), nothing);
  EXPECT_THAT(traffic_of([&] { eval(M.cast<dsl::half>(), S.cast<double>()); }), nothing);
  EXPECT_THAT(traffic_of([&] { M.clone(), S.clone(); }), nothing);
  EXPECT_THAT(traffic_of([&] { M.block(1, 1, 9, 9).to(dsl::cuda(1)); }), nothing);
  EXPECT_THAT(traffic_of([&] { prune(M).to(dsl::cuda(1)); }), counts);
  EXPECT_THAT(traffic_of([&] { prune(S); }), counts);
  EXPECT_THAT(traffic_of([&] { Sparse::from_coo(40, 40, cols, rows, S.values()); }), counts);
  EXPECT_THAT(traffic_of([&] { row_topk(M, 3); }), counts);
  EXPECT_THAT(traffic_of([&] { row_topk(M * M.t(), 3); }), counts);
  EXPECT_THAT(traffic_of([&] { row_argmax(M); }), testing::Pair(40 * 8, are_waits(1)));
  EXPECT_TRUE(holds(S.to(dsl::cuda(1)), contents(S)));
}

}  // namespace sparsefuse_test::new_tensors_test
