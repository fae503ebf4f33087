// The graph that the training workloads learn on.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "citations.hpp"

namespace bench {

/// Empty unless $SPARSEFUSE_TEST_DATA has a folder "cora".
inline std::string cora_folder() {
  const char* const data = std::getenv("SPARSEFUSE_TEST_DATA");
  if (data == nullptr || *data == '\0') return "";
  const std::string folder = std::string(data) + "/cora";
  return std::filesystem::is_directory(folder) ? folder : "";
}

inline citations::Graph cora() {
  return cora_folder().empty() ? citations::generate(citations::cora_sizes)
                               : citations::read(cora_folder());
}

inline std::string cora_name() {
  return cora_folder().empty() ? "a generated graph of Cora's sizes" : "Cora";
}

/// Settings and operands for a Python worker: arrays, each after its length.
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
