#include "matrix_market.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstddef>
#include <vector>

#include "matrix_market_header.hpp"
#include "scanner.hpp"

namespace dsl::detail::io {
namespace {

/// Moves to the line of the entry that follows the first `done`.
void start_entry(Scanner& scanner, const MarketHeader& header, Index done) {
  if (scanner.next_data_line()) return;
  scanner.fail(fmt::format("the file ends after {} of its {} entries", done, header.entries));
}

/// Files count from 1, and the result from 0.
Index read_index(Scanner& scanner, std::string_view what, Index extent) {
  const Index index = scanner.count(what);
  if (index < 1 || index > extent) {
    scanner.fail(fmt::format("{} is {}, outside the range 1 to {}", what, index, extent));
  }
  return index - 1;
}

/// Reads the rest of an entry's line.
template <class T>
T read_value(Scanner& scanner, MarketField field) {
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
T mirror_value(T value, MarketSymmetry symmetry) {
  return symmetry == MarketSymmetry::skew ? -value : value;
}

/// Finds a position that a symmetric file lists on both sides of the diagonal. Its writer may have
/// meant the sum or the same entry twice, so neither is assumed.
class MirrorCheck {
 public:
  void note(Index row, Index col, Index line) {
    if (row < col) {
      above_.push_back({row, col, line});
    } else {
      any_below_ = true;
    }
  }

  /// `entries` has each entry of the file that is off the diagonal, followed by its mirror image.
  template <class T>
  void verify(const Scanner& scanner, const EntryList<T>& entries) {
    if (above_.empty() || !any_below_) return;
    std::sort(above_.begin(), above_.end());
    for (std::size_t e = 0; e < entries.rows.size(); ++e) {
      const Index row = entries.rows[e], col = entries.cols[e];
      if (row != col) ++e;  // past the mirror image
      if (row <= col) continue;
      const auto twin = std::lower_bound(above_.begin(), above_.end(), Listed{col, row, 0});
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

  std::vector<Listed> above_;
  bool any_below_ = false;
};

template <class T>
EntryList<T> read_coordinates(Scanner& scanner, const MarketHeader& header) {
  const bool mirrored = header.symmetry != MarketSymmetry::general;
  const auto capacity = static_cast<std::size_t>(header.entries) * (mirrored ? 2 : 1);
  EntryList<T> entries;
  entries.rows.reserve(capacity);
  entries.cols.reserve(capacity);
  entries.values.reserve(capacity);

  MirrorCheck mirror_check;
  for (Index done = 0; done < header.entries; ++done) {
    start_entry(scanner, header, done);
    const Index i = read_index(scanner, "the row index", header.rows);
    const Index j = read_index(scanner, "the column index", header.cols);
    const T value = read_value<T>(scanner, header.field);
    if (i == j && value != 0 && header.symmetry == MarketSymmetry::skew) {
      scanner.fail(fmt::format("a skew-symmetric matrix has 0 on its diagonal, not {}", value));
    }
    entries.add(i, j, value);
    if (mirrored && i != j) {
      entries.add(j, i, mirror_value(value, header.symmetry));
      mirror_check.note(i, j, scanner.line_number());
    }
  }
  mirror_check.verify(scanner, entries);
  return entries;
}

/// An array file runs down each column in turn, from this row.
Index first_listed_row(Index col, MarketSymmetry symmetry) {
  if (symmetry == MarketSymmetry::general) return 0;
  return symmetry == MarketSymmetry::skew ? col + 1 : col;
}

template <class T>
ElementList<T> read_array(Scanner& scanner, const MarketHeader& header) {
  ElementList<T> elements(static_cast<std::size_t>(header.rows * header.cols));
  const auto element = [&](Index i, Index j) -> T& {
    return elements[static_cast<std::size_t>(i * header.cols + j)];
  };
  Index done = 0;
  for (Index j = 0; done < header.entries; ++j) {
    for (Index i = first_listed_row(j, header.symmetry); i < header.rows; ++i) {
      start_entry(scanner, header, done++);
      element(i, j) = read_value<T>(scanner, header.field);
      if (header.symmetry != MarketSymmetry::general) {
        element(j, i) = mirror_value(element(i, j), header.symmetry);
      }
    }
  }
  return elements;
}

}  // namespace

template <class T>
FileMatrix<T> parse_matrix_market(std::string_view text, const std::string& name) {
  Scanner scanner(text, name, '%');
  const MarketHeader header = read_market_header(scanner);
  FileMatrix<T> matrix{header.rows, header.cols, {}};
  if (header.format == MarketFormat::coordinate) {
    matrix.data = read_coordinates<T>(scanner, header);
  } else {
    matrix.data = read_array<T>(scanner, header);
  }
  if (scanner.next_data_line()) {
    scanner.fail(fmt::format("the size line calls for {} entries, but the file goes on with {}",
                             header.entries, quote(scanner.word())));
  }
  return matrix;
}

template FileMatrix<float> parse_matrix_market(std::string_view, const std::string&);
template FileMatrix<double> parse_matrix_market(std::string_view, const std::string&);

}  // namespace dsl::detail::io
