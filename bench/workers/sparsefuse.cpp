// SparseFuse's worker: each operation is a compiled plan, with default options, that writes into
// a reused target. Those that must start from new operands are evaluated instead.
#include <fmt/format.h>

#include <cstddef>
#include <dsl/dsl.hpp>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "batches.hpp"
#include "decomposition_operations.hpp"
#include "graph_operations.hpp"
#include "peak_memory.hpp"
#include "plan_forms.hpp"
#include "tile_operations.hpp"
#include "worker.hpp"
#include "workloads/expressions.hpp"
#include "workloads/factorizations.hpp"
#include "workloads/gcn_epoch.hpp"
#include "workloads/graphsage_epoch.hpp"
#include "workloads/operands.hpp"

namespace {

using bench::computing;
using bench::elements_of;
using bench::entries_of;
using bench::Forms;
using bench::Parameters;
using bench::random_matrix;
using bench::running;
using bench::summary;

dsl::Sparse<float> sparse(const Parameters& parameters) {
  return graphs::to<dsl::Sparse>(bench::graph(parameters));
}

Forms sddmm(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const int k = parameters.number("k");
  const auto Q = random_matrix(S.rows(), k, 1), K = random_matrix(S.cols(), k, 2);
  const auto scores = S.clone();
  return running(dsl::compile(assign(scores, bench::sddmm(S, Q, K))), scores.values());
}

Forms spmm(const Parameters& parameters) {
  const auto S = sparse(parameters);
  return computing(bench::spmm(S, random_matrix(S.cols(), parameters.number("k"), 1)));
}

Forms spmm_relu(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const int k = parameters.number("k");
  const auto X = random_matrix(S.cols(), k, 1), bias = random_matrix(1, k, 2);
  return computing(bench::spmm_relu(S, X, bias));
}

Forms attention(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const bench::AttentionOperands operands(S.rows(), parameters.number("k"));
  return computing(bench::attention(S, operands));
}

Forms attention_backward(const Parameters& parameters) {
  const auto S = sparse(parameters);
  const bench::AttentionOperands operands(S.rows(), parameters.number("k"));
  const bench::Backward backward = bench::attention_backward(S, operands, operands.new_cotangent());
  return running(backward.plan, backward.results);
}

Forms gcn_epoch(const Parameters& /*parameters*/) {
  const bench::GcnEpoch workload;
  const dsl::Plan plan = workload.plan();
  const dsl::Report report = plan.explain();
  return {{fmt::format("on {}: {} steps; peak_bytes {}", bench::cora_name(), report.steps().size(),
                       report.peak_bytes()),
           [plan] { plan.run(); }, [workload] { return elements_of(workload.result()); }}};
}

/// Each run has new batches, whose sampling is not timed.
Forms graphsage_epoch(const Parameters& /*parameters*/) {
  const auto workload = std::make_shared<bench::GraphSageEpoch>();
  const auto batches = std::make_shared<std::vector<sampling::MiniBatch>>();
  const auto form = [&](const char* call,
                        void (*take_step)(const std::vector<dsl::Assignment>&)) -> bench::Form {
    return {fmt::format("on {}, by {}", bench::cora_name(), call),
            [=] {
              for (const sampling::MiniBatch& batch : *batches)
                take_step(workload->model.step(batch));
            },
            [=] { return workload->result(); }, [=] { *batches = workload->sampler.epoch(); }};
  };
  return {form("run", [](const auto& step) { dsl::run(step); }),
          form("compile", [](const auto& step) { dsl::compile(step).run(); })};
}

Forms cg_step(const Parameters& parameters) {
  const auto A = graphs::to<dsl::Sparse>(graphs::stencil<double>(parameters.number("size")));
  const dsl::Vector<double> r(random_matrix<double>(A.rows(), 1, 1));
  const auto x = dsl::Vector<double>::zeros(A.rows()), p = r.clone();
  const dsl::Scalar<double> rr = dot(r, r);

  const bench::CgStep step(A, r, p, rr);
  return running(dsl::compile(assign(x, x + step.alpha * p), assign(r, step.next_r),
                              assign(p, step.next_p), assign(rr, step.next_rr)),
                 x);
}

/// An operand and a result. What is derived from a pattern is remembered while that pattern lives,
/// so every timed run needs a new operand.
template <class Result>
struct FreshRun {
  explicit FreshRun(graphs::Csr<double> arrays) : input(std::move(arrays)) {}

  void renew() {
    result = Result();
    operand = dsl::Sparse<double>();
    operand = graphs::to<dsl::Sparse>(input);
  }

