// Reading matrices from files.
#pragma once

#include <string>
#include <type_traits>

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

}  // namespace detail

/// Reads a Matrix Market file. Anything wrong with it is a `FileError`.
template <class T>
Sparse<T> read_sparse(const detail::Path& path, Device device = cpu());

/// Reads a Matrix Market file into a dense matrix. Anything wrong with it is a `FileError`.
template <class T>
Matrix<T> read_dense(const detail::Path& path, Device device = cpu());

}  // namespace dsl
