#include "training.hpp"

#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "gcn_epoch.hpp"
#include "measure.hpp"

namespace bundle {
namespace {

constexpr double most_training_difference = 1e-4;

template <class Tensor>
std::vector<float> elements_on_host(const Tensor& tensor, dsl::Index matrices = 1) {
  const Tensor copy = tensor.to(dsl::cpu());
  return {copy.data(), copy.data() + matrices * copy.rows() * copy.cols()};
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
  const auto G = Inputs::Matrix::random(in.n, Inputs::k, 5, dsl::cuda());
  save(folder / "G", elements_on_host(G));
  const dsl::Lazy Y = softmax((in.Q * in.K.t() / 8).mask(in.S)) * in.V;
  const auto plan_into = [&](const dsl::Batch<float>& out, dsl::Lowering lowering) {
    const auto [dQ, dK, dV] = vjp(Y, G, in.Q, in.K, in.V);
    return dsl::compile({.lowering = lowering}, assign(out[0], Y), assign(out[1], dQ),
                        assign(out[2], dK), assign(out[3], dV));
  };
  constexpr dsl::Index outputs = 4;
  const auto generated = dsl::Batch<float>::zeros(outputs, in.n, Inputs::k, dsl::cuda());
  const auto expected = generated.clone();

  const dsl::Plan plan = plan_into(generated, dsl::Lowering::jit);
  const double time = median_milliseconds([&] { plan.run(); });
  print_ours(plan, time);
  const std::vector<float> ours = elements_on_host(generated, outputs);
  record(folder / "attention_backward", ours, time);

  const dsl::Plan library = plan_into(expected, dsl::Lowering::library);
  const double library_time = median_milliseconds([&] { library.run(); });
  return report_agreement(fmt::format("{:8.3f} ms  one library call per operation", library_time),
                          ours, elements_on_host(expected, outputs));
}

bool time_gcn_epoch(const std::filesystem::path& folder) {
  const bench::GcnEpoch workload(dsl::cuda());
  fmt::print("\ngcn_epoch, on {}\n", workload.input_name());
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
