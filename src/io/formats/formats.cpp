#include "io/formats/formats.hpp"

#include <fmt/core.h>

#include "io/formats/edge_list/edge_list.hpp"
#include "io/formats/matrix_market/matrix_market.hpp"
#include "io/formats/matrix_market/suitesparse.hpp"
#include "io/formats/numpy/npy.hpp"
#include "io/formats/numpy/npz.hpp"
#include "io/formats/safetensors.hpp"
#include "io/streams/gzip.hpp"
#include "io/streams/tar.hpp"
#include "io/streams/zip.hpp"
#include "ir/element_types.hpp"

namespace dsl::detail::io {
namespace {

template <class Parse>
auto parse_unpacked(Source& file, const Parse& parse) {
  if (!is_gzip(file)) return parse(file);
  GzipSource unpacked(file);
  return parse(unpacked);
}

}  // namespace

void check_readable_by_rows(Source& file) {
  if (!is_safetensors(file) && !is_zip(file)) return;
  file.fail(fmt::format("a {} file is not read by rows; save the matrix as Matrix Market or .npy",
                        is_zip(file) ? ".npz" : ".safetensors"));
}

template <class T>
FileMatrix<T> parse_matrix_file(Source& file, Kind wanted, std::optional<std::string_view> array,
                                const RowChoice& choose) {
  if (is_safetensors(file)) return parse_safetensors<T>(file, wanted, array);
  if (is_zip(file)) return parse_npz<T>(file, wanted, array);
  if (array) file.fail("not a .npz or .safetensors file, so its arrays have no names");
  const auto parse_text = [&](Source& text) { return parse_matrix_market<T>(text, choose); };
  return parse_unpacked(file, [&](Source& source) {
    if (is_npy(source)) return parse_npy<T>(source, wanted, choose);
    if (!is_tar(source)) return parse_text(source);
    FileMatrix<T> matrix;
    read_main_matrix(source, [&](Source& member) { matrix = parse_unpacked(member, parse_text); });
    return matrix;
  });
}

template <class T>
std::optional<FileMatrix<T>> parse_binary_array(Source& file, Kind wanted,
                                                std::optional<std::string_view> array,
                                                const RowChoice& choose) {
  if (is_safetensors(file)) return parse_safetensors<T>(file, wanted, array);
  if (array && is_zip(file))
    return parse_npy<T>(*ZipReader(file).open(npz_member_for(*array)), wanted);
  if (!array && is_npy(file)) return parse_npy<T>(file, wanted, choose);
  return {};
}

Buffer<Index> parse_index_file(Source& file, std::optional<std::string_view> array) {
  const auto from_npy = [](Source& source) {
    return parse_integers(source, read_npy_header(source));
  };
  if (is_safetensors(file)) {
    const StoredTensor tensor = open_safetensor(file, array);
    return parse_integers(*tensor.elements, tensor.header);
  }
  if (is_zip(file)) {
    const ZipReader archive(file);
    return from_npy(
        *archive.open(array ? npz_member_for(*array) : only_array_in(file, archive, Kind::matrix)));
  }
  if (array) file.fail("not a .npz or .safetensors file, so its arrays have no names");
  return parse_unpacked(file, [&](Source& source) {
    if (!is_npy(source))
      source.fail(
          "indices are read from a .npy, .npz or .safetensors file, and this is none of those");
    return from_npy(source);
  });
}

template <class T>
FileMatrix<T> parse_edge_file(Source& file, const EdgeList& options) {
  return parse_unpacked(file, [&](Source& source) {
    if (is_tar(source)) source.fail("this is a tar archive; unpack the edge list first");
    return parse_edge_list<T>(source, options);
  });
}

template FileMatrix<float> parse_matrix_file(Source&, Kind, std::optional<std::string_view>,
                                             const RowChoice&);
template FileMatrix<double> parse_matrix_file(Source&, Kind, std::optional<std::string_view>,
                                              const RowChoice&);
template std::optional<FileMatrix<prelude::BFloat16>> parse_binary_array(
    Source&, Kind, std::optional<std::string_view>, const RowChoice&);
template std::optional<FileMatrix<prelude::Half>> parse_binary_array(
    Source&, Kind, std::optional<std::string_view>, const RowChoice&);
template FileMatrix<float> parse_edge_file(Source&, const EdgeList&);
template FileMatrix<double> parse_edge_file(Source&, const EdgeList&);

}  // namespace dsl::detail::io
