// The workloads with gradients. Their rival is PyTorch, in race_pytorch.py.
#pragma once

#include <filesystem>

#include "inputs.hpp"

namespace bundle {

// Each leaves its inputs, result and time in `folder`, and returns whether its result is right.

/// Attention and its three gradients, checked against one library call per operation.
bool time_attention_backward(const Inputs& inputs, const std::filesystem::path& folder);
/// An epoch of a graph convolutional network, checked against the CPU.
bool time_gcn_epoch(const std::filesystem::path& folder);

}  // namespace bundle