  graphs::Csr<double> input;
  dsl::Sparse<double> operand;
  Result result;
};

/// With 32-bit indices.
double csr_bytes(const dsl::Sparse<double>& matrix) {
  return static_cast<double>(12 * matrix.nnz() + 4 * (matrix.rows() + 1));
}

std::string describe_peak(std::optional<double> peak_bytes, double needed_bytes) {
  constexpr double target = 1.3;
  if (!peak_bytes) return "peak memory not measured";
  const double ratio = *peak_bytes / needed_bytes;
  return fmt::format("peak memory {:.2f} x result and operand (<= {} {})", ratio, target,
                     ratio <= target ? "met" : "MISSED");
}

Forms spgemm(const Parameters& parameters) {
  const auto fresh =
      std::make_shared<FreshRun<dsl::Sparse<double>>>(bench::graph<double>(parameters));
  const auto run = [fresh] { fresh->result = bench::spgemm(fresh->operand); };

  // Only the first product shows its needs: later ones reuse pooled memory.
  const bench::PeakMemory memory;
  fresh->renew();
  const std::optional<double> peak_bytes = memory.during(run);
  return {{describe_peak(peak_bytes, csr_bytes(fresh->operand) + csr_bytes(fresh->result)), run,
           [fresh] { return entries_of(fresh->result); }, [fresh] { fresh->renew(); }}};
}

Forms spgemm_reused(const Parameters& parameters) {
  const auto A = graphs::to<dsl::Sparse>(bench::graph<double>(parameters));
  const auto C = dsl::eval(bench::spgemm(A));
  C.values() *= 0;  // what is checked must come from the plan
  const dsl::Plan plan = dsl::compile(assign(C, bench::spgemm(A)));
  return {{summary(plan.explain()), [plan] { plan.run(); }, [C] { return entries_of(C); }}};
}

Forms triangles(const Parameters& parameters) {
  const auto fresh = std::make_shared<FreshRun<double>>(bench::lower_triangle(parameters));
  fresh->renew();
  return {{summary(dsl::explain(bench::triangle_count(fresh->operand))),
           [fresh] { fresh->result = bench::triangle_count(fresh->operand).value(); },
           [fresh] { return std::vector{fresh->result}; }, [fresh] { fresh->renew(); }}};
}

Forms dense_chain(const Parameters& parameters) {
  const int m = parameters.number("rows"), n = parameters.number("cols");
  const auto A = random_matrix(m, n, 1), B = random_matrix(m, n, 2), C = random_matrix(m, n, 3);
  return computing(bench::dense_chain(A, B, C));
}

Forms symmetrize(const Parameters& parameters) {
  const auto A = random_matrix(parameters.number("n"), parameters.number("n"), 1);
  return computing(bench::symmetrize(A));
}

/// With an `Info` it writes its target directly. Without one it may throw, so it must hold its
/// result back until every matrix is known to be good.
template <bench::Factorization factorization>
Forms batched(const Parameters& parameters) {
  const int count = parameters.number("count"), n = parameters.number("n");
  const auto A = batches::to<dsl::Batch>(bench::input_for(factorization, count, n), n);
  const auto form = [&A](const std::string& name, const auto& expression) -> bench::Form {
    const auto target = dsl::Batch<double>::zeros(A.batch_size(), A.rows(), A.cols());
    const dsl::Plan plan = dsl::compile(assign(target, expression));
    const dsl::Index size = A.batch_size() * A.rows() * A.cols();
    return {name + ": " + summary(plan.explain()), [plan] { plan.run(); },
            [target, size] { return std::vector<double>(target.data(), target.data() + size); }};
  };
  dsl::Info info;
  return {form("with Info", bench::factorize(factorization, A, info)),
          form("throwing", bench::factorize(factorization, A))};
}

}  // namespace

int main(int argc, char** argv) {
  bench::Operations operations = bench::graph_operations();
  operations.merge(bench::decomposition_operations());
  operations.merge(bench::tile_operations());
  operations.insert({{"sddmm", sddmm},
                     {"spmm", spmm},
                     {"spmm_relu", spmm_relu},
                     {"attention", attention},
                     {"attention_backward", attention_backward},
                     {"gcn_epoch", gcn_epoch},
                     {"graphsage_epoch", graphsage_epoch},
                     {"cg_step", cg_step},
                     {"spgemm", spgemm},
                     {"spgemm_reused", spgemm_reused},
                     {"triangles", triangles},
                     {"dense_chain", dense_chain},
                     {"symmetrize", symmetrize},
                     {"cholesky", batched<bench::Factorization::cholesky>},
                     {"inverse", batched<bench::Factorization::inverse>}});
  return bench::serve(argc, argv, operations);
}
