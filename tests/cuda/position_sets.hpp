// Patterns as sets of positions, which is what those of a GPU are checked against.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <dsl/dsl.hpp>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "cuda/on_a_gpu.hpp"
#include "emulator/emulator.hpp"
#include "fixtures/random.hpp"
#include "runtime/patterns/pattern_algebra.hpp"
#include "support/sanitizers.hpp"

namespace sparsefuse_test {

struct PositionSet {
  using Position = std::pair<Index, Index>;

  /// The place of each position among the entries.
  std::map<Position, Index> numbered() const {
    std::map<Position, Index> numbers;
    for (const Position& position : positions) numbers.emplace(position, numbers.size());
    return numbers;
  }

  dsl::Sparse<float> tensor(dsl::Device device) const {
    std::vector<Index> is, js;
    for (const auto& [i, j] : positions) is.push_back(i), js.push_back(j);
    return dsl::Sparse<float>::from_coo(rows, cols, is, js, std::vector<float>(is.size(), 1))
        .to(device);
  }

  dsl::detail::PatternPtr on_the_gpu() const {
    return dsl::detail::Internals::term(tensor(the_gpu))->array.pattern;
  }

  Index rows, cols;
  std::set<Position> positions = {};
};

/// Every third row is empty. With `hubs`, a row and a column are mostly full.
inline PositionSet random_positions(Index rows, Index cols, Index degree, bool hubs, Dice& dice) {
  PositionSet set{rows, cols};
  for (Index i = 0; i < rows && cols > 0; ++i) {
    for (Index n = i % 3 == 0 ? 0 : dice.below(2 * degree + 1); n > 0; --n)
      set.positions.insert({i, dice.below(cols)});
    if (hubs && i % 3 != 0) set.positions.insert({i, cols / 2});
  }
  for (Index j = 0; hubs && j < cols; ++j) {
    if (dice.chance(0.9)) set.positions.insert({rows / 2, j});
  }
  return set;
}

inline std::vector<Index> downloaded_indices(const dsl::detail::IndexArray& array, Index size) {
  return array.sent_to(dsl::cpu(), size).visit([&](const auto* first) {
    return std::vector<Index>(first, first + size);
  });
}

/// Whether the GPU alone has the pattern, and it has these positions and knows its rows' lengths.
inline testing::AssertionResult stores(const dsl::detail::Pattern& pattern,
                                       const PositionSet& expected) {
  if (pattern.device() != the_gpu || pattern.has_host_columns())
    return testing::AssertionFailure() << "the host has it";
  std::vector<Index> offsets(expected.rows + 1), columns;
  for (const auto& [i, j] : expected.positions) ++offsets[i + 1], columns.push_back(j);
  Index longest = 0, long_rows = 0, pieces = 0;
  for (Index i = 0; i < expected.rows; ++i) {
    const Index length = offsets[i + 1];
    longest = std::max(longest, length);
    if (length > 512) ++long_rows, pieces += (length + 511) / 512;
    offsets[i + 1] += offsets[i];
  }
  if (pattern.rows() != expected.rows || pattern.cols() != expected.cols ||
      downloaded_indices(pattern.stored_offsets(), pattern.rows() + 1) != offsets)
    return testing::AssertionFailure() << "its size or its offsets differ";
  if (downloaded_indices(pattern.stored_columns(), pattern.entries()) != columns)
    return testing::AssertionFailure() << "its columns differ";
  // Columns that shared their counts leave only a bound.
  const dsl::detail::LineLengths known = pattern.row_lengths();
  const bool may_be_bound = expected.rows > std::ssize(columns);
  if ((may_be_bound ? known.longest < longest : known.longest != longest) ||
      known.long_lines != long_rows || known.pieces != pieces)
    return testing::AssertionFailure() << "it mistakes its rows' lengths";
  return testing::AssertionSuccess();
}

/// The result of `work`, which must exchange only a few words with the host.
template <class Work>
auto with_waits_up_to(long most_waits, const Work& work) {
  emulator::clear_calls();
  auto result = work();
  if (gpu_is_emulated()) {
    const emulator::Traffic traffic = emulator::traffic();
    // A sanitized build pools no memory, and so waits to free it.
    if (!dsl::detail::allocations_are_exact) {
      EXPECT_LE(traffic.waits, most_waits);
    }
    EXPECT_LE(traffic.bytes_to_host, 400 * most_waits);
    EXPECT_EQ(traffic.bytes_to_device, 0);
  }
  return result;
}

/// Its parameter says whether all but empty patterns have 64-bit indices.
struct WithEitherWidth : testing::TestWithParam<bool> {
  WithEitherWidth() {
    if (GetParam()) dsl::detail::most_narrow_entries = 0;
  }
  ~WithEitherWidth() override { dsl::detail::most_narrow_entries = original_threshold; }

  static std::string name_of(const testing::TestParamInfo<bool>& info) {
    return info.param ? "wide" : "narrow";
  }

  Index original_threshold = dsl::detail::most_narrow_entries;
  Dice dice{7};
};

}  // namespace sparsefuse_test
