// SparseFuse's worker: each operation is a compiled plan, with default options, that writes into
// a reused target.
#include <fmt/format.h>

#include <cstdint>
#include <dsl/dsl.hpp>
#include <string>
#include <vector>

#include "worker.hpp"

namespace {

using bench::Forms;
using bench::Parameters;

template <class T = float>
dsl::Matrix<T> random(dsl::Index rows, dsl::Index cols, std::uint64_t seed) {
  const auto matrix = dsl::Matrix<T>::zeros(rows, cols);
  bench::fill_random(matrix.data(), rows * cols, seed);
  return matrix;
}

dsl::Sparse<float> sparse(const Parameters& parameters) {
  return graphs::to<dsl::Sparse>(bench::graph(parameters));
}

template <class Dense>
Forms running(const dsl::Plan& plan, const Dense& result) {
  const dsl::Report report = plan.explain();
  std::vector<std::string> steps;
  for (const dsl::Step& step : report.steps()) steps.push_back(step.name);
  return {{fmt::format("{}; peak_bytes {}", fmt::join(steps, ", "), report.peak_bytes()),
           [plan] { plan.run(); },
           [result] {
             return std::vector<double>(result.data(),
                                        result.data() + result.rows() * result.cols());
           }}};
}

template <class Dense>
Forms computing(const Dense& expression) {
  const auto target = dsl::eval(expression);
  target *= 0;  // what is checked must come from the plan
  return running(dsl::compile(assign(target, expression)), target);
}

Forms sddmm(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const int k = parameters.number("k");
  const auto Q = random(S.rows(), k, 1), K = random(S.cols(), k, 2);
  const auto scores = S.clone();
  return running(dsl::compile(assign(scores, (Q * K.t()).mask(S))), scores.values());
}

Forms spmm(const Parameters& parameters) {
  const auto S = sparse(parameters);
  return computing(S * random(S.cols(), parameters.number("k"), 1));
}

Forms spmm_relu(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const int k = parameters.number("k");
  const auto X = random(S.cols(), k, 1), bias = random(1, k, 2);
  return computing(relu(S * X + bias));
}

Forms attention(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const int k = parameters.number("k");
  const auto Q = random(S.rows(), k, 1), K = random(S.cols(), k, 2), V = random(S.cols(), k, 3);
  return computing(softmax((Q * K.t() / 8).mask(S)) * V);
}

Forms cg_step(const Parameters& parameters) {
  const auto A = graphs::to<dsl::Sparse>(graphs::stencil<double>(parameters.number("size")));
  const dsl::Vector<double> r(random<double>(A.rows(), 1, 1));
  const auto x = dsl::Vector<double>::zeros(A.rows()), p = r.clone();
  const dsl::Scalar<double> rr = dot(r, r);

  const auto q = A * p;
  const auto alpha = rr / dot(p, q);
  const auto next_r = r - alpha * q;
  const auto next_rr = dot(next_r, next_r);
  return running(dsl::compile(assign(x, x + alpha * p), assign(r, next_r),
                              assign(p, next_r + next_rr / rr * p), assign(rr, next_rr)),
                 x);
}

Forms dense_chain(const Parameters& parameters) {
  const int m = parameters.number("rows"), n = parameters.number("cols");
  const auto A = random(m, n, 1), B = random(m, n, 2), C = random(m, n, 3);
  return computing(row_sum(relu(hadamard(A, B) + C)));
}

}  // namespace

int main(int argc, char** argv) {
  return bench::serve(argc, argv,
                      {{"sddmm", sddmm},
                       {"spmm", spmm},
                       {"spmm_relu", spmm_relu},
                       {"attention", attention},
                       {"cg_step", cg_step},
                       {"dense_chain", dense_chain}});
}
