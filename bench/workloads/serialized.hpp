// Operands on their way to a Python worker.
#pragma once

#include <dsl/dsl.hpp>
#include <vector>

namespace bench {

/// Arrays, each after its length.
struct Serialized {
  template <class Array>
  void append(const Array& array) {
    numbers.push_back(static_cast<double>(array.size()));
    for (const auto number : array) numbers.push_back(static_cast<double>(number));
  }
  void append(const dsl::Matrix<float>& W) {
    append(std::vector(W.data(), W.data() + W.rows() * W.cols()));
  }
  void append(const dsl::Sparse<float>& S) {
    const dsl::Coo<float> entries = S.to_coo();
    append(entries.rows);
    append(entries.cols);
    append(entries.values);
  }

  std::vector<double> numbers;
};

}  // namespace bench
