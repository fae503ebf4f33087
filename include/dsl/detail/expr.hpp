// The expression template. It carries types and operands; all logic is in the compiled library.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <type_traits>
#include <utility>

#include "dsl/detail/term.hpp"
#include "dsl/expression.hpp"

namespace dsl::detail {

/// No type meets this, so a trailing pack of it is empty. A function with one loses overload
/// resolution to a user's template of the same name.
template <class>
concept YieldsToUsers = false;

namespace hana = boost::hana;

/// An `Argument`, as an operand.
template <class T>
struct ArgumentLeaf {
  using value_type = T;
  static constexpr Kind kind = Kind::scalar;

  Signature signature() const { return {}; }
  TermPtr term() const { return make_argument(dtype_of<T>, argument); }

  Argument argument;
};

template <class First, class... Rest>
struct FirstValueType {
  using type = typename First::value_type;
};

template <class First, class... Rest>
  requires std::is_arithmetic_v<First>
struct FirstValueType<First, Rest...> : FirstValueType<Rest...> {};

/// The element type of the first operand that is not a C++ number.
template <class... Operands>
using ElementType = typename FirstValueType<Operands...>::type;

template <WrittenOp O, Function F>
struct Apply {
  static constexpr WrittenOp op = O;
  static constexpr Function function = F;
  template <class... Operands>
  using Element = ElementType<Operands...>;
  template <class... Operands>
  static constexpr Kind kind = result_kind({O, F}, std::array{Operands::kind...});
};

/// An operation whose result type the caller chooses.
template <WrittenOp O, class T, Kind K>
struct ApplyAs {
  static constexpr WrittenOp op = O;
  static constexpr Function function = Function::copy;
  template <class...>
  using Element = T;
  template <class...>
  static constexpr Kind kind = K;
};

/// Unlike a lambda in `Expr`, this is compiled once for all operations on the same operands.
struct TermWriter {
  TermPtr operator()(const auto&... operands) const {
    std::vector<TermPtr> terms;
    terms.reserve(sizeof...(operands));
    (terms.push_back(Internals::term(operands)), ...);
    return apply(operation, std::move(terms));
  }

  const WrittenOperation& operation;
};

template <class How, class... Operands>
class Expr : public Expression<Expr<How, Operands...>, typename How::template Element<Operands...>,
                               How::template kind<Operands...>> {
 public:
  explicit Expr(const WrittenAttributes& attributes, const Operands&... operands)
      : operands_(operands...),
        operation_{How::op, How::function, attributes},
        dimensions_(result_dimensions(operation_, std::array{Internals::signature(operands)...})) {}

 private:
  friend struct Internals;

  Signature signature() const {
    return {Expr::kind, dimensions_.shape, {}, dimensions_.distribution};
  }

  TermPtr term() const { return hana::unpack(operands_, TermWriter{operation_}); }

  hana::basic_tuple<Operands...> operands_;
  WrittenOperation operation_;
  Dimensions dimensions_;
};

template <class E>
inline constexpr int node_count = 1;
template <class How, class... Operands>
inline constexpr int node_count<Expr<How, Operands...>> = (1 + ... + node_count<Operands>);

/// Past this size an expression becomes a `Lazy`, whose nodes are shared instead of copied.
inline constexpr int max_typed_nodes = 12;

template <class How, class... Operands>
auto make_expr(const WrittenAttributes& attributes, const Operands&... operands) {
  using Typed = Expr<How, Operands...>;
  if constexpr (node_count<Typed> > max_typed_nodes) {
    return Lazy<ResultOf<Typed>>(Typed(attributes, operands...));
  } else {
    return Typed(attributes, operands...);
  }
}

template <class T, class Operand>
decltype(auto) as_operand(const Operand& operand) {
  if constexpr (std::is_arithmetic_v<Operand>) {
    return ArgumentLeaf<T>{{.identity = new_identity(), .number = static_cast<double>(operand)}};
  } else {
    static_assert(std::is_same_v<typename Operand::value_type, T>,
                  "dsl: element types such as float and double do not mix; "
                  "convert one operand with .cast<T>()");
    return operand;
  }
}

template <WrittenOp O, Function F, class... Operands>
auto write_op(const WrittenAttributes& attributes, const Operands&... operands) {
  return make_expr<Apply<O, F>>(attributes, as_operand<ElementType<Operands...>>(operands)...);
}

template <Function F, class... Operands>
auto write_map(const Operands&... operands) {
  return write_op<WrittenOp::map, F>({}, operands...);
}

}  // namespace dsl::detail
