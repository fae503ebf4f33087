// Patterns that a GPU derives for itself.
#include <bit>
#include <iterator>
#include <numeric>

#include "api/indices.hpp"
#include "cuda/position_sets.hpp"
#include "runtime/cuda/gpu_queue.hpp"
#include "runtime/patterns/index_maps.hpp"
#include "runtime/patterns/joins/assembly.hpp"
#include "runtime/patterns/joins/kronecker.hpp"
#include "runtime/patterns/joins/stacks.hpp"
#include "runtime/patterns/lists.hpp"
#include "runtime/patterns/tile_map.hpp"

namespace sparsefuse_test {
namespace {

namespace detail = dsl::detail;

struct GpuDerivations : WithEitherWidth {
  using Position = PositionSet::Position;

  static detail::PatternRequest request_for(Index rows, Index cols) {
    return {rows, cols, GetParam(), detail::MemoryLimit(), &detail::queue_for(the_gpu)};
  }

  /// With hubs, with far more columns than entries, with no entries, and with no rows.
  std::vector<PositionSet> samples() {
    return {random_positions(900, 1200, 2, true, dice), random_positions(9, 3000, 3, false, dice),
            PositionSet{5, 7}, PositionSet{0, 3}};
  }

  /// `source(position of to)` is where in `from` the map must point.
  template <class Source>
  static void expect_map(const detail::IndexMapPtr& map, const PositionSet& from,
                         const PositionSet& to, const Source& source) {
    const auto numbers = from.numbered();
    std::vector<Index> expected;
    for (const auto& [i, j] : to.positions) {
      const auto found = numbers.find(source(i, j));
      expected.push_back(found == numbers.end() ? -1 : found->second);
    }
    EXPECT_EQ(map->device(), the_gpu);
    EXPECT_EQ(downloaded_indices(*map, std::ssize(expected)), expected);
  }

  static Position in_place(Index i, Index j) { return {i, j}; }
  static Position mirrored(Index i, Index j) { return {j, i}; }

  static void expect_transpose(const PositionSet& a, long most_waits = 0) {
    PositionSet expected{a.cols, a.rows};
    for (const auto& [i, j] : a.positions) expected.positions.insert({j, i});
    const detail::PatternPtr pattern = a.on_the_gpu();
    const detail::Derived found = with_waits_up_to(most_waits, [&] {
      return detail::transposition(request_for(a.cols, a.rows), *pattern, true);
    });
    EXPECT_TRUE(stores(*found.pattern, expected));
    expect_map(found.sources[0], a, expected, mirrored);
    EXPECT_EQ(found.sources[0]->wide(), pattern->wide());
  }

  static PositionSet as_list(const std::vector<Index>& ids, Index extent) {
    PositionSet list{std::ssize(ids), extent};
    for (const Index id : ids) list.positions.insert({list.positions.size(), id});
    return list;
  }

  std::vector<Index> random_ids(Index length, Index extent) {
    std::vector<Index> ids(length);
    for (Index& id : ids) id = dice.chance(0.4) ? extent / 2 : dice.below(extent);
    return ids;
  }

  using ElementsByPosition = std::map<Position, std::vector<Index>>;

