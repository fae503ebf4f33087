#include "io/formats/matrix_market/matrix_market.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <compare>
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
  void note(Index row, Index col, Index line) {
    if (row < col) {
      *above_.extend(1) = {row, col, line};
    } else {
      any_below_ = true;
    }
  }

  /// `entries` has each entry of the file that is off the diagonal, followed by its mirror image.
  template <class Entries>
  void verify(const Scanner& scanner, const Entries& entries) {
    if (above_.size() == 0 || !any_below_) return;
    std::sort(above_.begin(), above_.end());
    for (Index e = 0; e < entries.size(); ++e) {
      const Index row = entries[e].row, col = entries[e].col;
      if (row != col) ++e;  // past the mirror image
      if (row <= col) continue;
      const Listed* twin = std::lower_bound(above_.begin(), above_.end(), Listed{col, row, 0});
      if (twin == above_.end() || twin->row != col || twin->col != row) continue;
      scanner.fail_at(twin->line,
                      fmt::format("both ({0}, {1}) and ({1}, {0}) are listed, but the banner "
                                  "promises one triangle; if this is the whole matrix, write "
                                  "'general' there",
                                  col + 1, row + 1));
    }
  }

 private:
  struct Listed {
    Index row, col, line;
    auto operator<=>(const Listed&) const = default;
  };

  Buffer<Listed> above_;
  bool any_below_ = false;
};

template <class T>
EntryList<T> read_coordinates(TextFile& file, const MarketHeader& header) {
  const bool mirrored = header.symmetry != MarketSymmetry::general;
  const Index copies = mirrored ? 2 : 1;
  EntryList<T> list = entry_list_for<T>({1, header.rows, header.cols});
  std::visit([&](auto& entries) { entries.reserve(saturating_product(header.entries, copies)); },
             list);

  MirrorCheck mirror_check;
  const auto parse = [&](Scanner& scanner) { return read_entry<T>(scanner, header); };
  const auto keep = [&](std::span<const MarketEntry<T>> found, Index lines_before) {
    const auto append_to = [&](auto& entries) {
      auto* next = entries.extend(std::ssize(found) * copies);
      for (const auto& [i, j, value, line] : found) {
        next = put_entry(next, i, j, value);
        if (!mirrored || i == j) continue;
        next = put_entry(next, j, i, mirror_value(value, header.symmetry));
        mirror_check.note(i, j, lines_before + line);
      }
      entries.truncate(next - entries.begin());
    };
    std::visit(append_to, list);
  };
  expect_all_entries(file, header, file.read_records<MarketEntry<T>>(header.entries, parse, keep));
  std::visit([&](const auto& entries) { mirror_check.verify(file.scanner(), entries); }, list);
  return list;
}

/// The list runs down each column in turn: from the diagonal, or from below it if that is zero.
template <class T>
Buffer<T> unfold_triangle(const Buffer<T>& listed, Index n, MarketSymmetry symmetry) {
  const Buffer<T> elements(n * n);
  const T* next = listed.data();
  for (Index j = 0; j < n; ++j) {
    elements[j * n + j] = symmetry == MarketSymmetry::skew ? 0 : *next++;
    for (Index i = j + 1; i < n; ++i, ++next) {
      elements[i * n + j] = *next;
      elements[j * n + i] = mirror_value(*next, symmetry);
    }
  }
  return elements;
}

template <class T>
Buffer<T> read_array(TextFile& file, const MarketHeader& header) {
  Buffer<T> listed;
  listed.reserve(header.entries);
  const auto parse = [&](Scanner& scanner) { return read_value<T>(scanner, header.field); };
  const auto keep = [&](std::span<const T> found, Index) {
    std::copy(found.begin(), found.end(), listed.extend(std::ssize(found)));
  };
  expect_all_entries(file, header, file.read_records<T>(header.entries, parse, keep));
  return header.symmetry == MarketSymmetry::general
             ? to_row_major(listed, {1, header.rows, header.cols})
             : unfold_triangle(listed, header.rows, header.symmetry);
}

}  // namespace

template <class T>
FileMatrix<T> parse_matrix_market(Source& source) {
  TextFile file(source, Dialect::matrix_market);
  const MarketHeader header = read_market_header(file);
  const Shape shape{1, header.rows, header.cols};
  if (header.format == MarketFormat::array) return {shape, read_array<T>(file, header)};
  return {shape, read_coordinates<T>(file, header)};
}

template FileMatrix<float> parse_matrix_market(Source&);
template FileMatrix<double> parse_matrix_market(Source&);

}  // namespace dsl::detail::io
