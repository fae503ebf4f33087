#include "runtime/patterns/tile_map.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <cstring>
#include <span>
#include <unordered_map>

#include "codegen/prelude/tiles/tile_abi.hpp"
#include "runtime/patterns/csr.hpp"
#include "runtime/patterns/device_patterns.hpp"
#include "runtime/patterns/pattern_memo.hpp"
#include "support/parallel.hpp"

namespace dsl::detail {
namespace {

/// A word for each column, with a bit for each row.
using ColumnWords = std::vector<std::uint64_t>;

/// Where a row's entries start or stop following each other.
struct Toggle {
  Index col;
  int row;
};

template <class I>
void add_toggles(std::span<const I> columns, int row, std::vector<Toggle>& toggles) {
  while (!columns.empty()) {
    const auto is_in_run = [&](std::size_t at) {
      return at < columns.size() && std::cmp_equal(columns[at] - columns[0], at);
    };
    std::size_t last = 0, step = 1;
    for (; is_in_run(last + step); step *= 2) last += step;
    for (; step > 0; step /= 2) last += is_in_run(last + step) ? step : 0;
    toggles.insert(toggles.end(), {{columns[0], row}, {Index{columns[last]} + 1, row}});
    columns = columns.subspan(last + 1);
  }
}

std::vector<Toggle> toggles_of(const Pattern& mask, Index top, int rows) {
  std::vector<Toggle> toggles;
  for (int row = 0; row < rows; ++row) {
    if (const Band* band = mask.band()) {
      toggles.insert(toggles.end(), {{band->first(top + row), row}, {band->last(top + row), row}});
    } else {
      visit_csr(mask, [&](const auto& csr) { add_toggles(csr.row(top + row), row, toggles); });
    }
  }
  std::ranges::sort(toggles, {}, &Toggle::col);
  return toggles;
}

/// The tiles of one strip. Its runs index its own words.
class StripTiles {
 public:
  StripTiles() = default;
  StripTiles(const Pattern& mask, Index strip, TileSize size) : size_(size) {
    const Index top = strip * size.rows;
    const int rows = static_cast<int>(std::min<Index>(size.rows, mask.rows() - top));
    all_rows_ = ~std::uint64_t{0} >> (64 - rows);
    std::uint64_t word = 0;
    Index from = 0;
    for (const Toggle& toggle : toggles_of(mask, top, rows)) {
      if (word != 0) add_columns(from, toggle.col, word);
      from = toggle.col;
      word ^= std::uint64_t{1} << toggle.row;
    }
    end_tile();
  }

  std::vector<prelude::TileRun> runs;
  ColumnWords words;

 private:
  Index open_cols() const { return std::ssize(words) - open_words_; }

  void add_columns(Index first, Index last, std::uint64_t word) {
    while (first < last) {
      if (first - open_first_ >= std::min<Index>(size_.cols, open_cols() + size_.least_gap))
        end_tile();
      if (open_cols() == 0) open_first_ = first;
      if (const Index whole = (last - first) / size_.cols * size_.cols;
          open_cols() == 0 && word == all_rows_ && whole > 0) {
        add_full(first, first + whole);
        first += whole;
        continue;
      }
      const Index end = std::min(last, open_first_ + size_.cols);
      words.resize(open_words_ + first - open_first_);
      words.resize(open_words_ + end - open_first_, word);
      first = end;
    }
  }

  void end_tile() {
    const Index last = open_first_ + open_cols();
    if (last == open_first_) return;
    if (std::count(words.begin() + open_words_, words.end(), all_rows_) == open_cols()) {
      add_full(open_first_, last);
      words.resize(open_words_);
    } else {
      runs.push_back({open_first_, last, open_words_});
      open_words_ = std::ssize(words);
    }
  }

  void add_full(Index first, Index last) {
    if (runs.empty() || runs.back().words >= 0 || runs.back().last != first)
      runs.push_back({first, last, -1});
    runs.back().last = last;
  }

