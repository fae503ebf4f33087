// Matrices side by side, or one above another.
#include "graph/box.hpp"
#include "graph/build.hpp"
#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

void needs_one_form(const OperandCheck& check) {
  for (const Signature& part : check.operands)
    check.needs(is_sparse(part.kind) == is_sparse(check.kind()),
                "parts that are all dense or all sparse");
}

template <bool SideBySide>
Shape stacked_shape(const OperandCheck& check) {
  constexpr auto along = SideBySide ? &Shape::cols : &Shape::rows;
  constexpr auto across = SideBySide ? &Shape::rows : &Shape::cols;
  Shape shape = check.a();
  for (const Signature& part : check.operands.subspan(1)) {
    if (part.shape.*across != shape.*across) {
      check.misfit(fmt::format("the {} counts {} and {} differ", SideBySide ? "row" : "column",
                               shape.*across, part.shape.*across));
    }
    shape.batch = check.fit(shape.batch, part.shape.batch, "batch sizes");
    shape.*along = saturating_sum(shape.*along, part.shape.*along);
    if (shape.*along == max_index) check.misfit("the result would have an extent of 2^63 or more");
  }
  return shape;
}

template <bool SideBySide>
constexpr WrittenDefinition written_stack() {
  return {
      .operands = {1, std::numeric_limits<std::size_t>::max()},
      .check_kinds = needs_one_form,
      .shape = stacked_shape<SideBySide>,
      .desugar =
          [](const Desugaring& it) {
            NodeList parts;
            for (const NodeId id : it.operands) {
              if (!it.graph[id].shape.empty()) parts.push_back(id);
            }
            if (parts.size() == 1 && it.graph[parts[0]].type() == it.node.type()) return parts[0];
            return it.add({Op::stack, attr::Stacking{SideBySide}}, parts);
          },
      .pattern =
          [](const PatternInference& of) {
            PatternId pattern = of.first;
            for (std::size_t place = 1; place < of.node.operands.size(); ++place) {
              pattern = of.patterns.stacked(SideBySide ? PatternOp::beside : PatternOp::above,
                                            pattern, of.graph.operand(of.node, place).pattern);
            }
            return pattern;
          },
      .takes_empty_operands = true,
  };
}

bool is_covered_by_parts(const Graph& graph, const Node& node) {
  const std::vector<Box> boxes = stacked_boxes(graph, node);
  return boxes.front().around(boxes.back()) == Box::all_of(node.shape) &&
         std::ranges::all_of(node.operands,
                             [&](NodeId id) { return graph[id].sparse() == node.sparse(); });
}

Pulled stack_gradient(const Pullback& at) {
  const Box box = stacked_boxes(at.graph, at.node)[at.position];
  return at.moved([&](NodeId g) {
    const NodeId part = cut_broadcast(at.graph, g, box);
    return summed_to(at.graph, part, box.shape, at.operand().shape);
  });
}

}  // namespace

constinit const WrittenDefinition written::hstack = written_stack<true>();
constinit const WrittenDefinition written::vstack = written_stack<false>();

constinit const Definition core::stack{
    .operands = {1, std::numeric_limits<std::size_t>::max()},
    .is_well_formed = is_covered_by_parts,
    .flops = no_flops,
    .pullback = stack_gradient,
    .nature = Nature::arrangement,
    .name = [](const Operation& operation) -> std::string {
      return operation.get<attr::Stacking>().side_by_side ? "hstack" : "vstack";
    },
};

}  // namespace dsl::detail
