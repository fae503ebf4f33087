// What the manuals of cuDSS and cusparseSpSM leave open. The host would put most faults of cuDSS
// right unseen, so its probes also ask the report who factored.
#include <fmt/core.h>

#include <cmath>
#include <cstdint>
#include <dsl/dsl.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "graphs.hpp"
#include "probe.hpp"

namespace bundle {
namespace {

template <class T>
dsl::Sparse<T> poisson(std::int32_t side) {
  return graphs::to<dsl::Sparse>(graphs::stencil<T>(side)).to(dsl::cuda());
}

/// Unsymmetric, with a dominant diagonal.
dsl::Sparse<double> convection(std::int32_t side) {
  const dsl::Sparse<double> A = poisson<double>(side);
  return A + 0.5 * tril(A);
}

dsl::Matrix<double> sides_for(const dsl::Sparse<double>& A) {
  return dsl::Matrix<double>::random(A.rows(), 5, 1, dsl::cuda());
}

bool is_near(const dsl::AnyExpression auto& found, const dsl::AnyExpression auto& expected) {
  return (norm(found - expected) / norm(expected)).value() < 1e-10;
}

template <class Tensor>
bool report_says(const dsl::Factor<Tensor>& F, std::string_view words) {
  const auto x = dsl::eval(logdet(F));
  const auto plan = dsl::compile(assign(x, logdet(F)));
  return fmt::format("{}", plan.explain()).find(words) != std::string::npos;
}

template <class Tensor>
bool is_by_cudss(const dsl::Factor<Tensor>& F) {
  return report_says(F, "by cuDSS");
}

template <class T>
bool large_factors_pass_their_trial() {
  return is_by_cudss(dsl::factor(poisson<T>(500), dsl::Cholesky{})) &&
         is_by_cudss(dsl::factor(poisson<T>(500)));
}

bool small_pivots_are_kept() {
  const dsl::Sparse<double> A = 1e-150 * poisson<double>(30);
  return is_by_cudss(dsl::factor(A, dsl::Cholesky{})) && is_by_cudss(dsl::factor(A));
}

/// The gradient of `dot(C, X)` for B is the solution of `A.t() Y = C`.
bool solves_either_way_round() {
  const dsl::Sparse<double> A = convection(30);
  const auto F = dsl::factor(A);
  const dsl::Matrix<double> B = sides_for(A), C = square(sides_for(A));
  const dsl::Matrix<double> Y = grad(dot(C, solve(F, B)), B);
  return is_by_cudss(F) && is_near(A.t() * Y, C) && is_near(A * solve(F, B), B);
}

bool diagonals_give_determinants() {
  const dsl::Sparse<double> A = poisson<double>(12), U = convection(12);
  const auto of_a = dsl::factor(A, dsl::Cholesky{}), of_u = dsl::factor(U);
  return is_by_cudss(of_a) && is_by_cudss(of_u) && is_near(logdet(of_a), logdet(A.dense())) &&
         is_near(logdet(of_u), logdet(U.dense()));
}

bool batches_lie_end_to_end() {
  const dsl::Sparse<double> A = convection(12);
  const dsl::SparseBatch<double> many =
      hadamard(3 + dsl::Batch<double>::random(3, 1, 1, 1, dsl::cuda()), A);
  const auto B = dsl::Batch<double>::random(3, A.rows(), 5, 2, dsl::cuda());
  const auto F = dsl::factor(many);
  return is_by_cudss(F) && is_near(many * solve(F, B), B) &&
         is_near(logdet(F), logdet(many.dense()));
}

bool a_failure_is_forgotten() {
  const dsl::Sparse<double> good = poisson<double>(30), A = -good;
  const dsl::Matrix<double> B = sides_for(A), X = B.clone();
  const dsl::Info info;
  const dsl::Plan plan = dsl::compile(assign(X, solve(A, B, dsl::Cholesky{}, info)));
  plan.run();
  const bool failed = info.codes().front() != 0;
  A.copy_from(good);
  plan.run();
  return failed && info.codes().front() == 0 && is_near(A * X, B) &&
         fmt::format("{}", plan.explain()).find("by cuDSS") != std::string::npos;
}

bool triangles_take_new_values() {
  const dsl::Sparse<double> L = tril(poisson<double>(30));
  const dsl::Matrix<double> B = sides_for(L), X = B.clone();
  const dsl::Plan plan = dsl::compile(assign(X, solve_triangular(L, B)));
  plan.run();
  const bool first = is_near(L * X, B);
  L.copy_from(square(L));
  plan.run();
  return first && is_near(L * X, B);
}

bool a_zero_diagonal_is_no_error() {
  const auto L =
      dsl::Sparse<double>::from_coo(3, 3, {0, 1, 1, 2}, {0, 0, 1, 2}, {2.0, 1.0, 0.0, 4.0});
  const dsl::Vector<double> b{2, 2, 2};
  const auto x = dsl::eval(solve_triangular(L.to(dsl::cuda()), b.to(dsl::cuda()))).to(dsl::cpu());
  return x(0) == 1 && !std::isfinite(x(1)) && x(2) == 0.5;
}

/// If a factor cannot be made at all, the probes are left to say how.
bool cudss_is_missing() try {
  return report_says(dsl::factor(poisson<double>(2)), "not installed");
} catch (const dsl::Error&) {
  return false;
}

}  // namespace

std::vector<Probe> solver_probes() {
  std::vector<Probe> probes{
      {"SpSM solves with the values of its last update", triangles_take_new_values},
      {"SpSM gives Inf or NaN for a zero diagonal, and no error", a_zero_diagonal_is_no_error}};
  if (cudss_is_missing()) {
    fmt::print("not probed: cuDSS, as libcudss.so.1 is not installed\n");
    return probes;
  }
  probes.insert(
      probes.end(),
      {{"cuDSS's large factors pass their trial in double", large_factors_pass_their_trial<double>},
       {"cuDSS's large factors pass their trial in float", large_factors_pass_their_trial<float>},
       {"cuDSS with an epsilon of 0 keeps small pivots", small_pivots_are_kept},
       {"cuDSS solves either way round, and for more columns than it analysed",
        solves_either_way_round},
       {"cuDSS's diagonal is that of L for Cholesky, and of U for LU", diagonals_give_determinants},
       {"cuDSS lays a batch's values, sides and diagonals end to end", batches_lie_end_to_end},
       {"cuDSS factors again after a failure", a_failure_is_forgotten}});
  return probes;
}

}  // namespace bundle
