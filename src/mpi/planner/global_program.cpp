#include "mpi/planner/global_program.hpp"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>
#include <map>
#include <unordered_map>

#include "api/capture.hpp"
#include "api/tensors/tensors.hpp"
#include "dsl/errors.hpp"
#include "planner/desugar.hpp"
#include "planner/rules/rules.hpp"
#include "runtime/solvers/solver.hpp"

namespace dsl::detail {
namespace {

/// Unlike `Capture`, it tells leaves apart by identity and never by address, as a rank with no rows
/// has no addresses.
class GlobalCapture {
 public:
  GlobalCapture(GlobalProgram& global, const Ranks& ranks)
      : global_(global), program_(global.schedule.program), ranks_(ranks) {}

  void capture() {
    for (const Output& output : global_.outputs) {
      list_terms(output.value);
      if (output.target) note_tensor(*output.target);
    }
    // The inputs' patterns come first, so that their ids are their slots.
    program_.graph.patterns.widen_patterns_that_may_exceed(most_narrow_entries);
    program_.graph.avoids_sparse_products = true;
    for (const TermPtr* term : terms_) {
      if ((*term)->operands.empty() && is_sparse((*term)->type.kind)) pattern_slot(**term);
    }
    for (const TermPtr* term : terms_) nodes_[term->get()] = add_node(*term);
    for (const Output& output : global_.outputs) {
      program_.outputs.push_back(nodes_[output.value.get()]);
      program_.targets.emplace_back();
      global_.labels.targets.push_back(output.target ? output.target->name : "");
      note(output.target != nullptr, output.target && output.target->array.shard);
    }
  }

 private:
  /// Operands first.
  void list_terms(const TermPtr& root) {
    if (!nodes_.try_emplace(root.get()).second) return;
    for (std::vector<std::pair<const TermPtr*, std::size_t>> path = {{&root, 0}}; !path.empty();) {
      const TermPtr* term = path.back().first;
      if (const std::size_t next = path.back().second++; next == (*term)->operands.size()) {
        terms_.push_back(term);
        path.pop_back();
      } else if (const TermPtr& operand = (*term)->operands[next];
                 nodes_.try_emplace(operand.get()).second) {
        path.emplace_back(&operand, 0);
      }
    }
  }

  void note(const auto&... facts) { (boost::hash_combine(global_.fingerprint, facts), ...); }

  void note_tensor(const Term& tensor) {
    const std::string_view name = name_or(tensor, "an operand");
    if (const auto& shard = tensor.array.shard) {
      if (tensor.ranks != &ranks_)
        throw Error(fmt::format("{} is distributed over another communicator than others", name));
      global_.interned(shard->partitioning.get());
      note(shard->partitioning->cuts(), shard->entries);
    }
    const Device device = tensor.array.device;
    if (tensor.type.kind == Kind::scalar && device.is_cpu()) return;
    if (has_device_ && device != global_.device) {
      throw DeviceError(fmt::format("{} is on {}, but other operands are on {}", name,
                                    to_string(device), to_string(global_.device)));
    }
    global_.device = device;
    has_device_ = true;
    note(device.is_cpu());
  }

  PatternId pattern_slot(const Term& leaf) {
    const Shard* const shard = leaf.array.shard.get();
    const PatternPtr& whole = leaf.array.pattern;
    const auto [found, is_new] = pattern_slots_.try_emplace(
        {shard != nullptr, shard != nullptr ? shard->pattern->identity() : whole->identity()},
        std::ssize(global_.patterns));
    if (!is_new) return found->second;
    global_.patterns.push_back({shard != nullptr ? shard->pattern : nullptr, whole});
    PatternTable& table = program_.graph.patterns;
    const Shape& shape = leaf.type.shape;
    const Index entries = shard != nullptr ? shard->entries : whole->entries();
    const bool wide = needs_wide_indices(shape.cols, entries);
    return whole && whole->is_list()
               ? table.input_list(shape.rows, shape.cols, wide)
               : table.input(shape.rows, shape.cols, size_class(entries), wide);
  }

