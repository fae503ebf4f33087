// A fact about CUDA that the backend relies on, and its check on a real device.
#pragma once

#include <functional>
#include <string>
#include <vector>

namespace bundle {

struct Probe {
  std::string fact;
  std::function<bool()> holds;
};

/// Those of cuDSS only if it is installed.
std::vector<Probe> solver_probes();
std::vector<Probe> spgemm_probes();
/// Those of copies between GPUs only if there are two.
std::vector<Probe> stream_probes();
std::vector<Probe> graph_probes();
std::vector<Probe> routine_probes();
/// None before sm_80.
std::vector<Probe> tensor_core_probes();

}  // namespace bundle
