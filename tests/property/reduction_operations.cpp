#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

/// The entry for a product with one of `others`, on either side.
Operation product(std::string name, Kinds accepts, Kinds others) {
  return {std::move(name), accepts, [others](Draft& draft, const Node& a) {
            const Index free = draft.extent_beside(a.shape().batch * std::max(a.rows(), a.cols()));
            return draft.dice.chance(0.6) ? a * draft.partner(a, others, a.cols(), free)
                                          : draft.partner(a, others, free, a.rows()) * a;
          }};
}

std::optional<Node> draw_times_vector(Draft& draft, const Node& a) {
  return a * draft.operand(kind::vector, {1, a.cols(), 1});
}

std::optional<Node> draw_dot(Draft& draft, const Node& a) {
  const auto formula = [](const auto& x, const auto& y) { return dot(x, y); };
  constexpr Kinds single = kind::vector | kind::matrix | kind::sparse;
  return a.is(single) ? write<single, single>(formula, a, draft.operand(single, a.shape()))
                      : write<kind::batches, kind::batches>(
                            formula, a, draft.operand(kind::batches, a.shape()));
}

}  // namespace

std::vector<Operation> reduction_operations() {
  constexpr Kinds dense = kind::arrays & ~kind::sparses;
  return {
      weighted(5, product("dense times dense", dense, dense)),
      weighted(5, product("dense times sparse", dense, kind::sparses)),
      weighted(12, product("sparse times dense", kind::sparses, dense)),
      weighted(6, product("sparse times sparse", kind::sparses, kind::sparses)),
      weighted(2, {"times vector", kind::matrices, draw_times_vector}),
      {"dot", kind::arrays, draw_dot},
      unary("sum", kind::arrays, sum),
      unary("mean", kind::arrays, mean),
      unary("max", kind::arrays, max),
      unary<kind::arrays>("min", [](const auto& a) { return min(a); }),
      unary("norm", kind::arrays, norm),
      unary("row_norm", kind::arrays, row_norm),
      weighted(3, unary("row_sum", kind::arrays, row_sum)),
      unary<kind::arrays>("row_max", [](const auto& a) { return row_max(a); }),
      unary<kind::arrays>("row_mean", [](const auto& a) { return row_mean(a); }),
      unary<kind::arrays>("col_mean", [](const auto& a) { return col_mean(a); }),
      unary<kind::arrays>("row_min", [](const auto& a) { return row_min(a); }),
      unary<kind::arrays>("col_max", [](const auto& a) { return col_max(a); }),
      unary<kind::arrays>("col_min", [](const auto& a) { return col_min(a); }),
      unary<kind::arrays>("row_logsumexp", [](const auto& a) { return row_logsumexp(a); }),
      unary<kind::matrices>("trace", [](const auto& a) { return trace(a); }),
      unary("col_sum", kind::arrays, col_sum),
      weighted(5, unary<kind::batches>("batch_sum", [](const auto& a) { return batch_sum(a); })),
      weighted(4, unary<kind::matrices>("softmax", [](const auto& a) { return softmax(a); })),
      weighted(2,
               unary<kind::matrices>("log_softmax", [](const auto& a) { return log_softmax(a); })),
  };
}

}  // namespace sparsefuse_test::property
