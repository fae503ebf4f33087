// How patterns are to be built. One that is part of a product's is built without the whole.
#pragma once

#include <optional>
#include <vector>

#include "graph/patterns/pattern_table.hpp"

namespace dsl::detail {

/// The positions (i, j) of `a * b` that are in `keep`, are not in `drop`, and have
/// `lowest <= j - i <= highest`.
struct ProductRecipe {
  PatternId a = no_pattern;
  PatternId b = no_pattern;
  bool b_is_transposed = false;  ///< the right factor is the transpose of `b`; only with `keep`
  PatternId keep = no_pattern;
  PatternId drop = no_pattern;
  Index lowest = 0;
  Index highest = 0;
};

/// A part of a stack, and the position of its corner.
struct StackedPattern {
  PatternId id;
  Index row, col;
};

struct PatternJob {
  PatternId id;
  // Without any of these, the pattern's own formula says how.
  std::optional<ProductRecipe> product;
  std::vector<PatternId> terms = {};  ///< of a long union, whose partial unions are never built
  std::vector<StackedPattern> parts = {};  ///< likewise of a stack; each row meets them in order
};

/// The `wanted` patterns and their ingredients, each after its own. Masks and triangles go into
/// the product beneath them, unless that is built anyway.
std::vector<PatternJob> pattern_jobs(const PatternTable& table, std::vector<bool> wanted);

}  // namespace dsl::detail
