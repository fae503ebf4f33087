// The graph that the training workloads learn on.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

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

}  // namespace bench
