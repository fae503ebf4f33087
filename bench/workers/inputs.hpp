// The operands that a worker's parameters name, the same for every library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <fstream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffer.hpp"
#include "graphs.hpp"
#include "workloads/generators.hpp"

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
  return with_random_values(kind == "rmat"      ? graphs::rmat<T>(parameters.number("size"))
                            : kind == "stencil" ? graphs::stencil<T>(parameters.number("size"))
                                                : stored_graph<T>(kind));
}

/// What the searches run on. They start at node 0.
template <class T>
graphs::Csr<T> search_graph(const Parameters& parameters) {
  return with_lengths_both_ways(graph<T>(parameters));
}

inline graphs::Csr<double> lower_triangle(const Parameters& parameters) {
  return triangle_of(graph(parameters), Triangle::lower);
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
