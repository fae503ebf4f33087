// The arithmetic of a plan.
#pragma once

#include <dsl/report.hpp>

namespace sparsefuse_test {

inline double total_flops(const dsl::Report& report) {
  double flops = 0;
  for (const dsl::Step& step : report.steps()) flops += step.flops;
  return flops;
}

}  // namespace sparsefuse_test