  TileSize size_ = {};
  std::uint64_t all_rows_ = 0;
  Index open_first_ = 0, open_words_ = 0;  ///< the column and the word of the unfinished tile
};

template <class T>
IndexArray as_words(const std::vector<T>& items) {
  IndexArray array(std::max<Index>(1, std::ssize(std::as_bytes(std::span(items))) / 8), true);
  array.set(0, 0);
  std::ranges::copy(items, static_cast<T*>(array.writable_data()));
  return array;
}

TileMap new_tile_map(const Pattern& mask, TileSize size) {
  if (const DevicePatterns* gpu = patterns_on(mask.device())) return gpu->tile_map(mask, size);
  if (mask.band() == nullptr) mask.columns();
  std::vector<Index> starts = {0};
  std::vector<prelude::TileRun> runs;
  ColumnWords words;
  // Equal tiles share their words, so a band has only a few.
  std::unordered_map<ColumnWords, Index, boost::hash<ColumnWords>> places;
  constexpr Index strips_at_once = 256, work_of_row = 64;
  for (Index first = 0, strips = ceil_div(mask.rows(), size.rows); first < strips;
       first += strips_at_once) {
    std::vector<StripTiles> found(std::min(strips_at_once, strips - first));
    parallel_for_each(std::ssize(found),
                      static_cast<double>(std::ssize(found) * size.rows * work_of_row),
                      [&](Index at) { found[at] = {mask, first + at, size}; });
    for (const StripTiles& strip : found) {
      for (prelude::TileRun run : strip.runs) {
        if (run.words >= 0) {
          const auto own = std::span(strip.words).subspan(run.words, run.last - run.first);
          const auto [place, is_new] =
              places.try_emplace({own.begin(), own.end()}, std::ssize(words));
          if (is_new) words.insert(words.end(), own.begin(), own.end());
          run.words = place->second;
        }
        runs.push_back(run);
      }
      starts.push_back(std::ssize(runs));
    }
  }
  return {as_words(starts), as_words(runs), as_words(words)};
}

/// A tile does an element this many times as fast as a sweep does an entry.
constexpr double most_elements_for_each_entry = 2.5;

/// It goes by the strips that hold some evenly spaced entries, and a graph's first settles it.
bool fills_its_tiles(const Pattern& mask) {
  if (const DevicePatterns* gpu = patterns_on(mask.device()))
    return gpu->tile_elements_per_entry(mask, cpu_tile_size) <= most_elements_for_each_entry;
  constexpr Index samples = sampled_strips;
  double elements_for_each = 0;
  for (Index sample = 0; sample < samples; ++sample) {
    const Index entry = mask.entries() / (2 * samples) * (2 * sample + 1);
    const Index strip = mask.offsets().visit([&](const auto* offsets) -> Index {
      return std::upper_bound(offsets, offsets + mask.rows(), entry) - offsets - 1;
    }) / prelude::strip_rows;
    const Index top = strip * prelude::strip_rows,
                bottom = std::min(top + prelude::strip_rows, mask.rows());
    double cols = 0;
    for (const prelude::TileRun& run : StripTiles(mask, strip, cpu_tile_size).runs)
      cols += static_cast<double>(run.last - run.first);
    elements_for_each += cols * static_cast<double>(bottom - top) /
                         static_cast<double>(mask.begin(bottom) - mask.begin(top));
    if (elements_for_each > samples * most_elements_for_each_entry) return false;
  }
  return true;
}

}  // namespace

std::shared_ptr<const TileMap> tile_map_of(const Pattern& mask, TileSize size) {
  return PatternMemo::get<TileMap>(
      {PatternMemo::Key::Kind::tile_map,
       {&mask},
       {size.rows, size.cols, size.least_gap},
       mask.device()},
      [&] { return std::make_shared<const TileMap>(new_tile_map(mask, size)); });
}

std::shared_ptr<const IndexArray> first_columns_of(const Pattern& band, Device device) {
  return PatternMemo::get<IndexArray>(
      {PatternMemo::Key::Kind::first_columns, {&band}, {}, device}, [&] {
        const auto columns = std::make_shared<const IndexArray>(band.rows(), band.wide(), device);
        if (const DevicePatterns* gpu = patterns_on(device)) {
          gpu->list_first_columns(*band.band(), *columns);
        } else {
          for (Index row = 0; row < band.rows(); ++row) columns->set(row, band.band()->first(row));
        }
        return columns;
      });
}

bool suits_tiles(const Pattern& mask) {
  constexpr Index shortest_longest_row = 8;
  if (std::min(mask.rows(), mask.cols()) <= largest_plain_extent ||
      mask.longest_row() < shortest_longest_row)
    return false;
  return *PatternMemo::get<bool>({PatternMemo::Key::Kind::suits_tiles, {&mask}}, [&] {
    return std::make_shared<const bool>(fills_its_tiles(mask));
  });
}

}  // namespace dsl::detail
