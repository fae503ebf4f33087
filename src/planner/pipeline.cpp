// The passes, in order.
#include "planner/pipeline.hpp"

#include <algorithm>
#include <array>

#include "graph/verify.hpp"
#include "planner/cost.hpp"
#include "planner/desugar.hpp"
#include "planner/fusion/fusion.hpp"
#include "planner/lowering/steps.hpp"
#include "planner/memory/arena.hpp"
#include "planner/rules/product_parts.hpp"
#include "planner/rules/row_updates.hpp"
#include "planner/rules/rules.hpp"

namespace dsl::detail {
namespace {

/// From this many operations and stored values in a run, `automatic` generates kernels.
constexpr double compiling_pays_from_work = 65536;

/// Reports list it with the rules, though every plan does it.
const Rule hoist_workspace{"hoist-workspace",
                           "queries and workspaces leave the batch loop and the run loop", exact,
                           nullptr};

bool hoists_setup(const StepPlan& step) { return !step.setup.empty(); }

struct RewritePass {
  std::string_view name;
  std::vector<const Rule*> rules;
  decltype(&Rewriter::run) run = &Rewriter::run;
};

/// Where nothing fuses, writing a product out would only add steps.
std::vector<const Rule*> rules_for_messages(Lowering lowering) {
  if (lowering == Lowering::library) return {};
  return {&rules::elementwise_messages};
}

std::vector<RewritePass> rewrite_passes(Lowering lowering) {
  using namespace rules;
  return {
      // First, or a chain would be ordered for all of its rows.
      {"taken rows", {&take_rows_early}},
      {"algebra",
       {&fold_transpose, &take_rows_early, &take_rows_late, &diagonal_scales_sparse,
        &order_product_chain}},
      // A part of an implicit matrix is one too, once it is taken from the terms.
      {"parts", {&push_part}},
      {"implicit matrices",
       {&distribute_product, &push_sum_through_product, &split_fill, &expand_square},
       &Rewriter::run_from_outputs},
      {"solves", {&inverse_to_solve}},
      {"broadcasts",
       {&drop_fence, &norm_as_sums, &diagonal_scales_dense, &outer_product_as_broadcast}},
      {"messages", rules_for_messages(lowering)},
      {"selections",
       {&fold_transpose, &mask_reads_sparse, &push_mask, &masked_product_to_sddmm,
        &mask_sparse_product, &push_part, &push_values}},
      // A mask changes which order of a chain is cheapest, and which operand is gathered.
      {"masked products", {&push_part, &fold_transpose, &order_product_chain}},
      {"masked sums", {&sum_masked_product}},
      {"order", {&settle_order, &expand_segment_softmax}},
      {"tiles", {&stream_tiles, &share_repeated_factor}},
      {"kernel forms",
       {&accumulate_long_sums, &fold_transpose, &choose_kernel_form, &pack_gathered_operand}},
      {"transposed products", {&scatter_transposed_product, &map_in_product_order}},
      {"checks", {&collect_checks}},
  };
}

double work_in_run(const Graph& graph, std::span<const NodeId> outputs) {
  const std::vector<double> entries = nominal_entries(graph.patterns);
  double work = 0;
  for (const NodeId id : graph.reachable(outputs)) {
    const Node& node = graph[id];
    if (node.operands.empty() || node.view()) continue;
    const double values = stored_values(node.shape, node.pattern, entries);
    // BLAS would do a dense product's arithmetic as fast, so only its passes over memory count.
    if (node.op() == Op::tall_product || node.op() == Op::gram) {
      work += values + element_bound(graph.operand(node).shape);
    } else {
      work += values + (node.op() == Op::product ? 0 : flops_of(graph, node, entries));
    }
  }
  return work;
}

/// More than a fifth of them.
bool fusing_saves_steps(const Graph& graph, std::span<const NodeId> outputs) {
  const auto steps = [&](Fusing fusing) {
    return fuse_nodes(graph, outputs, fusing).groups.size();
  };
  return 5 * steps(Fusing::where_it_pays) < 4 * steps(Fusing::never);
}

void choose_lowering(Schedule& schedule, Lowering asked) {
  schedule.asked = schedule.lowering = asked;
  if (asked != Lowering::automatic) return;
  const Graph& graph = schedule.program.graph;
  const auto is_tiled = [&](NodeId id) { return graph[id].op() == Op::tiles; };
  // However little a run does, many runs repay fusing its steps.
  const bool small =
      work_in_run(graph, schedule.rewritten) < compiling_pays_from_work &&
      std::ranges::none_of(graph.reachable(schedule.rewritten), is_tiled) &&
      (schedule.program.use == Use::once || !fusing_saves_steps(graph, schedule.rewritten));
  schedule.lowering = small ? Lowering::library : Lowering::jit;
  if (small) schedule.reason = "too little work to repay a compile";
}

/// Those that a report or an error may show. What only the passes between saw is not among them.
std::vector<NodeId> reported_nodes(const Schedule& schedule) {
  std::vector<NodeId> nodes = schedule.rewritten;
  std::ranges::copy_if(schedule.core_nodes, std::back_inserter(nodes),
                       [](NodeId id) { return id >= 0; });
  for (const StepPlan& step : schedule.steps)
    nodes.insert(nodes.end(), step.nodes.begin(), step.nodes.end());
  for (const Check& check : schedule.checks) nodes.push_back(check.codes_node);
  return nodes;
}

}  // namespace

Schedule plan_schedule(Program planned, Lowering lowering, bool rewrite) {
  Schedule schedule;
  Program& program = schedule.program = std::move(planned);
  Graph& graph = program.graph;
  Rewriter rewriter(program, lowering);
  const std::vector<NodeId> written =
      rewrite ? take_parts_of_factors(program.written, graph.patterns, program.outputs)
              : program.outputs;
  if (written != program.outputs) rewriter.record(rules::take_part_of_factors);

  // A backward pass mirrors its forward pass, so that is first put in its cheapest order.
  const auto before_differentiating = [&](std::vector<NodeId> values) {
    if (!rewrite) return values;
    values = rewriter.run(std::array{&rules::take_rows_early}, values);
    values = rewriter.run(std::array{&rules::push_part, &rules::take_rows_early,
                                     &rules::take_rows_late, &rules::order_product_chain},
                          values);
    return rewriter.run(rules_for_messages(lowering), values);
  };
  schedule.core_nodes = desugar(program.written, written, graph, before_differentiating);
  std::vector<ValueType> types;
  for (const NodeId id : written) {
    types.push_back(program.written[id].type());
    schedule.desugared.push_back(schedule.core_nodes[id]);
  }
  std::vector<NodeId> outputs = schedule.desugared;
  verify(graph, types, outputs, Stage::desugared, "desugar");
  for (std::size_t index = 0; rewrite && index < outputs.size(); ++index) {
    const Rewritten rows = changed_rows(program, index, outputs[index]);
    if (!rows) continue;
    outputs[index] = *rows;
    types[index] = graph[*rows].type();
    rewriter.record(rules::update_taken_rows);
  }

  const std::vector<RewritePass> as_written = {
      {"order",
       {&rules::drop_fence, &rules::norm_as_sums, &rules::settle_order,
        &rules::expand_segment_softmax}},
      {"kernel forms",
       {&rules::accumulate_long_sums, &rules::choose_kernel_form, &rules::collect_checks}}};
  const std::vector<RewritePass> passes = rewrite ? rewrite_passes(lowering) : as_written;
  for (const RewritePass& pass : passes) {
    outputs = (rewriter.*pass.run)(pass.rules, outputs);
    verify(graph, types, outputs, &pass == &passes.back() ? Stage::lowered : Stage::rewriting,
           pass.name);
  }
  schedule.rewritten = outputs;
  schedule.firings = rewriter.firings();
  schedule.checks = rewriter.checks;

  choose_lowering(schedule, lowering);
  plan_steps(schedule);
  if (const auto count = std::ranges::count_if(schedule.steps, hoists_setup); rewrite && count > 0)
    schedule.firings.push_back({&hoist_workspace, static_cast<int>(count)});
  assign_arena_slots(schedule);
  schedule.steps = std::vector(schedule.steps);  // a copy has no spare room, at any depth
  schedule.buffers.shrink_to_fit();
  graph.patterns.finish();
  schedule.machine = program.machine;
  for (std::size_t index = 0; index < outputs.size(); ++index)
    schedule.results.push_back({types[index].pattern, program.targets[index].has_value()});
  program.written.finish(program.term_nodes);
  graph.finish(reported_nodes(schedule));
  return schedule;
}

std::vector<std::string_view> rule_names() {
  std::vector<std::string_view> names = {rules::take_part_of_factors.name,
                                         rules::update_taken_rows.name};
  for (const RewritePass& pass : rewrite_passes(Lowering::jit)) {
    for (const Rule* rule : pass.rules) {
      if (!rule->name.empty() && std::ranges::count(names, rule->name) == 0) {
        names.push_back(rule->name);
      }
    }
  }
  return names;
}

}  // namespace dsl::detail
