// The operands of the workloads, the same for every library.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <fstream>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffer.hpp"
#include "graphs.hpp"

namespace bench {

/// A workload's parameters, from arguments such as "k=64".
class Parameters {
 public:
  explicit Parameters(const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) {
      const std::size_t equals = argument.find('=');
      values_[argument.substr(0, equals)] = argument.substr(equals + 1);
    }
  }

  const std::string& text(const std::string& name) const {
    if (!values_.contains(name)) throw std::invalid_argument("no parameter " + name);
    return values_.at(name);
  }

  int number(const std::string& name) const { return std::stoi(text(name)); }

 private:
  std::map<std::string, std::string> values_;
};

/// Uniform in [-1, 1). By convention an operation's dense operands have the seeds 1, 2, 3 in the
/// order that its formula names them.
template <class T>
void fill_random(T* data, std::size_t size, std::uint64_t seed) {
  std::uint64_t state = seed;
  for (std::size_t i = 0; i < size; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;  // Knuth's generator
    data[i] = static_cast<T>(static_cast<std::int32_t>(state >> 40)) * T{0x1p-23} - 1;
  }
}

template <class T>
Buffer<T> zeros(std::size_t rows, std::size_t cols) {
  return Buffer<T>(rows * cols);
}

template <class T>
Buffer<T> random(std::size_t rows, std::size_t cols, std::uint64_t seed) {
  const Buffer<T> buffer = zeros<T>(rows, cols);
  fill_random(buffer.data(), buffer.size(), seed);
  return buffer;
}

/// The pattern in a file that `print_input file` wrote.
template <class T>
graphs::Csr<T> stored_graph(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read = [&](std::size_t count) {
    std::vector<std::int32_t> words(count);
    if (!file.read(reinterpret_cast<char*>(words.data()),
                   static_cast<std::streamsize>(count * sizeof(std::int32_t))))
      throw std::invalid_argument("no graph " + path);
    return words;
  };
  graphs::Csr<T> matrix;
  matrix.n = read(1).front();
  matrix.offsets = read(matrix.n + 1);
  matrix.cols = read(matrix.offsets.back());
  matrix.values.resize(matrix.cols.size());
  return matrix;
}

/// The pattern that "graph" and "size" name, with random values.
template <class T = float>
graphs::Csr<T> graph(const Parameters& parameters) {
  const std::string& kind = parameters.text("graph");
  auto matrix = kind == "rmat"      ? graphs::rmat<T>(parameters.number("size"))
                : kind == "stencil" ? graphs::stencil<T>(parameters.number("size"))
                                    : stored_graph<T>(kind);
  fill_random(matrix.values.data(), matrix.values.size(), 0);
  return matrix;
}

/// Ones on the strict lower triangle of `graph(parameters)` with its directions dropped.
inline graphs::Csr<double> lower_triangle(const Parameters& parameters) {
  const auto directed = graph(parameters);
  std::vector<std::set<std::int32_t>> rows(directed.n);
  for (std::int32_t i = 0; i < directed.n; ++i) {
    for (std::int32_t entry = directed.offsets[i]; entry < directed.offsets[i + 1]; ++entry) {
      const std::int32_t j = directed.cols[entry];
      if (i != j) rows[std::max(i, j)].insert(std::min(i, j));
    }
  }
  graphs::Csr<double> lower{directed.n, {0}, {}, {}};
  for (const std::set<std::int32_t>& row : rows) {
    lower.cols.insert(lower.cols.end(), row.begin(), row.end());
    lower.offsets.push_back(static_cast<std::int32_t>(lower.cols.size()));
  }
  lower.values.assign(lower.cols.size(), 1);
  return lower;
}

/// A matrix's arrays, moved to huge pages.
template <class T>
struct CsrBuffers {
  explicit CsrBuffers(const graphs::Csr<T>& matrix)
      : n(matrix.n), offsets(matrix.offsets), cols(matrix.cols), values(matrix.values) {}

  std::int32_t n;
  Buffer<std::int32_t> offsets;
  Buffer<std::int32_t> cols;
  Buffer<T> values;
};

}  // namespace bench
