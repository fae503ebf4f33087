#include "workloads/gcn_epoch.hpp"

#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "measure.hpp"
#include "training.hpp"

namespace bundle {

bool time_gcn_epoch(const std::filesystem::path& folder) {
  const bench::GcnEpoch workload(dsl::cuda());
  fmt::print("\ngcn_epoch, on {}\n", bench::cora_name());
  save(folder / "gcn_epoch.input", workload.serialized());
  const dsl::Plan plan = workload.plan();
  const double time = median_milliseconds([&] { plan.run(); });
  print_ours(plan, time);
  const std::vector<float> ours = elements_on_host(workload.result());
  record(folder / "gcn_epoch", ours, time);
  return report_agreement("the same on the CPU", ours,
                          elements_on_host(bench::GcnEpoch(dsl::cpu()).result()));
}

}  // namespace bundle
