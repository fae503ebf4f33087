#include <algorithm>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "fixtures/tensors.hpp"
#include "property/operations.hpp"

namespace sparsefuse_test::property {
namespace {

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

Operation binary(std::string name, Kinds accepts, Node (*function)(const Node&, const Node&)) {
  return {std::move(name), accepts, [=](Draft& draft, const Node& a) {
            const Node b = broadcasting_partner(draft, a, accepts);
            return draft.dice.chance(0.4) ? function(b, a) : function(a, b);
          }};
}

template <class Formula>
Operation plain_binary(std::string name, Formula) {
  return binary(std::move(name), plain_kinds, [](const Node& a, const Node& b) {
    return write<plain_kinds, plain_kinds>(Formula{}, a, b);
  });
}

/// For a function that is NaN below 0. It still gets to see negative values now and then.
Operation on_magnitudes(std::string name, Node (*function)(const Node&)) {
  return {std::move(name), kind::any, [function](Draft& draft, const Node& a) {
            return function(draft.dice.chance(0.2) ? a : abs(a));
          }};
}

std::optional<Node> draw_where(Draft& draft, const Node& a) {
  const Node condition = draft.operand(kind::matrix | kind::sparse, a.shape());
  const Node otherwise = draft.dice.chance(0.3)
                             ? draft.operand(kind::scalar, {})
                             : draft.operand(kind::matrix | kind::sparse, a.shape());
  return where(relu(condition), a, otherwise);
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

/// The entry for a row of functions.def.
template <int Operands, oracle::Behaviour Behaves, Kinds Accepts, class Formula>
Operation tested_function(std::string name, Formula formula) {
  if constexpr (Operands == 2) {
    return plain_binary(std::move(name), formula);
  } else if constexpr (Operands == 3) {
    return unary<Accepts>(std::move(name), [=](const auto& a) { return formula(a, -0.5, 0.25); });
  } else {
    return {std::move(name), Accepts, [=](Draft& draft, const Node& a) {
              using enum oracle::Behaviour;
              if (Behaves == arc) return write<Accepts>(formula, tanh(a));
              // Differences of a huge operand would span many steps or periods, and miss the slope.
              const bool bounds =
                  (Behaves == steps || Behaves == wave || Behaves == poles) && draft.is_nudged();
              return write<Accepts>(formula, bounds ? 3.5 * tanh(a) : a);
            }};
  }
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

/// Differences cannot see the gradient through its steps, so a nudged program goes without.
template <class Narrow>
Operation rounding(std::string name, oracle::Format16 format) {
  return {std::move(name), plain_kinds, [format](Draft& draft, const Node& a) {
            if (draft.is_nudged()) return a;
            return write_expecting<plain_kinds>(
                rounded_to(format, a.expected),
                []<class E>(const E& x) {
                  return x.template cast<Narrow>().template cast<typename E::value_type>();
                },
                a);
          }};
}

}  // namespace

std::vector<Operation> elementwise_operations() {
  return {
      weighted(4, binary("a + b", kind::any, operator+)),
      weighted(2, binary("a - b", kind::any, operator-)),
      weighted(2, binary("a / b", kind::any, operator/)),
      weighted(4, binary("hadamard", kind::any, hadamard)),
      binary("maximum", plain_kinds, maximum),
      binary("minimum", plain_kinds, minimum),
      binary("a < b", plain_kinds, operator<),
      plain_binary("a <= b", [](const auto& a, const auto& b) { return a <= b; }),
      plain_binary("a > b", [](const auto& a, const auto& b) { return a > b; }),
      plain_binary("a >= b", [](const auto& a, const auto& b) { return a >= b; }),
      plain_binary("equal", [](const auto& a, const auto& b) { return equal(a, b); }),
      plain_binary("pow", [](const auto& a, const auto& b) { return pow(abs(a), b); }),
      {"where", kind::matrix | kind::sparse, draw_where},

      unary("number * a", kind::any, [](const Node& a) { return 1.5 * a; }),
      unary("a / number", kind::any, [](const Node& a) { return a / 3; }),
      unary("number - a", kind::any, [](const Node& a) { return 0.25 - a; }),

      unary<kind::any>("-a", [](const auto& a) { return -a; }),
#define TESTED_FUNCTION(name, operands, behaviour, keeps_sparse, kinds, ...) \
  tested_function<operands, oracle::Behaviour::behaviour, kinds>(            \
      #name, [](const auto&... of) { return name(of...); }),
#include "oracle/functions.def"
#undef TESTED_FUNCTION
      unary("abs", kind::any, abs),
      unary("square", kind::any, square),
      unary("tanh", kind::any, tanh),
      unary("relu", kind::any, relu),
      unary<kind::any>("leaky_relu", [](const auto& a) { return leaky_relu(a, 0.125); }),
      unary("exp", kind::any, exp),
      on_magnitudes("sqrt", sqrt),
      on_magnitudes("log", log),
      on_magnitudes("rsqrt", rsqrt),
      weighted(2, unary("as_written", kind::any, as_written)),
      {"dropout", kind::arrays, draw_dropout},
      {"cast", kind::any, draw_cast},
      rounding<dsl::bfloat16>("cast to bfloat16", oracle::bfloat16),
      rounding<dsl::half>("cast to half", oracle::half),
  };
}

}  // namespace sparsefuse_test::property
