// The workloads with gradients. Their rival is PyTorch, in race_pytorch.py.
#pragma once

#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <filesystem>
#include <string>
#include <vector>

#include "inputs.hpp"
#include "measure.hpp"

namespace bundle {

inline std::vector<float> elements_on_host(const dsl::Matrix<float>& matrix) {
  const dsl::Matrix<float> copy = matrix.to(dsl::cpu());
  return {copy.data(), copy.data() + copy.rows() * copy.cols()};
}

inline bool report_agreement(const std::string& other, const std::vector<float>& ours,
                             const std::vector<float>& theirs) {
  const double difference = relative_difference(ours, theirs);
  const bool same = difference < 1e-4;
  fmt::print("  {}; results {} ({:.1e})\n", other, same ? "agree" : "DIFFER", difference);
  return same;
}

// Each leaves its inputs, result and time in `folder`, and returns whether its result is right.

/// Attention and its three gradients, checked against one library call per operation.
bool time_attention_backward(const Inputs& inputs, const std::filesystem::path& folder);
/// An epoch of a graph convolutional network, checked against the CPU.
bool time_gcn_epoch(const std::filesystem::path& folder);
/// Steps of GraphSAGE, each on a pattern that is new to the library, checked against the CPU.
bool time_graphsage_step(const std::filesystem::path& folder);

}  // namespace bundle
