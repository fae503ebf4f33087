#include "workloads.hpp"

#include <type_traits>

#include "workloads/expressions.hpp"

namespace bundle {
namespace {

/// The plan keeps its target alive, and so the view of it.
template <class E>
Entry generated(const E& expression) {
  const dsl::Options jit{.lowering = dsl::Lowering::jit};
  const auto target = dsl::eval(jit, expression);
  const dsl::Plan plan = dsl::compile(jit, assign(target, expression));
  if constexpr (std::is_same_v<dsl::ResultOf<E>, dsl::Sparse<float>>) {
    return {plan, target.values()};
  } else {
    return {plan,
            dsl::Vector<float>::view(target.data(), target.rows() * target.cols(), 1, dsl::cuda())};
  }
}

}  // namespace

std::vector<Workload> workloads() {
  return {
      {"sddmm", 1.5, [](const Inputs& in) { return generated(bench::sddmm(in.S, in.Q, in.K)); },
       cusparse_sddmm},
      {"spmm", 1.0, [](const Inputs& in) { return generated(bench::spmm(in.S, in.V)); },
       cusparse_spmm},
      {"attention", 2.0, [](const Inputs& in) { return generated(bench::attention(in.S, in)); },
       cusparse_attention},
  };
}

}  // namespace bundle
