#include "io/npz.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "io/npy.hpp"
#include "io/words.hpp"
#include "io/zip.hpp"

namespace dsl::detail::io {
namespace {

/// The arrays that `scipy.sparse.save_npz` writes.
template <class T>
class ScipyArchive {
 public:
  ScipyArchive(const Source& file, const ZipReader& archive) : file_(file), archive_(archive) {}

  FileMatrix<T> read() {
    const std::string format = parse_npy_string(*archive_.open("format.npy"));
    if (format != "csr" && format != "csc" && format != "coo") {
      file_.fail(
          fmt::format("the sparse format is {}, not 'csr', 'csc' or 'coo'; convert it with "
                      ".tocsr() before saving",
                      quote(format)));
    }
    read_shape();
    values_ = list<T>("data");
    EntryList<T> entries = entry_list_for<T>(shape_);
    std::visit(
        [&](auto& found) {
          auto* next = found.extend(values_.size());
          const auto add = [&](Index entry, Index row, Index col) {
            check_position(entry, row, col);
            next = put_entry(next, row, col, values_[entry]);
          };
          format == "coo" ? list_coordinates(add) : list_compressed(format == "csr", add);
        },
        entries);
    return {shape_, entries};
  }

 private:
  template <class Element>
  Buffer<Element> list(const std::string& name, std::optional<Index> length = {}) const {
    const auto member = archive_.open(name + ".npy");
    const NpyHeader header = read_npy_header(*member);
    expect_shape(*member, header, {length.value_or(header.elements)});
    return read_npy_elements<Element>(*member, header);
  }

  static void expect_shape(const Source& member, const NpyHeader& header,
                           const std::vector<Index>& shape) {
    if (header.shape == shape) return;
    member.fail(fmt::format("its shape is {}, but should be {}",
                            printable(tuple_text(header.shape)), tuple_text(shape)));
  }

  void read_shape() {
    const Buffer<Index> extents = list<Index>("shape");
    if (extents.size() != 2) {
      file_.fail(fmt::format("the sparse array is {}-dimensional, not a matrix", extents.size()));
    }
    shape_ = {1, extents[0], extents[1]};
    if (shape_.rows < 0 || shape_.cols < 0) {
      file_.fail(fmt::format("the shape {} x {} is negative", shape_.rows, shape_.cols));
    }
  }

  void check_position(Index entry, Index row, Index col) const {
    if (row >= 0 && row < shape_.rows && col >= 0 && col < shape_.cols) return;
    file_.fail(fmt::format("entry {} is at ({}, {}), outside the {} x {} matrix", entry, row, col,
                           shape_.rows, shape_.cols));
  }

  template <class Add>
  void list_coordinates(const Add& add) const {
    const Index count = values_.size();
    if (!archive_.has("coords.npy")) {
      const Buffer<Index> rows = list<Index>("row", count), cols = list<Index>("col", count);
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

  /// A line is a row of CSR or a column of CSC.
  template <class Add>
  void list_compressed(bool by_rows, const Add& add) const {
    const Index lines = by_rows ? shape_.rows : shape_.cols, count = values_.size();
    const Buffer<Index> offsets = list<Index>("indptr", saturating_sum(lines, 1));
    if (offsets[0] != 0 || offsets[lines] != count) {
      file_.fail(fmt::format("'indptr' runs from {} to {}, but should from 0 to the {} values",
                             offsets[0], offsets[lines], count));
    }
    if (const Index* fall = std::is_sorted_until(offsets.begin(), offsets.end());
        fall != offsets.end()) {
      file_.fail(fmt::format("'indptr' decreases from {} to {}", fall[-1], fall[0]));
    }
    const Buffer<Index> indices = list<Index>("indices", count);
    for (Index line = 0; line < lines; ++line) {
      for (Index entry = offsets[line]; entry < offsets[line + 1]; ++entry) {
        add(entry, by_rows ? line : indices[entry], by_rows ? indices[entry] : line);
      }
    }
  }

  const Source& file_;
  const ZipReader& archive_;
  Shape shape_;
  Buffer<T> values_;
};

}  // namespace

template <class T>
FileMatrix<T> parse_npz(Source& file, Kind wanted, std::optional<std::string_view> array) {
  const ZipReader archive(file);
  if (array) {
    const std::string name = fmt::format("{}{}", *array, array->ends_with(".npy") ? "" : ".npy");
    return parse_npy<T>(*archive.open(name), wanted);
  }
  if (archive.has("format.npy")) return ScipyArchive<T>(file, archive).read();

  const std::vector<std::string>& names = archive.names();
  const auto is_array = [](const std::string& name) { return name.ends_with(".npy"); };
  if (std::none_of(names.begin(), names.end(), is_array)) {
    file.fail(fmt::format("this zip archive is not a .npz: it holds {}; unpack it first",
                          quote_some(names)));
  }
  if (wanted == Kind::sparse) {
    file.fail(
        fmt::format("not a sparse matrix from scipy.sparse.save_npz: it has no 'format.npy', "
                    "only {}",
                    quote_some(names)));
  }
  if (names.size() > 1) {
    file.fail(fmt::format("the archive holds {}; name the array to read", quote_some(names)));
  }
  return parse_npy<T>(*archive.open(names[0]), wanted);
}

template FileMatrix<float> parse_npz(Source&, Kind, std::optional<std::string_view>);
template FileMatrix<double> parse_npz(Source&, Kind, std::optional<std::string_view>);

}  // namespace dsl::detail::io
