#include "graph/patterns/pattern_jobs.hpp"

#include <algorithm>

namespace dsl::detail {
namespace {

constexpr int most_filters = 6;

/// Shorter unions are built in pairs, which are remembered for later plans.
constexpr std::size_t most_paired_terms = 8;

std::optional<ProductRecipe> recipe_beneath(const PatternTable& table, PatternId id,
                                            const std::vector<bool>& built, ProductRecipe recipe,
                                            int filters) {
  const PatternFormula& formula = table[table.built_as(id)];
  const auto beneath = [&](PatternId operand) {
    const bool stops = built[operand] || filters == most_filters;
    return stops ? std::nullopt : recipe_beneath(table, operand, built, recipe, filters + 1);
  };
  switch (formula.op) {
    case PatternOp::product:
      recipe.a = formula.a;
      recipe.b_is_transposed =
          recipe.keep != no_pattern && table[formula.b].op == PatternOp::transpose;
      recipe.b = recipe.b_is_transposed ? table[formula.b].a : formula.b;
      return recipe;
    case PatternOp::tril:
      recipe.highest = std::min<Index>(recipe.highest, formula.arguments[0]);
      return beneath(formula.a);
    case PatternOp::triu:
      recipe.lowest = std::max<Index>(recipe.lowest, formula.arguments[0]);
      return beneath(formula.a);
    case PatternOp::subtract:
      if (recipe.drop != no_pattern) return {};
      recipe.drop = formula.b;
      return beneath(formula.a);
    case PatternOp::intersect: {
      if (recipe.keep != no_pattern) return {};
      // Of two products, the smaller is built to be the other's mask.
      const bool a_is_larger = table.stats(formula.a).entries > table.stats(formula.b).entries;
      const PatternId larger = a_is_larger ? formula.a : formula.b,
                      smaller = a_is_larger ? formula.b : formula.a;
      recipe.keep = smaller;
      if (const auto found = beneath(larger)) return found;
      recipe.keep = larger;
      return beneath(smaller);
    }
    default: return {};
  }
}

/// For each pattern: how many formulas need it, directly or not, for those that are `wanted`.
std::vector<int> user_counts(const PatternTable& table, const std::vector<bool>& wanted) {
  std::vector<int> users(table.size());
  for (PatternId id = table.size() - 1; id >= 0; --id) {
    if (!wanted[id] && users[id] == 0) continue;
    for (const PatternId operand : {table[id].a, table[id].b}) {
      if (operand != no_pattern) ++users[operand];
    }
  }
  return users;
}

/// The terms of a long union, down to the partial unions that something else needs.
std::vector<PatternId> terms_of(const PatternTable& table, PatternId id,
                                const std::vector<bool>& built, const std::vector<int>& users) {
  if (table[id].op != PatternOp::unite) return {};
  std::vector<PatternId> terms, pending = {table[id].a, table[id].b};
  while (!pending.empty()) {
    const PatternId next = pending.back();
    pending.pop_back();
    if (table[next].op == PatternOp::unite && !built[next] && users[next] <= 1) {
      pending.insert(pending.end(), {table[next].a, table[next].b});
    } else {
      terms.push_back(next);
    }
  }
  if (terms.size() <= most_paired_terms) return {};
  std::ranges::sort(terms);
  terms.erase(std::unique(terms.begin(), terms.end()), terms.end());
  return terms;
}

std::vector<StackedPattern> parts_of(const PatternTable& table, PatternId id,
                                     const std::vector<bool>& built) {
  const auto is_stack = [&](PatternId of) {
    return table[of].op == PatternOp::beside || table[of].op == PatternOp::above;
  };
  if (!is_stack(id)) return {};
  std::vector<StackedPattern> parts, pending = {{id, 0, 0}};
  while (!pending.empty()) {
    const StackedPattern next = pending.back();
    pending.pop_back();
    if (next.id != id && (!is_stack(next.id) || built[next.id])) {
      parts.push_back(next);
      continue;
    }
    const PatternFormula &stack = table[next.id], &first = table[stack.a];
    pending.push_back(stack.op == PatternOp::beside
                          ? StackedPattern{stack.b, next.row, next.col + first.cols}
                          : StackedPattern{stack.b, next.row + first.rows, next.col});
    pending.push_back({stack.a, next.row, next.col});
  }
  return parts;
}

std::vector<PatternId> ingredients_of(const PatternTable& table, const PatternJob& job) {
  if (!job.parts.empty()) {
    std::vector<PatternId> parts(job.parts.size());
    std::ranges::transform(job.parts, parts.rbegin(), &StackedPattern::id);
    return parts;
  }
  if (!job.terms.empty()) return {job.terms.rbegin(), job.terms.rend()};
  if (job.product) return {job.product->drop, job.product->keep, job.product->b, job.product->a};
  return {table[job.id].b, table[job.id].a};
}

}  // namespace

std::vector<PatternJob> pattern_jobs(const PatternTable& table, std::vector<bool> wanted) {
  struct Pending {
    PatternJob job;
    std::vector<PatternId> ingredients;  ///< those still to look at, from the back
  };
  std::vector<PatternJob> jobs;
  std::vector<Pending> pending;
  std::vector<bool> started(table.size());
  const std::vector<int> users = user_counts(table, wanted);
  const auto start = [&](PatternId id) {
    started[id] = wanted[id] = true;
    const PatternJob job{id,
                         recipe_beneath(table, id, wanted,
                                        {.lowest = -table[id].rows, .highest = table[id].cols}, 0),
                         terms_of(table, id, wanted, users), parts_of(table, id, wanted)};
    pending.push_back({job, ingredients_of(table, job)});
  };
  for (PatternId root = table.size() - 1; root >= 0; --root) {
    if (wanted[root] && !started[root]) start(root);
    while (!pending.empty()) {
      std::vector<PatternId>& ingredients = pending.back().ingredients;
      if (ingredients.empty()) {
        jobs.push_back(std::move(pending.back().job));
        pending.pop_back();
        continue;
      }
      const PatternId next = ingredients.back();
      ingredients.pop_back();
      if (next != no_pattern && !started[next]) start(next);
    }
  }
  return jobs;
}

}  // namespace dsl::detail
