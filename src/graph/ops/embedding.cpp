#include "graph/ops/embedding.hpp"

#include <cstring>

#include "graph/build.hpp"
#include "graph/ops/definition.hpp"
#include "support/overloaded.hpp"

namespace dsl::detail {
namespace {

attr::Words words_in(const Attributes& attributes) {
  return match(
      attributes,
      [](const Strides& at) -> attr::Words { return {at.offset, at.batch, at.row, at.col}; },
      [](const attr::Count& count) -> attr::Words {
        return {count.of.batch, count.of.rows, count.of.cols};
      },
      [](const attr::Corner& at) -> attr::Words {
        return {at.first.batch, at.first.rows, at.first.cols};
      },
      [](const attr::Realignment& by) -> attr::Words {
        return {by.transposed ? 1 : 0, by.row, by.col};
      },
      [](attr::None) { return attr::Words{}; },
      []<class Plain>(const Plain& plain) {
        attr::Words words = {};
        static_assert(std::has_unique_object_representations_v<Plain>);
        std::memcpy(words.data(), &plain, sizeof(Plain));
        return words;
      });
}

void set_from(const attr::Words& words, Attributes& attributes) {
  const Extents first_three = {words[0], words[1], words[2]};
  std::visit(
      [&]<class Wanted>(Wanted& wanted) {
        if constexpr (std::is_same_v<Wanted, Strides>) {
          wanted = {words[0], words[1], words[2], words[3]};
        } else if constexpr (std::is_same_v<Wanted, attr::Count> ||
                             std::is_same_v<Wanted, attr::Corner>) {
          wanted = {first_three};
        } else if constexpr (std::is_same_v<Wanted, attr::Realignment>) {
          wanted = {words[0] != 0, words[1], words[2]};
        } else if constexpr (!std::is_empty_v<Wanted>) {
          std::memcpy(static_cast<void*>(&wanted), words.data(), sizeof(Wanted));
        }
      },
      attributes);
}

/// The builders keep the graph in the form that rules expect, whatever the extents now are.
NodeId desugar_embedding(const Desugaring& it) {
  Graph& graph = it.graph;
  const WrittenNode& node = it.node;
  Operation operation = embedded_in(node.operation);
  NodeList operands = it.operands;
  if (node.sparse()) operands.pop_back();
  if (operation.op == Op::checked && graph[operands.back()].op() == Op::info) {
    operation.attributes = graph[operands.back()].operation.attributes;
    operands.pop_back();
  }
  const auto has_nothing = [&](NodeId id) { return graph[id].shape.empty(); };
  if (std::ranges::any_of(operands, has_nothing)) {
    const double value =
        operation.op == Op::reduce ? identity_of(operation.get<Reduction>().monoid) : 0;
    return constant(graph, node.dtype, value, node.shape, node.pattern);
  }

  const auto at_own_pattern = [&](NodeId id) {
    return node.sparse() ? at_pattern(graph, id, node.pattern, node.shape) : id;
  };
  if (operation.op == Op::map)
    return elementwise(graph, operation.function, operands, node.shape, node.pattern);
  if (operation.op == Op::transpose) return at_own_pattern(transposed(graph, it.a()));
  if (operation == Operation{Op::sample} ||
      (operation == Operation{Op::realign} && graph[it.a()].shape == node.shape))
    return at_own_pattern(it.a());
  if (operation.op == Op::reduce && node.shape == graph[it.a()].shape &&
      node.pattern == graph[it.a()].pattern)
    return it.a();
  if (definition_of(operation.op).nature == Nature::view && operation.op != Op::result)
    return view_of(graph, operation, it.a(), node.shape, node.pattern);
  return it.add(operation, operands);
}

}  // namespace

WrittenOperation embedding_of(const Operation& operation) {
  WrittenOperation embedding{WrittenOp::core, operation.function, words_in(operation.attributes)};
  embedding.core_op = static_cast<std::uint8_t>(operation.op);
  embedding.order = static_cast<std::uint8_t>(operation.order);
  return embedding;
}

Operation embedded_in(const WrittenOperation& embedding) {
  Operation operation(static_cast<Op>(embedding.core_op), embedding.function);
  operation.order = static_cast<Order>(embedding.order);
  set_from(embedding.get<attr::Words>(), operation.attributes);
  return operation;
}

// A dense constant has one operand that it does not read, so that it is not taken for a leaf.
constinit const WrittenDefinition written::core{
    .operands = {1, max_index},
    .check_kinds = [](const OperandCheck& check) { check.needs(false, "a pass to write it"); },
    .shape = shape_of_first,
    .desugar =
        [](const Desugaring& it) {
          const Operation operation = embedded_in(it.node.operation);
          return definition_of(operation.op).operands.most == 0 ? it.add(operation, {})
                                                                : desugar_embedding(it);
        },
    .pattern = [](const PatternInference& of) { return of.last; },
    .takes_empty_operands = true,
    .mixes_types = true,
};

}  // namespace dsl::detail
