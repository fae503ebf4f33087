#include "io/formats/numpy/scipy_archive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "io/formats/numpy/npy.hpp"
#include "io/text/words.hpp"

namespace dsl::detail::io {
namespace {

template <class T>
class ScipyArchive {
 public:
  ScipyArchive(const Source& file, const ZipReader& archive) : file_(file), archive_(archive) {}

  FileMatrix<T> read() {
    const std::string format = parse_npy_string(*archive_.open("format.npy"));
    if (format != "csr" && format != "csc" && format != "coo" && format != "bsr" &&
        format != "dia") {
      file_.fail(fmt::format("the sparse format is {}, not 'csr', 'csc', 'coo', 'bsr' or 'dia'",
                             quote(format)));
    }
    read_shape();
    read_values(format == "bsr" ? 3 : format == "dia" ? 2 : 1);
    EntryList<T> entries = entry_list_for<T>(shape_);
    std::visit([&](auto& found) { list_entries(format, found); }, entries);
    return {shape_, entries, is_boolean_};
  }

 private:
  template <class Entries>
  void list_entries(const std::string& format, Entries& entries) const {
    auto* next = entries.extend(values_.size());
    const auto add = [&](Index entry, Index row, Index col) {
      check_position("entry", entry, row, col, shape_);
      next = put_entry(next, row, col, values_[entry]);
    };
    if (format == "coo") {
      list_coordinates(add);
    } else if (format == "bsr") {
      list_blocks(add);
    } else if (format == "dia") {
      list_diagonals(add);
    } else if (format == "csr") {
      list_compressed(shape_.rows, add);
    } else {
      list_compressed(shape_.cols,
                      [&](Index entry, Index col, Index row) { add(entry, row, col); });
    }
    entries.truncate(next - entries.begin());
  }

  Buffer<Index> list(const std::string& name, std::optional<Index> length = {}) const {
    const auto member = archive_.open(name + ".npy");
    const NpyHeader header = read_npy_header(*member);
    expect_shape(*member, header, {length.value_or(header.elements)});
    return read_npy_elements<Index>(*member, header);
  }

  static void expect_shape(const Source& member, const NpyHeader& header,
                           const std::vector<Index>& shape) {
    if (header.shape == shape) return;
    member.fail(fmt::format("its shape is {}, but should be {}",
                            printable(tuple_text(header.shape)), tuple_text(shape)));
  }

  void read_shape() {
    const Buffer<Index> extents = list("shape");
    if (extents.size() != 2) {
      file_.fail(fmt::format("the sparse array is {}-dimensional, not a matrix", extents.size()));
    }
    shape_ = {1, extents[0], extents[1]};
    if (shape_.rows < 0 || shape_.cols < 0) {
      file_.fail(fmt::format("the shape {} x {} is negative", shape_.rows, shape_.cols));
    }
  }

  void read_values(std::size_t dimensions) {
    const auto member = archive_.open("data.npy");
    const NpyHeader header = read_npy_header(*member);
    std::vector<Index> extents = header.shape;
    if (extents.size() != dimensions) {
      member->fail(fmt::format("its shape is {}, but it should be {}-dimensional",
                               printable(tuple_text(extents)), dimensions));
    }
    extents.resize(3, 1);
    stored_ = {extents[0], extents[1], extents[2]};
    values_ = read_npy_elements<T>(*member, header);
    if (header.fortran_order) values_ = to_row_major(values_, stored_);
    is_boolean_ = header.kind == 'b';
  }

  void check_position(std::string_view what, Index place, Index row, Index col,
                      const Shape& grid) const {
    if (row >= 0 && row < grid.rows && col >= 0 && col < grid.cols) return;
    file_.fail(fmt::format("{} {} is at ({}, {}), outside the {} x {} matrix", what, place, row,
                           col, grid.rows, grid.cols));
  }

  template <class Add>
  void list_coordinates(const Add& add) const {
    const Index count = values_.size();
    if (!archive_.has("coords.npy")) {
      const Buffer<Index> rows = list("row", count), cols = list("col", count);
      for (Index entry = 0; entry < count; ++entry) add(entry, rows[entry], cols[entry]);
      return;
    }
    const auto member = archive_.open("coords.npy");
    const NpyHeader header = read_npy_header(*member);
    expect_shape(*member, header, {2, count});
    Buffer<Index> both = read_npy_elements<Index>(*member, header);
    if (header.fortran_order) both = to_row_major(both, {1, 2, count});
    for (Index entry = 0; entry < count; ++entry) add(entry, both[entry], both[count + entry]);
  }

  /// Calls `add(place, line, index)`. A line is a row of CSR, a column of CSC or a row of blocks.
  template <class Add>
  void list_compressed(Index lines, const Add& add) const {
    const Index count = stored_.batch;
    const Buffer<Index> offsets = list("indptr", saturating_sum(lines, 1));
    if (offsets[0] != 0 || offsets[lines] != count) {
      file_.fail(fmt::format("'indptr' runs from {} to {}, but should from 0 to the {} values",
                             offsets[0], offsets[lines], count));
    }
    if (const Index* fall = std::is_sorted_until(offsets.begin(), offsets.end());
        fall != offsets.end()) {
      file_.fail(fmt::format("'indptr' decreases from {} to {}", fall[-1], fall[0]));
    }
    const Buffer<Index> indices = list("indices", count);
    for (Index line = 0; line < lines; ++line) {
      for (Index at = offsets[line]; at < offsets[line + 1]; ++at) add(at, line, indices[at]);
    }
  }

  template <class Add>
  void list_blocks(const Add& add) const {
    const Index height = stored_.rows, width = stored_.cols;
    if (height == 0 || width == 0 || shape_.rows % height != 0 || shape_.cols % width != 0) {
      file_.fail(fmt::format("blocks of {} x {} do not tile the {} x {} matrix", height, width,
                             shape_.rows, shape_.cols));
    }
    const Shape grid{1, shape_.rows / height, shape_.cols / width};
    list_compressed(grid.rows, [&](Index block, Index row, Index col) {
      check_position("counted in blocks, block", block, row, col, grid);
      for (Index i = 0; i < height; ++i) {
        for (Index j = 0; j < width; ++j)
          add((block * height + i) * width + j, row * height + i, col * width + j);
      }
    });
  }

  /// Each diagonal holds the element of column j at its place j, and padding outside the matrix.
  template <class Add>
  void list_diagonals(const Add& add) const {
    const Buffer<Index> offsets = list("offsets", stored_.batch);
    const Index length = stored_.rows, cols = std::min(length, shape_.cols);
    for (Index diagonal = 0; diagonal < offsets.size(); ++diagonal) {
      const Index offset = offsets[diagonal];
      if (offset <= -shape_.rows) continue;
      const Index end = offset < 0 ? shape_.rows + offset : saturating_sum(shape_.rows, offset);
      for (Index col = std::max<Index>(offset, 0); col < std::min(cols, end); ++col)
        add(diagonal * length + col, col - offset, col);
    }
  }

  const Source& file_;
  const ZipReader& archive_;
  Shape shape_;
  Shape stored_;  ///< the extents of `values_`, filled up with ones
  Buffer<T> values_;
  bool is_boolean_ = false;
};

}  // namespace

template <class T>
FileMatrix<T> parse_scipy_archive(const Source& file, const ZipReader& archive) {
  return ScipyArchive<T>(file, archive).read();
}

template FileMatrix<float> parse_scipy_archive(const Source&, const ZipReader&);
template FileMatrix<double> parse_scipy_archive(const Source&, const ZipReader&);

}  // namespace dsl::detail::io
