#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "property/operations.hpp"
#include "support/tensors.hpp"

namespace sparsefuse_test::property {
namespace {

/// Enough kinds for the functions that always give a dense result, which all fuse alike.
constexpr Kinds plain_kinds = kind::scalar | kind::matrix | kind::sparse;

/// A second operand, which `a` may broadcast to or from.
Node broadcasting_partner(Draft& draft, const Node& a, Kinds kinds) {
  if (draft.dice.chance(0.12)) return draft.operand(kind::scalar, {});
  Index cells = a.shape().batch * std::max<Index>(a.rows(), 1) * std::max<Index>(a.cols(), 1);
  const auto extent_to_meet = [&](Index extent) -> Index {
    if (extent != 1 || a.is(kind::sparses)) return draft.dice.chance(0.2) ? 1 : extent;
    const Index stretched = draft.dice.chance(0.5) ? draft.extent_beside(cells) : 1;
    cells *= std::max<Index>(stretched, 1);
    return stretched;
  };
  const Index rows = extent_to_meet(a.rows()), cols = extent_to_meet(a.cols());
  const bool is_broadcast = (rows == 1 && a.rows() != 1) || (cols == 1 && a.cols() != 1);
  return draft.partner(a, is_broadcast ? kinds & ~kind::sparses : kinds, rows, cols);
}

template <Kinds Accepts, class Formula>
Operation binary(std::string name, Formula formula) {
  return {std::move(name), Accepts, [formula](Draft& draft, const Node& a) {
            const Node b = broadcasting_partner(draft, a, Accepts);
            const bool swap = draft.dice.chance(0.4);
            return write<Accepts, Accepts>(formula, swap ? b : a, swap ? a : b);
          }};
}

/// For a function that is NaN below 0. It still gets to see negative values now and then.
template <class Formula>
Operation on_magnitudes(std::string name, Formula formula) {
  return {std::move(name), kind::any, [formula](Draft& draft, const Node& a) {
            if (draft.dice.chance(0.2)) return write<kind::any>(formula, a);
            return write<kind::any>(formula,
                                    write<kind::any>([](const auto& x) { return abs(x); }, a));
          }};
}

std::optional<Node> draw_where(Draft& draft, const Node& a) {
  constexpr Kinds either = kind::matrix | kind::sparse;
  const Node condition = draft.operand(either, a.shape());
  const Node otherwise = draft.dice.chance(0.3) ? draft.operand(kind::scalar, {})
                                                : draft.operand(kind::matrix, a.shape());
  return write < either, either,
         kind::scalar | kind::matrix > ([](const auto& c, const auto& x,
                                           const auto& y) { return where(relu(c), x, y); },
                                        condition, a, otherwise);
}

/// The first call on an `Rng` makes the same mask whatever the values, so ones reveal it.
std::optional<Node> draw_dropout(Draft& draft, const Node& a) {
  const double p = draft.dice.pick({0.25, 0.5});
  const auto seed = static_cast<std::uint64_t>(draft.dice.below(1000));
  const auto ones = dsl::Batch<float>::full(a.shape().batch, a.rows(), a.cols(), 1, draft.device);
  const auto kept =
      dsl::eval({.lowering = dsl::Lowering::library}, dropout(ones, p, dsl::Rng(seed)));
  return write_expecting<kind::arrays>(
      dropout(a.expected, p, contents(kept)),
      [&](const auto& x) { return dropout(x, p, dsl::Rng(seed)); }, a);
}

/// To the other element type and back, since a program has one.
std::optional<Node> draw_cast(Draft&, const Node& a) {
  return write_expecting<kind::any>(
      rounded_to_float(a.expected),
      []<class E>(const E& x) {
        using T = typename E::value_type;
        using Other = std::conditional_t<std::is_same_v<T, float>, double, float>;
        return x.template cast<Other>().template cast<T>();
      },
      a);
}

}  // namespace

std::vector<Operation> elementwise_operations() {
  return {
      weighted(4, binary<kind::any>("a + b", [](const auto& a, const auto& b) { return a + b; })),
      weighted(2, binary<kind::any>("a - b", [](const auto& a, const auto& b) { return a - b; })),
      weighted(2, binary<kind::any>("a / b", [](const auto& a, const auto& b) { return a / b; })),
      weighted(4, binary<kind::any>("hadamard",
                                    [](const auto& a, const auto& b) { return hadamard(a, b); })),
      binary<plain_kinds>("maximum", [](const auto& a, const auto& b) { return maximum(a, b); }),
      binary<plain_kinds>("minimum", [](const auto& a, const auto& b) { return minimum(a, b); }),
      binary<plain_kinds>("pow", [](const auto& a, const auto& b) { return pow(abs(a), b); }),
      binary<plain_kinds>("a < b", [](const auto& a, const auto& b) { return a < b; }),
      binary<plain_kinds>("a <= b", [](const auto& a, const auto& b) { return a <= b; }),
      binary<plain_kinds>("a > b", [](const auto& a, const auto& b) { return a > b; }),
      binary<plain_kinds>("a >= b", [](const auto& a, const auto& b) { return a >= b; }),
      binary<plain_kinds>("equal", [](const auto& a, const auto& b) { return equal(a, b); }),
      {"where", kind::matrix | kind::sparse, draw_where},

      unary<kind::any>("number * a", [](const auto& a) { return 1.5 * a; }),
      unary<kind::any>("a / number", [](const auto& a) { return a / 3; }),
      unary<kind::any>("number - a", [](const auto& a) { return 0.25 - a; }),

      unary<kind::any>("-a", [](const auto& a) { return -a; }),
      unary<kind::any>("abs", [](const auto& a) { return abs(a); }),
      unary<kind::any>("square", [](const auto& a) { return square(a); }),
      unary<kind::any>("log1p", [](const auto& a) { return log1p(a); }),
      unary<kind::any>("tanh", [](const auto& a) { return tanh(a); }),
      unary<kind::any>("relu", [](const auto& a) { return relu(a); }),
      unary<kind::any>("elu", [](const auto& a) { return elu(a); }),
      unary<kind::any>("leaky_relu", [](const auto& a) { return leaky_relu(a, 0.125); }),
      unary<kind::any>("exp", [](const auto& a) { return exp(a); }),
      unary<kind::any>("sigmoid", [](const auto& a) { return sigmoid(a); }),
      on_magnitudes("sqrt", [](const auto& a) { return sqrt(a); }),
      on_magnitudes("log", [](const auto& a) { return log(a); }),
      on_magnitudes("rsqrt", [](const auto& a) { return rsqrt(a); }),
      {"dropout", kind::arrays, draw_dropout},
      {"cast", kind::any, draw_cast},
  };
}

}  // namespace sparsefuse_test::property
