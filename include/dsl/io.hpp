// Reading and writing files. Readers tell the format by the contents, not the name. Anything wrong
// with a file is a `FileError`, and one that is too large is a `MemoryError`.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "dsl/edge_list.hpp"
#include "dsl/sparse.hpp"

namespace dsl {
namespace detail {

/// A parameter that takes any string or a `std::filesystem::path`, whose header is slow to compile.
struct Path {
  template <class Name>
    requires std::is_constructible_v<std::string, const Name&>
  Path(const Name& name) : text(name) {}

  std::string text;
};

TermPtr read_matrix_file(const std::string& path, DType dtype, Kind kind,
                         std::optional<std::string_view> array, Device device);
TermPtr read_edge_file(const std::string& path, DType dtype, const EdgeList& options,
                       Device device);
Indices read_index_file(const std::string& path, std::optional<std::string_view> array,
                        Device device);
void write_tensor(const std::string& path, const TermPtr& tensor);

template <class Tensor>
Tensor read_as(const Path& path, std::optional<std::string_view> array, Device device) {
  return Internals::wrap<Tensor>(read_matrix_file(path.text, dtype_of<typename Tensor::value_type>,
                                                  Tensor::kind, array, device));
}

}  // namespace detail

/// Reads Matrix Market (plain, in gzip, or in a SuiteSparse .tar.gz) or SciPy's .npz.
template <class T>
Sparse<T> read_sparse(const detail::Path& path, Device device = cpu()) {
  return detail::read_as<Sparse<T>>(path, {}, device);
}

/// Reads what `read_sparse` does, a .npy, or a .npz or .safetensors of one array. One dimension
/// makes a column.
template <class T>
Matrix<T> read_dense(const detail::Path& path, Device device = cpu()) {
  return detail::read_as<Matrix<T>>(path, {}, device);
}

/// Reads the array of that name from a .npz or .safetensors, and no other.
template <class T>
Matrix<T> read_dense(const detail::Path& path, std::string_view array, Device device = cpu()) {
  return detail::read_as<Matrix<T>>(path, array, device);
}

/// As `read_dense`, for an array of three dimensions. One with fewer is a batch of 1.
template <class T>
Batch<T> read_batch(const detail::Path& path, Device device = cpu()) {
  return detail::read_as<Batch<T>>(path, {}, device);
}

/// The same, for the array of that name.
template <class T>
Batch<T> read_batch(const detail::Path& path, std::string_view array, Device device = cpu()) {
  return detail::read_as<Batch<T>>(path, array, device);
}

/// Reads whole numbers, in row-major order, from a .npy, or a .npz or .safetensors of one array.
inline Indices read_indices(const detail::Path& path, Device device = cpu()) {
  return detail::read_index_file(path.text, {}, device);
}

/// The same, for the array of that name.
inline Indices read_indices(const detail::Path& path, std::string_view array,
                            Device device = cpu()) {
  return detail::read_index_file(path.text, array, device);
}

/// Reads rows of a source, a target and an optional weight, plain or in gzip, into an n x n matrix.
/// By default ids count from 0, and n is the largest plus 1. The weights of a repeated edge add up.
template <class T>
Sparse<T> read_edge_list(const detail::Path& path, const EdgeList& options = {},
                         Device device = cpu()) {
  return detail::Internals::wrap<Sparse<T>>(
      detail::read_edge_file(path.text, detail::dtype_of<T>, options, device));
}

/// The same, with the default options. The device is deduced so that `{}` means the options.
template <class T, std::same_as<Device> D>
Sparse<T> read_edge_list(const detail::Path& path, D device) {
  return read_edge_list<T>(path, EdgeList{}, device);
}

/// Writes a tensor on any device, or an expression's result, so that it reads back bit for bit.
/// The name chooses the format: .mtx, .mtx.gz, .npy or .npz. A failure leaves any old file whole.
template <AnyExpression E>
void write(const detail::Path& path, const E& tensor) {
  detail::write_tensor(path.text, detail::computed(tensor));
}

}  // namespace dsl
