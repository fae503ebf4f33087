#include "graph/pattern_jobs.hpp"

#include <algorithm>
#include <array>

namespace dsl::detail {
namespace {

constexpr int most_filters = 6;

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
      recipe.highest = std::min(recipe.highest, formula.arguments[0]);
      return beneath(formula.a);
    case PatternOp::triu:
      recipe.lowest = std::max(recipe.lowest, formula.arguments[0]);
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

std::array<PatternId, 4> ingredients_of(const PatternTable& table, const PatternJob& job) {
  if (job.product) return {job.product->a, job.product->b, job.product->keep, job.product->drop};
  return {table[job.id].a, table[job.id].b, no_pattern, no_pattern};
}

}  // namespace

std::vector<PatternJob> pattern_jobs(const PatternTable& table, std::vector<bool> wanted) {
  std::vector<PatternJob> jobs, pending;
  std::vector<bool> started(table.size());
  const auto start = [&](PatternId id) {
    started[id] = wanted[id] = true;
    pending.push_back(
        {id, recipe_beneath(table, id, wanted,
                            {.lowest = -table[id].rows, .highest = table[id].cols}, 0)});
  };
  for (PatternId root = table.size() - 1; root >= 0; --root) {
    if (wanted[root] && !started[root]) start(root);
    while (!pending.empty()) {
      const std::array ingredients = ingredients_of(table, pending.back());
      const auto* missing = std::ranges::find_if(
          ingredients, [&](PatternId id) { return id != no_pattern && !started[id]; });
      if (missing != ingredients.end()) {
        start(*missing);
      } else {
        jobs.push_back(pending.back());
        pending.pop_back();
      }
    }
  }
  return jobs;
}

}  // namespace dsl::detail