  static void expect_assembly(const detail::Assembly& found, Index rows, Index cols, Index elements,
                              const ElementsByPosition& expected) {
    PositionSet pattern{rows, cols}, sources{std::ssize(expected), elements};
    for (const auto& [position, own] : expected) {
      for (const Index element : own) sources.positions.insert({pattern.positions.size(), element});
      pattern.positions.insert(position);
    }
    EXPECT_TRUE(stores(*found.pattern, pattern));
    EXPECT_TRUE(stores(*found.sources, sources));
  }
};
INSTANTIATE_TEST_SUITE_P(, GpuDerivations, testing::Bool(), WithEitherWidth::name_of);

TEST_P(GpuDerivations, TransposeWithNoWait) {
  for (const PositionSet& a : samples()) expect_transpose(a);
}

TEST_P(GpuDerivations, TransposeALargeNarrowPatternWithCusparse) {
  PositionSet large = random_positions(3000, 20'000, 8, false, dice);
  for (Index j = 0; j < large.cols; ++j) large.positions.insert({5, j});
  expect_transpose(large, 1);  // the host looks at the first of a process
  expect_transpose(large);
  if (gpu_is_emulated()) {
    EXPECT_EQ(std::ranges::count(emulator::calls(), "cusparseCsr2cscEx2"), GetParam() ? 0 : 1);
  }
}

TEST(GpuEmulatedTransposes, AreSortedThoughCusparsesAreNot) {
  Dice dice(7);
  const PositionSet a = random_positions(3000, 4000, 17, true, dice);
  PositionSet expected{a.cols, a.rows};
  for (const auto& [i, j] : a.positions) expected.positions.insert({j, i});
  const detail::PatternPtr pattern = a.on_the_gpu();
  const auto& queue = static_cast<const detail::GpuQueue&>(detail::queue_for(the_gpu));
  const auto vendor_calls_of = [&](const detail::GpuPatterns& patterns, bool is_reversed) {
    emulator::clear_calls();
    if (is_reversed) emulator::reverse_transposed_rows();
    const detail::Derived found = patterns.transposition(
        {a.cols, a.rows, false, detail::MemoryLimit(), &queue}, *pattern, true);
    EXPECT_TRUE(stores(*found.pattern, expected));
    GpuDerivations::expect_map(found.sources[0], a, expected, GpuDerivations::mirrored);
    return std::ranges::count(emulator::calls(), "cusparseCsr2cscEx2");
  };
  const detail::GpuPatterns warned(queue), trusting(queue);
  EXPECT_EQ(vendor_calls_of(warned, true), 1);
  EXPECT_EQ(vendor_calls_of(warned, true), 0);
  EXPECT_EQ(vendor_calls_of(trusting, false), 1);
  EXPECT_EQ(vendor_calls_of(trusting, true), 1);
}

TEST_P(GpuDerivations, Merge) {
  for (const PositionSet& a : samples()) {
    PositionSet b = random_positions(a.rows, a.cols, 2, a.rows > 100, dice);
    std::ranges::copy_if(a.positions, std::inserter(b.positions, b.positions.end()),
                         [&](const Position&) { return dice.chance(0.3); });
    const detail::PatternPtr of_a = a.on_the_gpu(), of_b = b.on_the_gpu();
    const auto expect_merge = [&](detail::PatternOp op, const auto& algorithm) {
      PositionSet expected{a.rows, a.cols};
      algorithm(a.positions, b.positions,
                std::inserter(expected.positions, expected.positions.end()));
      const detail::Derived found = with_waits_up_to(
          1, [&] { return detail::merged(request_for(a.rows, a.cols), op, *of_a, *of_b, true); });
      EXPECT_TRUE(stores(*found.pattern, expected));
      expect_map(found.sources[0], a, expected, in_place);
      expect_map(found.sources[1], b, expected, in_place);
    };
    expect_merge(detail::PatternOp::unite, std::ranges::set_union);
    expect_merge(detail::PatternOp::intersect, std::ranges::set_intersection);
    expect_merge(detail::PatternOp::subtract, std::ranges::set_difference);
  }
}

TEST_P(GpuDerivations, GiveAResultThatEqualsAnOperandItsIdentity) {
  const auto S = random_positions(40, 40, 3, false, dice).tensor(the_gpu);
  const dsl::Sparse<float> L = tril(S);
  const auto identity_of = [](const auto& expression) {
    return detail::pattern_of(detail::Internals::term(expression))->identity();
  };
  EXPECT_EQ(identity_of(S + L), identity_of(S));
  EXPECT_EQ(identity_of(tril(L, 1)), identity_of(L));
  EXPECT_NE(identity_of(L), identity_of(S));
}

TEST_P(GpuDerivations, CutWindows) {
  for (const PositionSet& a : samples()) {
    const detail::PatternPtr pattern = a.on_the_gpu();
    const auto expect_window = [&](Index top, Index left, const detail::Band& band) {
      PositionSet expected{band.rows, band.cols};
      for (const auto& [row, col] : a.positions) {
        const Index i = row - top, j = col - left;
        if (i >= 0 && i < band.rows && j >= 0 && j < band.cols && j - i >= band.lowest &&
            j - i <= band.highest)
          expected.positions.insert({i, j});
      }
      const detail::Derived found = with_waits_up_to(1, [&] {
        return detail::window_of(request_for(band.rows, band.cols), *pattern, top, left, band,
                                 true);
      });
      EXPECT_TRUE(stores(*found.pattern, expected));
      expect_map(found.sources[0], a, expected,
                 [&](Index i, Index j) { return Position{i + top, j + left}; });
    };
    expect_window(0, 0, {a.rows, a.cols, -a.rows, 1});
    expect_window(0, 0, {a.rows, a.cols, -2, 600});
    expect_window(3, 100, {500, 1000});
    expect_window(-4, -2, {a.rows + 9, a.cols + 5});
  }
}

TEST_P(GpuDerivations, MaskByDiagonalBlocks) {
  const PositionSet a = random_positions(30, 30, 9, true, dice);
  const auto block_of = [](Index i) { return i < 7 ? 0 : i < 8 ? 1 : 2; };
  PositionSet expected{30, 30};
  for (const auto& [i, j] : a.positions) {
    if (block_of(i) == block_of(j)) expected.positions.insert({i, j});
  }
  const auto masked = a.tensor(the_gpu).mask(dsl::block_diagonal<float>({7, 0, 1, 22}));
  EXPECT_TRUE(stores(*detail::pattern_of(detail::Internals::term(masked)), expected));
}

TEST_P(GpuDerivations, UniteManyTermsInOneWait) {
  PositionSet expected{300, 700};
  std::vector<detail::PatternPtr> owners;
  std::vector<const detail::Pattern*> terms;
  for (Index term = 0; term < 10; ++term) {
    const PositionSet own = random_positions(300, 700, term % 3, term == 4, dice);
    expected.positions.insert(own.positions.begin(), own.positions.end());
    terms.push_back(owners.emplace_back(own.on_the_gpu()).get());
  }
  EXPECT_TRUE(
      stores(*with_waits_up_to(1, [&] { return detail::united(request_for(300, 700), terms); }),
             expected));
}

TEST_P(GpuDerivations, Stack) {
  const std::vector<PositionSet> parts = samples();
  for (const bool share_rows : {true, false}) {
    PositionSet expected{0, 0};
    std::vector<detail::PatternPtr> owners;
    std::vector<detail::PlacedPattern> placed;
    for (const PositionSet& part : parts) {
      const Index top = share_rows ? 0 : expected.rows, left = expected.cols;
      placed.push_back({owners.emplace_back(part.on_the_gpu()).get(), top, left});
      for (const auto& [i, j] : part.positions) expected.positions.insert({top + i, left + j});
      expected.rows = std::max(expected.rows, top + part.rows);
      expected.cols += part.cols;
    }
    const detail::PatternPtr found = with_waits_up_to(share_rows ? 1 : 0, [&] {
      return detail::stacked_pattern(request_for(expected.rows, expected.cols), placed);
    });
    EXPECT_TRUE(stores(*found, expected));
  }
}

TEST_P(GpuDerivations, RenumberColumnsBeyond32Bits) {
  constexpr Index cols = Index{1} << 40;
  const PositionSet a = random_positions(50, cols, 4, false, dice);
  PositionSet b = random_positions(20, cols, 4, false, dice), expected{50, 1000};
  b.positions.insert({0, a.positions.begin()->second});
  std::set<Index> used;
  for (const PositionSet& each : {a, b}) {
    for (const auto& [i, j] : each.positions) used.insert(j);
  }
  for (const auto& [i, j] : a.positions)
    expected.positions.insert({i, std::distance(used.begin(), used.find(j))});
  const detail::PatternPtr of_a = a.on_the_gpu(), of_b = b.on_the_gpu();
  EXPECT_TRUE(stores(
      *with_waits_up_to(0, [&] { return detail::renumbered(request_for(50, 1000), *of_a, *of_b); }),
      expected));
}

TEST_P(GpuDerivations, MapEntriesBetweenAnyTwoPatterns) {
  const PositionSet from = random_positions(60, 60, 9, true, dice);
  const PositionSet to = random_positions(60, 60, 9, true, dice);
  const detail::PatternPtr of_from = from.on_the_gpu(), of_to = to.on_the_gpu();
  const auto map_by = [&](const detail::IndexMapFormula& formula) {
    return with_waits_up_to(0, [&] {
      return detail::index_map_for(formula, *of_from, *of_to, detail::MemoryLimit(), the_gpu);
    });
  };
  expect_map(map_by({}), from, to, in_place);
  expect_map(map_by({.transposed = true}), from, to, mirrored);
  detail::IndexMapFormula moved;
  moved.row = -3, moved.col = 2;
  expect_map(map_by(moved), from, to, [](Index i, Index j) { return Position{i - 3, j + 2}; });
}

TEST_P(GpuDerivations, CompareConvertAndMove) {
  PositionSet a = random_positions(70, 90, 4, true, dice), other = a;
  other.positions.erase(*a.positions.rbegin());
  other.positions.insert({a.positions.rbegin()->first, 89});
  ASSERT_EQ(other.positions.size(), a.positions.size());
  const detail::PatternPtr pattern = a.on_the_gpu(), same = a.on_the_gpu(),
                           near = other.on_the_gpu();
  EXPECT_TRUE(with_waits_up_to(1, [&] { return pattern->same_positions(*same); }));
  EXPECT_FALSE(pattern->same_positions(*near));

  const detail::Pattern* converted =
      with_waits_up_to(0, [&] { return &pattern->with_width(!GetParam()); });
  EXPECT_NE(converted->wide(), GetParam());
  EXPECT_TRUE(stores(*converted, a));
  if (!gpu_is_emulated()) return;
  const detail::PatternPtr there = detail::pattern_on(dsl::cuda(1), pattern);
  EXPECT_EQ(there->device(), dsl::cuda(1));
  EXPECT_TRUE(stores(*with_waits_up_to(0, [&] { return detail::pattern_on(the_gpu, there); }), a));
}

TEST_P(GpuDerivations, ListAPatternsArrays) {
  for (const PositionSet& a : samples()) {
    const auto S = a.tensor(the_gpu);
    std::vector<Index> rows, cols, offsets(a.rows + 1);
    for (const auto& [i, j] : a.positions) rows.push_back(i), cols.push_back(j), ++offsets[i + 1];
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    const auto lists = with_waits_up_to(
        0, [&] { return std::array{S.row_indices(), S.col_indices(), S.row_offsets()}; });
    EXPECT_EQ(lists[0].to_vector(), rows);
    EXPECT_EQ(lists[1].to_vector(), cols);
    EXPECT_EQ(lists[2].to_vector(), offsets);
  }
}

TEST_P(GpuDerivations, FindWhereIndicesFirstCome) {
  for (const Index length : {0, 1, 1500}) {
    const std::vector<Index> ids = random_ids(length, 100'000);
    std::map<Index, Position> firsts;  // each index's first place, and its rank
    std::vector<Index> places, ranks;
    PositionSet uses{length, 100'000};
    for (Index e = 0; e < length; ++e) {
      const auto [first, is_new] = firsts.try_emplace(ids[e], e, firsts.size());
      places.push_back(first->second.first), ranks.push_back(first->second.second);
      if (is_new) uses.positions.insert({e, ids[e]});
    }
    const detail::PatternPtr list = detail::Internals::list(dsl::Indices(ids, the_gpu));
    const detail::PatternPtr found =
        with_waits_up_to(0, [&] { return detail::first_places_in(*list, GetParam(), the_gpu); });
    EXPECT_TRUE(stores(*found, as_list(places, length)));
    EXPECT_TRUE(stores(*with_waits_up_to(0, [&] { return detail::ranks_in(*list); }),
                       as_list(ranks, length)));
    EXPECT_TRUE(
        stores(*detail::first_uses_in(request_for(length, uses.cols), *list, *found), uses));
    EXPECT_EQ(with_waits_up_to(1, [&] { return detail::has_repeats(*list); }), length > 1);
  }
}

TEST_P(GpuDerivations, SortAListInOneWait) {
  const std::vector<Index> ids = random_ids(2000, 300);
  const detail::PatternPtr list = detail::Internals::list(dsl::Indices(ids, the_gpu));
  PositionSet expected{list->cols(), 2000};
  for (Index e = 0; e < 2000; ++e) expected.positions.insert({ids[e], e});
  EXPECT_TRUE(
      stores(*with_waits_up_to(1, [&] { return detail::transposed_pattern(*list); }), expected));
}

TEST_P(GpuDerivations, AssembleElementsAndTakePartsOfThem) {
  constexpr Index count = 700, height = 2, width = 3, rows = 40, cols = 50;
  const std::vector<Index> is = random_ids(count * height, rows),
                           js = random_ids(count * width, cols);
  ElementsByPosition whole;
  for (Index n = 0; n < count * height * width; ++n)
    whole[{is[n / width], js[n / (height * width) * width + n % width]}].push_back(n);
  const auto list_of = [](const std::vector<Index>& ids, Index extent) {
    return detail::checked_within("test", dsl::Indices(ids, the_gpu), extent, "things");
  };
  const detail::PatternPtr row_dofs = list_of(is, rows), col_dofs = list_of(js, cols);
  const auto found = with_waits_up_to(
      2, [&] { return detail::assembly_of(*row_dofs, *col_dofs, {count, height, width}); });
  expect_assembly(*found, rows, cols, count * height * width, whole);

  const std::vector<Index> taken = {25, 3, 20, 3, 39};
  for (const bool of_columns : {false, true}) {
    ElementsByPosition part;
    for (const auto& [position, elements] : whole) {
      const auto [i, j] = position;
      for (Index at = 0; at < 5; ++at) {
        if (taken[at] == (of_columns ? j : i))
          part[{of_columns ? i : at, of_columns ? at : j}] = elements;
      }
    }
    const detail::PatternPtr list = list_of(taken, of_columns ? cols : rows);
    expect_assembly(
        *with_waits_up_to(4, [&] { return part_of_assembly(*found, *list, of_columns); }),
        of_columns ? rows : 5, of_columns ? 5 : cols, count * height * width, part);
  }
}

TEST_P(GpuDerivations, FindKroneckerProducts) {
  const PositionSet a = random_positions(7, 40, 2, true, dice);
  const PositionSet sparse = random_positions(5, 30, 1, true, dice);
  const PositionSet full{2, 2, {{0, 0}, {0, 1}, {1, 0}, {1, 1}}};
  for (const PositionSet& b : {sparse, full, PositionSet{3, 4}}) {
    std::map<Position, Position> elements;
    for (const auto& [x, of_a] : a.numbered()) {
      for (const auto& [y, of_b] : b.numbered())
        elements[{x.first * b.rows + y.first, x.second * b.cols + y.second}] = {of_a, of_b};
    }
    PositionSet expected{a.rows * b.rows, a.cols * b.cols};
    std::vector<Index> from_a, from_b;
    for (const auto& [position, sources] : elements)
      expected.positions.insert(position), from_a.push_back(sources.first),
          from_b.push_back(sources.second);
    const detail::PatternPtr left = a.on_the_gpu(), right = b.rows == 2 ? nullptr : b.on_the_gpu();
    const auto found = with_waits_up_to(1, [&] {
      return detail::kronecker_pattern({left.get(), a.rows, a.cols}, {right.get(), b.rows, b.cols});
    });
    EXPECT_TRUE(stores(*found->pattern, expected));
    EXPECT_TRUE(stores(*found->elements[0], as_list(from_a, std::ssize(a.positions))));
    EXPECT_TRUE(stores(*found->elements[1], as_list(from_b, std::ssize(b.positions))));
  }
}

TEST_P(GpuDerivations, MapTheTilesOfAMask) {
  PositionSet mask = random_positions(150, 200, 1, false, dice);
  for (Index n = 0; n < Index{86} * 70; ++n) mask.positions.insert({64 + n / 70, 20 + n % 70});
  const detail::PatternPtr pattern = mask.on_the_gpu();
  const auto map = with_waits_up_to(2, [&] { return detail::tile_map_of(*pattern, {64, 32, 32}); });
  const auto strips = downloaded_indices(map->strips, 4);
  const auto runs = downloaded_indices(map->runs, 3 * strips[3]);
  const auto words = downloaded_indices(map->words, map->words.size());
  std::set<Position> covered;
  Index full_runs = 0;
  for (Index i = 0; i < mask.rows; ++i) {
    for (Index run = strips[i / 64]; run < strips[i / 64 + 1]; ++run) {
      const Index first = runs[3 * run], last = runs[3 * run + 1], word = runs[3 * run + 2];
      if (word < 0 && i % 64 == 0) ++full_runs;
      for (Index j = first; j < last; ++j) {
        if (word < 0 || (std::bit_cast<std::uint64_t>(words[word + j - first]) >> i % 64 & 1U) != 0)
          covered.insert({i, j});
      }
    }
  }
  EXPECT_EQ(covered, mask.positions);
  EXPECT_GE(full_runs, 2);
}

TEST_P(GpuDerivations, TellWhichMasksSuitTiles) {
  // A mask suits them if it has two fifths of their elements.
  for (const Index stride : {1, 2, 3}) {
    PositionSet mask{64, 90};
    for (Index n = 0; n < Index{64} * 90; n += stride) mask.positions.insert({n / 90, n % 90});
    const detail::PatternPtr pattern = mask.on_the_gpu();
    EXPECT_EQ(with_waits_up_to(1, [&] { return detail::suits_tiles(*pattern); }), stride < 3);
  }
}

}  // namespace
}  // namespace sparsefuse_test
