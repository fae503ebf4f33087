#include "graph/written_graph.hpp"

#include <boost/container_hash/hash.hpp>
#include <cstring>

#include "graph/ops/definition.hpp"

namespace dsl::detail {

attr::Words words_of(const WrittenAttributes& attributes) {
  return std::visit(
      []<class Given>(const Given& given) {
        attr::Words words = {};
        if constexpr (!std::is_empty_v<Given>) {
          static_assert(std::has_unique_object_representations_v<Given> &&
                        sizeof(Given) <= sizeof(words));
          std::memcpy(words.data(), &given, sizeof(Given));
        }
        return words;
      },
      attributes);
}

WrittenAttributes without_extents(const WrittenAttributes& attributes) {
  if (std::holds_alternative<attr::Block>(attributes)) return attr::Block{};
  if (std::holds_alternative<attr::Entries>(attributes)) return attr::Entries{};
  if (std::holds_alternative<attr::Matrices>(attributes)) return attr::Matrices{};
  if (const auto* to = std::get_if<attr::Reshaping>(&attributes))
    return attr::Reshaping{{}, to->as_batch};
  if (const auto* split = std::get_if<attr::Sequences>(&attributes))
    return attr::Sequences{0, split->heads};
  return attributes;
}

std::size_t WrittenNode::hash() const {
  std::size_t hash = boost::hash_range(operands.begin(), operands.end());
  for (const Index word : words_of(operation.attributes)) boost::hash_combine(hash, word);
  for (const Extent& extent : {shape.batch, shape.rows, shape.cols, corner.rows, corner.cols})
    boost::hash_combine(hash, extent.hash());
  boost::hash_combine(hash, operation.op);
  boost::hash_combine(hash, operation.function);
  return hash;
}

NodeId WrittenGraph::add_inferring(PatternTable& patterns, WrittenNode node, bool sparse) {
  node.operation.attributes = without_extents(node.operation.attributes);
  const PatternInference inference{patterns, *this, node, operand(node).pattern,
                                   (*this)[node.operands.back()].pattern};
  node.pattern = sparse ? definition_of(node.op()).pattern(inference) : no_pattern;
  return add(node);
}

}  // namespace dsl::detail
