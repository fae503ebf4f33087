#include <fmt/core.h>

#include <dsl/dsl.hpp>
#include <vector>

#include "measure.hpp"
#include "training.hpp"
#include "workloads/expressions.hpp"

namespace bundle {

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

}  // namespace bundle
