#include "io/formats/matrix_market/matrix_market.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <optional>
#include <span>

#include "io/formats/matrix_market/matrix_market_header.hpp"
#include "io/text/text_file.hpp"

namespace dsl::detail::io {
namespace {

template <class T>
struct MarketEntry {
  Index row, col;
  T value;
  Index line;
};

/// Files count from 1, and the result from 0.
inline Index read_index(Scanner& scanner, std::string_view what, Index extent) {
  const Index index = scanner.count(what);
  if (index < 1 || index > extent) {
    scanner.fail(fmt::format("{} is {}, outside the range 1 to {}", what, index, extent));
  }
  return index - 1;
}

/// Reads the rest of an entry's line.
template <class T>
inline T read_value(Scanner& scanner, MarketField field) {
  if (field == MarketField::pattern) {
    scanner.end_line("the two indices of a 'pattern' entry");
    return 1;
  }
  const T value = scanner.number<T>("the value");
  if (field == MarketField::integer && (!std::isfinite(value) || value != std::trunc(value))) {
    scanner.fail(fmt::format("the value is {}, but the banner says 'integer'", value));
  }
  scanner.end_line("one value");
  return value;
}

template <class T>
inline MarketEntry<T> read_entry(Scanner& scanner, const MarketHeader& header) {
  const Index i = read_index(scanner, "the row index", header.rows);
  const Index j = read_index(scanner, "the column index", header.cols);
  const T value = read_value<T>(scanner, header.field);
  if (header.symmetry == MarketSymmetry::skew && i == j && value != 0) {
    scanner.fail(fmt::format("a skew-symmetric matrix has 0 on its diagonal, not {}", value));
  }
  return {i, j, value, scanner.line_number()};
}

template <class T>
T mirror_value(T value, MarketSymmetry symmetry) {
  return symmetry == MarketSymmetry::skew ? -value : value;
}

void expect_all_entries(TextFile& file, const MarketHeader& header, Index found) {
  if (found == header.entries) return;
  file.scanner().fail(
      fmt::format("the file ends after {} of its {} entries", found, header.entries));
}

/// Finds a position that a symmetric file lists on both sides of the diagonal. Its writer may have
/// meant the sum or the same entry twice, so neither is assumed.
class MirrorCheck {
 public:
  explicit MirrorCheck(RowRange rows) : rows_(rows) {}

  void note(Index row, Index col, Index line) {
    if (row > col) {
      any_below_ = true;
    } else if (rows_.contains(row)) {
      *above_.extend(1) = {row, col, line};
    }
  }

  /// `entries` has those of the rows, mirror images included. So a position that it has more often
  /// than the file does is listed below the diagonal too.
  template <class Entries>
  void verify(const Scanner& scanner, const Entries& entries) {
    if (above_.size() == 0 || !any_below_) return;
    std::sort(above_.begin(), above_.end());
    const Buffer<Index> counts(above_.size());
    std::fill(counts.begin(), counts.end(), 0);
    for (const auto& entry : entries) {
      if (const auto at = first_above(rows_.begin + entry.row, entry.col)) ++counts[*at];
    }
    for (Index first = 0, next = 0; first < above_.size(); first = next) {
      const auto [row, col, line] = above_[first];
      while (next < above_.size() && above_[next].is_at(row, col)) ++next;
      if (counts[first] == next - first) continue;
      scanner.fail_at(line, fmt::format("both ({0}, {1}) and ({1}, {0}) are listed, but the banner "
                                        "promises one triangle; if this is the whole matrix, write "
                                        "'general' there",
                                        row + 1, col + 1));
    }
  }

 private:
  struct Listed {
    bool is_at(Index i, Index j) const { return row == i && col == j; }
    auto operator<=>(const Listed&) const = default;

    Index row, col, line;
  };

  std::optional<Index> first_above(Index row, Index col) const {
    if (row >= col) return {};
    const Listed* found = std::lower_bound(above_.begin(), above_.end(), Listed{row, col, 0});
    if (found == above_.end() || !found->is_at(row, col)) return {};
    return found - above_.begin();
  }

