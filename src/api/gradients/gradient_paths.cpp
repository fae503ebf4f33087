#include "api/gradients/gradient_paths.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/ops/definition.hpp"

namespace dsl::detail {
namespace {

using TermList = boost::container::small_vector<const Term*, 16>;

bool passes_gradient(const Term& term, std::size_t position) {
  const auto passes = definition_of(term.operation.op).passes_gradient;
  return passes == nullptr || passes(term.operation, position, term.operands.size());
}

/// The tree of `root`, without the trees beneath it, whose roots go to `beneath`.
GradientPaths::Tree tree_of(const Term& root, TermList& beneath) {
  GradientPaths::Tree tree;
  if (root.operation.op == WrittenOp::grad) tree.gradient_operand = root.operands.back().get();
  for (TermList pending = {&root}; !pending.empty();) {
    const Term& term = *pending.back();
    pending.pop_back();
    if (term.operation.op == WrittenOp::input) tree.tensors.push_back(&term);
    for (std::size_t position = 0; position < term.operands.size(); ++position) {
      const TermPtr& operand = term.operands[position];
      if (!passes_gradient(term, position)) continue;
      const bool is_root = !operand->operands.empty() &&
                           (operand.use_count() > 1 || operand->operation.op == WrittenOp::grad);
      (is_root ? beneath : pending).push_back(operand.get());
    }
  }
  return tree;
}

}  // namespace

std::vector<const Term*> terms_on_gradient_paths(std::vector<const Term*> roots) {
  std::unordered_set<const Term*> seen(roots.begin(), roots.end());
  for (std::size_t next = 0; next < roots.size(); ++next) {
    const Term& term = *roots[next];
    for (std::size_t position = 0; position < term.operands.size(); ++position) {
      const Term* operand = term.operands[position].get();
      if (passes_gradient(term, position) && seen.insert(operand).second) roots.push_back(operand);
    }
  }
  return roots;
}

GradientPaths::GradientPaths(std::span<const Output> outputs) {
  struct Open {
    const Term* root = nullptr;
    Tree tree;
    TermList beneath;  ///< those that are not yet in the tree
  };
  std::unordered_map<const Term*, std::size_t> places;
  boost::container::small_vector<Open, 2> stack;
  const auto open = [&](const Term* root) {
    Open& top = stack.emplace_back();
    top.root = root;
    top.tree = tree_of(*root, top.beneath);
  };
  for (const Output& output : outputs) {
    if (!places.contains(output.value.get())) open(output.value.get());
    while (!stack.empty()) {
      Open& top = stack.back();
      if (top.beneath.empty()) {
        places[top.root] = trees.size();
        trees.push_back(std::move(top.tree));
        stack.pop_back();
      } else if (const auto known = places.find(top.beneath.back()); known != places.end()) {
        top.tree.trees.push_back(known->second);
        top.beneath.pop_back();
      } else {
        open(top.beneath.back());
      }
    }
    roots.push_back(places[output.value.get()]);
  }
}

}  // namespace dsl::detail
