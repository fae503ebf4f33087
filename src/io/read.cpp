// The public readers: a parser's findings, made into a tensor.
#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <new>
#include <variant>
#include <vector>

#include "contents.hpp"
#include "dsl/errors.hpp"
#include "dsl/io.hpp"
#include "file.hpp"
#include "matrix_market.hpp"

namespace dsl {
namespace detail::io {
namespace {

template <class T>
Sparse<T> to_sparse(Index m, Index n, const EntryList<T>& entries, Device device) {
  return Sparse<T>::from_coo(m, n, entries.rows, entries.cols, entries.values, device);
}

/// As everywhere, the zeros that were given stay stored.
template <class T>
Sparse<T> to_sparse(Index m, Index n, const ElementList<T>& elements, Device device) {
  std::vector<Index> rows(elements.size()), cols(elements.size());
  for (std::size_t e = 0; e < elements.size(); ++e) {
    rows[e] = static_cast<Index>(e) / n;
    cols[e] = static_cast<Index>(e) % n;
  }
  return Sparse<T>::from_coo(m, n, rows, cols, elements, device);
}

template <class T>
Matrix<T> to_dense(Index m, Index n, const EntryList<T>& entries, Device device) {
  const auto matrix = Matrix<T>::zeros(m, n);
  T* const data = matrix.data();
  for (std::size_t e = 0; e < entries.values.size(); ++e) {
    data[entries.rows[e] * n + entries.cols[e]] += entries.values[e];
  }
  return matrix.to(device);
}

template <class T>
Matrix<T> to_dense(Index m, Index n, const ElementList<T>& elements, Device device) {
  const auto matrix = Matrix<T>::zeros(m, n);
  std::copy(elements.begin(), elements.end(), matrix.data());
  return matrix.to(device);
}

/// Parses a file and returns `convert(rows, cols, data)`. Errors about its size gain its path.
template <class T, class Convert>
auto read_matrix(const std::filesystem::path& path, Convert convert) {
  try {
    const FileMatrix<T> matrix = parse_matrix_market<T>(file_contents(path), path.string());
    return std::visit([&](const auto& data) { return convert(matrix.rows, matrix.cols, data); },
                      matrix.data);
  } catch (const ShapeError& error) {
    throw FileError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const MemoryError& error) {
    throw MemoryError(fmt::format("{}: {}", path.string(), error.what()));
  } catch (const std::bad_alloc&) {
    throw MemoryError(fmt::format("{}: there is not enough memory to read it", path.string()));
  }
}

}  // namespace
}  // namespace detail::io

template <class T>
Sparse<T> read_sparse(const detail::Path& path, Device device) {
  return detail::io::read_matrix<T>(path.text, [device](Index m, Index n, const auto& data) {
    return detail::io::to_sparse(m, n, data, device);
  });
}

template <class T>
Matrix<T> read_dense(const detail::Path& path, Device device) {
  return detail::io::read_matrix<T>(path.text, [device](Index m, Index n, const auto& data) {
    return detail::io::to_dense(m, n, data, device);
  });
}

template Sparse<float> read_sparse(const detail::Path&, Device);
template Sparse<double> read_sparse(const detail::Path&, Device);
template Matrix<float> read_dense(const detail::Path&, Device);
template Matrix<double> read_dense(const detail::Path&, Device);

}  // namespace dsl