  RowRange rows_;
  Buffer<Listed> above_;
  bool any_below_ = false;
};

/// In place of a `RowRange`, it spares a whole read the test of each entry.
struct EveryRow {
  static constexpr Index begin = 0;
  static bool contains(Index /*row*/) { return true; }
};

/// How many of the matrix's entries to make room for: a little over the rows' even share, and all
/// that a block of text can add before those of other rows are dropped.
Index likely_entries(Index entries, RowRange rows, Index all) {
  if (rows.size() == all) return entries;
  const double share = 1.125 * static_cast<double>(rows.size()) / static_cast<double>(all);
  const auto most = static_cast<double>(entries);
  const double likely = share * most + static_cast<double>(text_block_bytes()) / 2;
  return likely < most ? static_cast<Index>(likely) : entries;
}

template <class T>
EntryList<T> read_coordinates(TextFile& file, const MarketHeader& header, RowRange rows) {
  const bool mirrored = header.symmetry != MarketSymmetry::general;
  const Index copies = mirrored ? 2 : 1;
  const Index room = likely_entries(saturating_product(header.entries, copies), rows, header.rows);
  EntryList<T> list = entry_list_for<T>({1, rows.size(), header.cols});
  std::visit([&](auto& entries) { entries.reserve(room); }, list);

  MirrorCheck mirror_check(rows);
  const auto parse = [&](Scanner& scanner) { return read_entry<T>(scanner, header); };
  const auto keep = [&](std::span<const MarketEntry<T>> found, Index lines_before) {
    const auto append_to = [&](auto& entries, auto kept) {
      auto* next = entries.extend(std::ssize(found) * copies);
      const auto put = [&](Index row, Index col, T value) {
        if (kept.contains(row)) next = put_entry(next, row - kept.begin, col, value);
      };
      for (const auto& [i, j, value, line] : found) {
        put(i, j, value);
        if (!mirrored || i == j) continue;
        put(j, i, mirror_value(value, header.symmetry));
        mirror_check.note(i, j, lines_before + line);
      }
      entries.truncate(next - entries.begin());
    };
    std::visit(
        [&](auto& entries) {
          rows.size() == header.rows ? append_to(entries, EveryRow()) : append_to(entries, rows);
        },
        list);
  };
  expect_all_entries(file, header, file.read_records<MarketEntry<T>>(header.entries, parse, keep));
  std::visit([&](const auto& entries) { mirror_check.verify(file.scanner(), entries); }, list);
  return list;
}

/// Gives each value of an array file to `take`, in order.
template <class T, class Take>
void read_values(TextFile& file, const MarketHeader& header, Take take) {
  const auto parse = [&](Scanner& scanner) { return read_value<T>(scanner, header.field); };
  const auto keep = [&](std::span<const T> found, Index) {
    for (const T value : found) take(value);
  };
  expect_all_entries(file, header, file.read_records<T>(header.entries, parse, keep));
}

template <class T>
Buffer<T> read_columns(TextFile& file, const MarketHeader& header, RowRange rows) {
  const Buffer<T> columns(rows.size() * header.cols);
  read_values<T>(file, header, [&, next = columns.data(), i = Index{0}](T value) mutable {
    if (rows.contains(i)) *next++ = value;
    if (++i == header.rows) i = 0;
  });
  return to_row_major(columns, {1, rows.size(), header.cols});
}

/// The file runs down each column in turn: from the diagonal, or from below it if that is zero.
template <class T>
Buffer<T> read_triangle(TextFile& file, const MarketHeader& header, RowRange rows) {
  const Index n = header.cols, below = header.symmetry == MarketSymmetry::skew ? 1 : 0;
  const Buffer<T> elements(rows.size() * n);
  const auto put = [&](Index row, Index col, T value) {
    if (rows.contains(row)) elements[(row - rows.begin) * n + col] = value;
  };
  read_values<T>(file, header, [&, i = below, j = Index{0}](T value) mutable {
    put(i, j, value);
    put(j, i, mirror_value(value, header.symmetry));
    if (++i == n) i = ++j + below;
  });
  for (Index i = rows.begin; below != 0 && i < rows.end; ++i) put(i, i, 0);
  return elements;
}

}  // namespace

template <class T>
FileMatrix<T> parse_matrix_market(Source& source, const RowChoice& choose) {
  TextFile file(source, Dialect::matrix_market);
  const MarketHeader header = read_market_header(file);
  const RowRange rows = choose(header.rows);
  const Shape shape{1, rows.size(), header.cols};
  if (header.format == MarketFormat::coordinate)
    return {shape, read_coordinates<T>(file, header, rows)};
  return {shape, header.symmetry == MarketSymmetry::general ? read_columns<T>(file, header, rows)
                                                            : read_triangle<T>(file, header, rows)};
}

template FileMatrix<float> parse_matrix_market(Source&, const RowChoice&);
template FileMatrix<double> parse_matrix_market(Source&, const RowChoice&);

}  // namespace dsl::detail::io
