// The public readers: a parser's findings, made into a tensor.
#include <optional>

#include "dsl/io.hpp"
#include "io/assemble.hpp"
#include "io/formats/formats.hpp"
#include "io/naming_errors.hpp"
#include "io/streams/file.hpp"
#include "runtime/backend.hpp"

namespace dsl {
namespace detail::io {
namespace {

template <class Tensor, class Parse>
Tensor read_tensor(const Path& path, Device device, const Parse& parse) {
  backend_for(device);  // a missing GPU should not wait for a long read
  return naming_errors(path.text, [&] {
    FileSource file(path.text);
    const TermPtr tensor = is_sparse(Tensor::kind) ? assemble_sparse(parse(file))
                                                   : assemble_dense(parse(file), Tensor::kind);
    return Internals::wrap<Tensor>(moved_to(tensor, device));
  });
}

template <class Tensor>
Tensor read_matrix_file(const Path& path, std::optional<std::string_view> array, Device device) {
  return read_tensor<Tensor>(path, device, [&](Source& file) {
    return parse_matrix_file<typename Tensor::value_type>(file, Tensor::kind, array);
  });
}

}  // namespace
}  // namespace detail::io

template <class T>
Sparse<T> read_sparse(const detail::Path& path, Device device) {
  return detail::io::read_matrix_file<Sparse<T>>(path, {}, device);
}

template <class T>
Matrix<T> read_dense(const detail::Path& path, Device device) {
  return detail::io::read_matrix_file<Matrix<T>>(path, {}, device);
}

template <class T>
Matrix<T> read_dense(const detail::Path& path, std::string_view array, Device device) {
  return detail::io::read_matrix_file<Matrix<T>>(path, array, device);
}

template <class T>
Batch<T> read_batch(const detail::Path& path, Device device) {
  return detail::io::read_matrix_file<Batch<T>>(path, {}, device);
}

template <class T>
Batch<T> read_batch(const detail::Path& path, std::string_view array, Device device) {
  return detail::io::read_matrix_file<Batch<T>>(path, array, device);
}

template <class T>
Sparse<T> read_edge_list(const detail::Path& path, const EdgeList& options, Device device) {
  return detail::io::read_tensor<Sparse<T>>(path, device, [&](detail::io::Source& file) {
    return detail::io::parse_edge_file<T>(file, options);
  });
}

template Sparse<float> read_sparse(const detail::Path&, Device);
template Sparse<double> read_sparse(const detail::Path&, Device);
template Matrix<float> read_dense(const detail::Path&, Device);
template Matrix<double> read_dense(const detail::Path&, Device);
template Matrix<float> read_dense(const detail::Path&, std::string_view, Device);
template Matrix<double> read_dense(const detail::Path&, std::string_view, Device);
template Batch<float> read_batch(const detail::Path&, Device);
template Batch<double> read_batch(const detail::Path&, Device);
template Batch<float> read_batch(const detail::Path&, std::string_view, Device);
template Batch<double> read_batch(const detail::Path&, std::string_view, Device);
template Sparse<float> read_edge_list(const detail::Path&, const EdgeList&, Device);
template Sparse<double> read_edge_list(const detail::Path&, const EdgeList&, Device);

}  // namespace dsl
