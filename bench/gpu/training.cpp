#include "training.hpp"

#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "measure.hpp"
#include "workloads/expressions.hpp"
#include "workloads/gcn_epoch.hpp"

namespace bundle {
namespace {

constexpr double most_training_difference = 1e-4;

std::vector<float> elements_on_host(const dsl::Matrix<float>& matrix) {
  const dsl::Matrix<float> copy = matrix.to(dsl::cpu());
  return {copy.data(), copy.data() + copy.rows() * copy.cols()};
}

void record(const std::filesystem::path& stem, const std::vector<float>& result, double time) {
  save(stem.string() + ".result", result);
  save(stem.string() + ".milliseconds", std::vector{time});
}

bool report_agreement(const std::string& other, const std::vector<float>& ours,
                      const std::vector<float>& theirs) {
  const double difference = relative_difference(ours, theirs);
  const bool same = difference < most_training_difference;
  fmt::print("  {}; results {} ({:.1e})\n", other, same ? "agree" : "DIFFER", difference);
  return same;
}

}  // namespace

bool time_attention_backward(const Inputs& in, const std::filesystem::path& folder) {
  fmt::print("\nattention_backward\n");
  const auto G = in.new_cotangent();
  save(folder / "G", elements_on_host(G));

  const auto generated = bench::attention_backward(in.S, in, G, {.lowering = dsl::Lowering::jit});
  const double time = median_milliseconds([&] { generated.plan.run(); });
  print_ours(generated.plan, time);
  const std::vector<float> ours = elements_on_host(generated.results);
  record(folder / "attention_backward", ours, time);

  const auto library = bench::attention_backward(in.S, in, G, {.lowering = dsl::Lowering::library});
  const double library_time = median_milliseconds([&] { library.plan.run(); });
  return report_agreement(fmt::format("{:8.3f} ms  one library call per operation", library_time),
                          ours, elements_on_host(library.results));
}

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
