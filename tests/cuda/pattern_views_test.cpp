// The caller's CSR arrays on a GPU, which checks and measures them.
#include <cstdint>
#include <limits>

#include "cuda/position_sets.hpp"
#include "runtime/backend.hpp"

namespace sparsefuse_test {
namespace {

/// CSR arrays of ones, each in an allocation of its own.
struct PlacedCsr {
  PlacedCsr(const std::vector<Index>& given_offsets, const std::vector<Index>& given_columns,
            bool wide, dsl::Device device)
      : offsets(placed(given_offsets, wide, device)),
        columns(placed(given_columns, wide, device)),
        values(dsl::Vector<float>::full(std::ssize(given_columns), 1, device)) {}

  static PlacedCsr of(const PositionSet& set, bool wide) {
    const dsl::Sparse<float> on_host = set.tensor(dsl::cpu());
    return {on_host.row_offsets().to_vector(), on_host.col_indices().to_vector(), wide, the_gpu};
  }

  static dsl::detail::IndexArray placed(const std::vector<Index>& ids, bool wide, dsl::Device on) {
    const Index size = std::ssize(ids);
    return dsl::detail::IndexArray::borrowed(ids.data(), true).copy(size, wide).sent_to(on, size);
  }

  dsl::Sparse<float> view(Index cols) const {
    return offsets.visit([&]<class I>(const I* first) {
      return dsl::Sparse<float>::view_csr(offsets.size() - 1, cols, first, columns.as<I>(),
                                          values.data(), values.device());
    });
  }

  dsl::detail::IndexArray offsets, columns;
  dsl::Vector<float> values;
};

/// Its parameter says whether the arrays have 64 bits.
struct GpuViews : testing::TestWithParam<bool> {
  Dice dice{3};
};
INSTANTIATE_TEST_SUITE_P(, GpuViews, testing::Bool(), WithEitherWidth::name_of);

TEST_P(GpuViews, AreCheckedAndMeasuredInOneDownload) {
  for (const PositionSet& set : {random_positions(900, 1200, 2, true, dice), PositionSet{4, 5}}) {
    const PlacedCsr arrays = PlacedCsr::of(set, GetParam());
    PositionSet transpose{set.cols, set.rows};
    for (const auto& [i, j] : set.positions) transpose.positions.insert({j, i});
    // The other wait is for the caller's streams.
    const auto [own, transposed] = with_waits_up_to(2, [&] {
      const auto pattern = dsl::detail::Internals::term(arrays.view(set.cols))->array.pattern;
      return std::pair(pattern, dsl::detail::transposed_pattern(*pattern));
    });
    EXPECT_TRUE(stores(*own, set));
    EXPECT_TRUE(stores(*transposed, transpose));
  }
}

TEST_P(GpuViews, AreRefusedInTheHostsWords) {
  constexpr Index huge = std::numeric_limits<std::int32_t>::max();
  const std::vector<std::pair<std::vector<Index>, std::vector<Index>>> bad_arrays = {
      {{1, 2, 3}, {0, 1, 2}},     {{0, 3, 2}, {0, 1, 2}},    {{0, huge, 3}, {0, 1, 2}},
      {{0, -huge, 3}, {0, 1, 2}}, {{0, 0, -1}, {0}},         {{0, 2, 3}, {0, 4, 1}},
      {{0, 2, 3}, {0, 1, -1}},    {{0, 2, 3}, {0, huge, 1}}, {{0, 1, 3}, {0, 2, 1}},
      {{0, 0, 2, 2}, {1, 1}},     {{0, 5}, {0, 1, 2, 3, 3}}};
  for (const auto& arrays : bad_arrays) {
    const auto refusal_on = [&](dsl::Device device) -> std::string {
      try {
        PlacedCsr(arrays.first, arrays.second, GetParam(), device).view(4);
      } catch (const dsl::IndexError& error) {
        return error.what();
      }
      return "nothing was thrown on " + to_string(device);
    };
    EXPECT_EQ(refusal_on(the_gpu), refusal_on(dsl::cpu()));
  }
}

TEST_P(GpuViews, NoKernelReadsColumnsThatAreNotThere) {
  PlacedCsr arrays({0, 2, 3}, {0, 1, 2}, GetParam(), the_gpu);
  const dsl::detail::IndexArray columns = arrays.columns;
  arrays.columns = PlacedCsr::placed({0, 1, 2}, GetParam(), dsl::cpu());
  EXPECT_ERROR(dsl::DeviceError, arrays.view(4), "view_csr", "in the host's memory");
  arrays.columns = {};
  EXPECT_ERROR(dsl::Error, arrays.view(4), "view_csr", "null");
  if (!gpu_is_emulated()) return;

  // It is the copy to the host that fails, which leaves the GPU usable.
  arrays.columns = columns;
  arrays.offsets = PlacedCsr::placed({0, 2, 100'000}, GetParam(), the_gpu);
  EXPECT_ERROR(dsl::DeviceError, arrays.view(100'000), "cuMemcpy");
  EXPECT_EQ(emulator::take_violations().size(), 1U);
}

TEST_P(GpuViews, GiveListsThatAreCheckedThere) {
  const PlacedCsr arrays({0, 2, 3}, {0, 4, 1}, GetParam(), the_gpu);
  const dsl::Indices ids = arrays.view(9).col_indices();
  const auto five = dsl::Matrix<float>::zeros(5, 2, the_gpu);
  EXPECT_EQ(with_waits_up_to(1, [&] { return take_rows(five, ids); }).rows(), 3);
  EXPECT_ERROR(dsl::IndexError, take_rows(five.block(0, 0, 4, 2), ids),
               "index 4, at position 1, is out of range for 4 rows");
  EXPECT_TRUE(holds(dsl::eval(take_rows(dsl::Vector<float>{5, 6, 7, 8, 9}, ids)),
                    oracle::vector({5, 9, 6})));
}

}  // namespace
}  // namespace sparsefuse_test