  Index input_slot(const TermPtr& tensor) {
    note_tensor(*tensor);
    const Origin& origin = tensor->array.origin;
    const Shape& shape = tensor->type.shape;
    const auto [found, is_new] = input_slots_.try_emplace(
        {static_cast<Index>(origin.identity), origin.values ? 1 : 0, origin.first.batch,
         origin.first.rows, origin.first.cols, shape.batch, shape.rows, shape.cols},
        std::ssize(global_.inputs));
    if (is_new) {
      global_.inputs.push_back(tensor);
      program_.input_types.push_back(tensor->type.dtype);
    }
    return found->second;
  }

  Index argument_slot(const TermPtr& argument) {
    const auto [found, is_new] =
        argument_slots_.try_emplace(argument->argument.identity, std::ssize(global_.arguments));
    if (is_new) {
      global_.arguments.push_back(argument);
      global_.labels.numbers.push_back(argument->argument.number);
      if (const auto* solver =
              dynamic_cast<const IterativeSolver*>(argument->argument.solver.get()))
        note(solver->fingerprint());
    }
    return found->second;
  }

  NodeId add_leaf(const TermPtr& leaf) {
    const WrittenOp op = leaf->operation.op;
    const PatternId pattern = is_sparse(leaf->type.kind) ? pattern_slot(*leaf) : no_pattern;
    const Index slot = op == WrittenOp::input  ? input_slot(leaf)
                       : pattern != no_pattern ? pattern
                                               : argument_slot(leaf);
    return program_.written.add(
        {{op, attr::Slot{slot}}, compute_type(leaf->type.dtype), leaf->type.shape, pattern});
  }

  NodeId add_node(const TermPtr& term) {
    const auto& [dtype, kind, shape] = term->type;
    note(term->operation.op, term->operation.function, dtype, shape.batch, shape.rows, shape.cols);
    NodeList operands;
    for (const TermPtr& operand : term->operands) operands.push_back(nodes_[operand.get()]);
    const NodeId id =
        operands.empty() ? add_leaf(term) : add_written_node(program_, *term, operands);
    if (!term->name.empty()) global_.labels.names.try_emplace(id, term->name);
    return id;
  }

  GlobalProgram& global_;
  Program& program_;
  const Ranks& ranks_;
  bool has_device_ = false;
  std::vector<const TermPtr*> terms_;
  std::unordered_map<const Term*, NodeId> nodes_;
  std::map<std::pair<bool, std::uint64_t>, PatternId> pattern_slots_;
  std::map<std::array<Index, 8>, Index> input_slots_;
  std::map<std::uint64_t, Index> argument_slots_;
};

}  // namespace

GlobalProgram::GlobalProgram(std::span<const Output> written, const Ranks& ranks, bool reorders)
    : outputs(written) {
  GlobalCapture(*this, ranks).capture();
  Program& program = schedule.program;
  Rewriter rewriter(program, Lowering::automatic);
  // A diagonal is the one sparse factor that a distributed sparse matrix takes, and as a scaling.
  const auto rewritten = [&](std::vector<NodeId> values) {
    values = rewriter.run(std::array{&rules::diagonal_scales_sparse}, values);
    return reorders ? rewriter.run(std::array{&rules::order_product_chain}, values) : values;
  };
  schedule.core_nodes = desugar(program.written, program.outputs, program.graph, rewritten);
  for (const NodeId id : program.outputs) schedule.desugared.push_back(schedule.core_nodes[id]);
  schedule.rewritten = rewritten(schedule.desugared);
  schedule.firings = rewriter.firings();
  was_reordered =
      std::ranges::count(schedule.firings, &rules::order_product_chain, &Firing::rule) > 0;
}

const Partitioning* GlobalProgram::interned(const Partitioning* partitioning) {
  if (partitioning == nullptr) return nullptr;
  for (const Partitioning* known : partitionings_) {
    if (*known == *partitioning) return known;
  }
  return partitionings_.emplace_back(partitioning);
}

}  // namespace dsl::detail
