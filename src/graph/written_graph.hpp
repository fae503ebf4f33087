// An expression as the user wrote it, with its patterns as formulas and its sizes as symbols.
#pragma once

#include "dsl/detail/operation.hpp"
#include "graph/basic_graph.hpp"

namespace dsl::detail {

struct WrittenNode {
  WrittenOperation operation;  ///< `without_extents`, as those are in the shape and the corner
  DType dtype = DType::f32;
  Extents shape;
  PatternId pattern = no_pattern;
  NodeList operands = {};
  Extents corner = {0, 0, 0};  ///< of a block

  WrittenOp op() const { return operation.op; }
  template <class Wanted>
  const Wanted& get() const {
    return operation.get<Wanted>();
  }
  ValueType type() const { return {dtype, shape, pattern}; }

  bool is(Function function) const {
    return op() == WrittenOp::map && operation.function == function;
  }
  bool sparse() const { return pattern != no_pattern; }
  bool scalar() const { return !sparse() && shape.single(); }

  std::size_t hash() const;
  void substitute(const SymbolValues& values) {
    values.substitute(shape);
    values.substitute(corner);
  }
  bool operator==(const WrittenNode&) const = default;
};

class WrittenGraph : public BasicGraph<WrittenNode> {
 public:
  /// Adds the node, with its pattern inferred if it is `sparse`.
  NodeId add_inferring(PatternTable& patterns, WrittenNode node, bool sparse);
};

/// Attributes as plain numbers, for keys.
attr::Words words_of(const WrittenAttributes& attributes);

/// The attributes with 0 in place of each extent of the result, and of a block's corner.
WrittenAttributes without_extents(const WrittenAttributes& attributes);

}  // namespace dsl::detail
