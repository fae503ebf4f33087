#include "workloads.hpp"

#include <cmath>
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

/// Of the largest square matrix that Q's memory holds.
Entry symmetrized(const Inputs& in) {
  const auto n = static_cast<dsl::Index>(std::sqrt(in.n * Inputs::k));
  return generated(
      bench::symmetrize(dsl::Matrix<float>::view(in.Q.data(), n, n, n, 1, dsl::cuda())));
}

Entry next_direction(const Inputs& in) {
  const dsl::Vector<float> r = abs(in.Q.col(0)), p = abs(in.K.col(0));
  return generated(bench::CgStep<float>(abs(in.S), r, p, dot(r, r)).next_p);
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
      {"spmm_relu", 0,
       [](const Inputs& in) { return generated(bench::spmm_relu(in.S, in.V, in.Q.row(0))); }},
      {"dense_chain", 0,
       [](const Inputs& in) { return generated(bench::dense_chain(in.Q, in.K, in.V)); }},
      {"symmetrize", 0, symmetrized},
      {"cg_step", 0, next_direction},
  };
}

}  // namespace bundle
