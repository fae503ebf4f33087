// The workloads as a careful user of cuSPARSE would write them, with all set-up done beforehand.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "inputs.hpp"

namespace bundle {

struct Rival {
  std::string name;
  std::function<void()> run;
};

// Each gives one rival for every algorithm that applies. They all write to `result`.
std::vector<Rival> cusparse_sddmm(const Inputs& inputs, float* result);
std::vector<Rival> cusparse_spmm(const Inputs& inputs, float* result);
std::vector<Rival> cusparse_attention(const Inputs& inputs, float* result);

}  // namespace bundle
