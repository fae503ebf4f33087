// The passes, in order.
#include "planner/pipeline.hpp"

#include <algorithm>
#include <array>

#include "graph/verify.hpp"
#include "planner/cost.hpp"
#include "planner/desugar.hpp"
#include "planner/lowering/hoisting.hpp"
#include "planner/lowering/steps.hpp"
#include "planner/memory/arena.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// From this many operations and stored values in a run, `automatic` generates kernels.
constexpr double compiling_pays_from_work = 65536;

struct RewritePass {
  std::string_view name;
  std::vector<const Rule*> rules;
  decltype(&Rewriter::run) run = &Rewriter::run;
};

std::vector<RewritePass> rewrite_passes() {
  using namespace rules;
  return {
      {"algebra", {&fold_transpose, &diagonal_scales_sparse, &order_product_chain}},
      // A part of an implicit matrix is one too, once it is taken from the terms.
      {"parts", {&push_part}},
      {"implicit matrices",
       {&distribute_product, &push_sum_through_product, &split_fill, &expand_square},
       &Rewriter::run_from_outputs},
      {"solves", {&inverse_to_solve}},
      {"broadcasts",
       {&drop_fence, &norm_as_sums, &diagonal_scales_dense, &outer_product_as_broadcast}},
      {"selections",
       {&fold_transpose, &mask_reads_sparse, &push_mask, &masked_product_to_sddmm,
        &mask_sparse_product, &push_part, &push_values}},
      // A mask changes which order of a chain is cheapest, and which operand is gathered.
      {"masked products", {&push_part, &fold_transpose, &order_product_chain}},
      {"masked sums", {&sum_masked_product}},
      {"order", {&settle_order}},
      {"kernel forms",
       {&accumulate_long_sums, &fold_transpose, &choose_kernel_form, &pack_gathered_operand,
        &collect_checks}},
  };
}

double work_in_run(const Graph& graph, std::span<const NodeId> outputs) {
  const std::vector<double> entries = nominal_entries(graph.patterns);
  double work = 0;
  for (const NodeId id : graph.reachable(outputs)) {
    const Node& node = graph[id];
    if (node.operands.empty() || node.view()) continue;
    const double values = stored_values(node.shape, node.pattern, entries);
    // A dense product goes to BLAS either way.
    work += values + (node.op() == Op::product ? 0 : flops_of(graph, node, entries));
  }
  return work;
}

void choose_lowering(Schedule& schedule, Lowering asked) {
  schedule.asked = schedule.lowering = asked;
  if (asked != Lowering::automatic) return;
  const bool small =
      work_in_run(schedule.program.graph, schedule.rewritten) < compiling_pays_from_work;
  schedule.lowering = small ? Lowering::library : Lowering::jit;
  if (small) schedule.reason = "too little work to repay a compile";
}

}  // namespace

Schedule plan_schedule(Program program, Lowering lowering, bool rewrite) {
  Schedule schedule;
  schedule.program = std::move(program);
  Graph& graph = schedule.program.graph;
  std::vector<NodeId>& written = schedule.program.outputs;
  schedule.program.written = written;
  Rewriter rewriter(graph, schedule.program.input_layouts);
  if (rewrite) written = rewriter.run(std::array{&rules::take_part_of_factors}, written);

  std::vector<NodeId> outputs = desugar(graph, written);
  verify(graph, written, outputs, "desugar");
  schedule.desugared = outputs;

  const std::vector<RewritePass> as_written = {
      {"order", {&rules::drop_fence, &rules::norm_as_sums, &rules::settle_order}},
      {"kernel forms",
       {&rules::accumulate_long_sums, &rules::choose_kernel_form, &rules::collect_checks}}};
  for (const RewritePass& pass : rewrite ? rewrite_passes() : as_written) {
    outputs = (rewriter.*pass.run)(pass.rules, outputs);
    verify(graph, written, outputs, pass.name);
  }
  schedule.rewritten = outputs;
  schedule.firings = rewriter.firings();
  schedule.checks = rewriter.checks;

  choose_lowering(schedule, lowering);
  plan_steps(schedule);
  list_hoisted_setup(schedule, rewrite);
  assign_arena_slots(schedule);
  return schedule;
}

std::vector<std::string_view> rule_names() {
  std::vector<std::string_view> names = {rules::take_part_of_factors.name};
  for (const RewritePass& pass : rewrite_passes()) {
    for (const Rule* rule : pass.rules) {
      if (!rule->name.empty() && std::ranges::count(names, rule->name) == 0) {
        names.push_back(rule->name);
      }
    }
  }
  return names;
}

}  // namespace dsl::detail
