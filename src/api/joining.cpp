// Writing stacks and Kronecker products.
#include "api/indices.hpp"
#include "api/terms.hpp"
#include "dsl/ops/shapes.hpp"
#include "graph/ops/definition.hpp"
#include "graph/sizes/shapes.hpp"
#include "runtime/patterns/joins/kronecker.hpp"

namespace dsl::detail {
namespace {

/// Passes look through all of a node's operands for each one, so a longer list becomes a tree.
constexpr std::size_t most_stacked_at_once = 32;

/// The stored elements of each matrix, as a column.
TermPtr stored_column(const TermPtr& a, const Pattern* pattern) {
  if (pattern != nullptr) return apply({WrittenOp::values, attr::Entries{pattern->entries()}}, {a});
  const Shape& shape = a->type.shape;
  const bool batched = is_batch(a->type.kind);
  const TermPtr column =
      apply({WrittenOp::reshape,
             attr::Reshaping{{shape.batch, shape.rows * shape.cols, 1}, batched ? 1 : 0}},
            {a});
  return batched ? column : apply({WrittenOp::relabel, Kind::vector}, {column});
}

}  // namespace

TermPtr write_stack(WrittenOp op, std::vector<TermPtr> parts) {
  if (parts.empty()) throw ShapeError(name_of(WrittenOperation(op)) + ": there are no parts");
  while (parts.size() > most_stacked_at_once) {
    std::vector<TermPtr> stacks;
    for (std::size_t first = 0; first < parts.size(); first += most_stacked_at_once) {
      const auto group =
          std::span(parts).subspan(first, std::min(most_stacked_at_once, parts.size() - first));
      stacks.push_back(apply({op}, {group.begin(), group.end()}));
    }
    parts = std::move(stacks);
  }
  return apply({op}, std::move(parts));
}

TermPtr write_kron(const TermPtr& a, const TermPtr& b) {
  if (!is_sparse(a->type.kind) && !is_sparse(b->type.kind)) return apply({WrittenOp::kron}, {a, b});
  const std::array factors = {a, b};
  result_dimensions({WrittenOp::kron}, std::array{signature_of(*a), signature_of(*b)});
  std::array<PatternPtr, 2> patterns;
  const auto factor = [&](std::size_t side) -> KroneckerFactor {
    const Type& type = factors[side]->type;
    if (is_sparse(type.kind)) patterns[side] = pattern_of(factors[side]);
    return {patterns[side].get(), type.shape.rows, type.shape.cols};
  };
  const auto found = kronecker_pattern(factor(0), factor(1));
  // The terms keep all that was found in use, and so remembered.
  const auto leaf = [&](WrittenOp op, const PatternPtr& pattern) {
    return pattern_term(op, a->type.dtype, PatternPtr(found, pattern.get()));
  };
  const auto for_each_entry = [&](std::size_t side) {
    return apply({WrittenOp::take_rows}, {stored_column(factors[side], patterns[side].get()),
                                          leaf(WrittenOp::indices, found->elements[side])});
  };
  const TermPtr values =
      apply({WrittenOp::map, Function::multiply}, {for_each_entry(0), for_each_entry(1)});
  return apply({WrittenOp::with_values, attr::Entries{found->pattern->entries()}},
               {values, leaf(WrittenOp::pattern, found->pattern)});
}

}  // namespace dsl::detail
