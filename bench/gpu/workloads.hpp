// What is raced. To add a workload, add a row in workloads.cpp, and PyTorch's form of it under the
// same name in race_pytorch.py.
#pragma once

#include <dsl/dsl.hpp>
#include <vector>

#include "inputs.hpp"
#include "rivals.hpp"

namespace bundle {

struct Entry {
  dsl::Plan plan;
  dsl::Vector<float> result;  ///< every value that the plan writes, in memory order
};

struct Workload {
  const char* name;
  double target;  ///< the speed-up over cuSPARSE's best that is wanted on an H100
  Entry (*ours)(const Inputs&);
  std::vector<Rival> (*rivals)(const Inputs&, float* result) = nullptr;  ///< null if only PyTorch
};

std::vector<Workload> workloads();

}  // namespace bundle
