// Reading matrices from files.
#pragma once

#include <filesystem>

#include "dsl/sparse.hpp"

namespace dsl {

/// Reads a Matrix Market file. Anything wrong with it is a `FileError`.
template <class T>
Sparse<T> read_sparse(const std::filesystem::path& path, Device device = cpu());

/// Reads a Matrix Market file into a dense matrix. Anything wrong with it is a `FileError`.
template <class T>
Matrix<T> read_dense(const std::filesystem::path& path, Device device = cpu());

}  // namespace dsl
