// An expression whose type is chosen at run time, beside the value that the oracle expects of it.
#pragma once

#include <any>
#include <array>
#include <cstddef>
#include <dsl/dsl.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>

#include "oracle/reference.hpp"

namespace sparsefuse_test::property {

/// One tensor class, or a set of them.
using Kinds = unsigned;

namespace kind {

inline constexpr Kinds scalar = 1, vector = 2, matrix = 4, batch = 8, sparse = 16,
                       sparse_batch = 32;
inline constexpr Kinds batches = batch | sparse_batch;
inline constexpr Kinds sparses = sparse | sparse_batch;
inline constexpr Kinds matrices = matrix | batch | sparses;
inline constexpr Kinds arrays = vector | matrices;
inline constexpr Kinds any = scalar | arrays;

template <dsl::AnyExpression E>
inline constexpr Kinds of = 1U << static_cast<unsigned>(E::kind);
static_assert(of<dsl::Scalar<float>> == scalar && of<dsl::SparseBatch<float>> == sparse_batch);

}  // namespace kind

/// A `dsl::Lazy` of any tensor type.
class AnyLazy {
 public:
  template <dsl::AnyExpression E>
  AnyLazy(const E& expression) : AnyLazy(dsl::Lazy<dsl::ResultOf<E>>(expression)) {}

  template <class Tensor>
  AnyLazy(const dsl::Lazy<Tensor>& lazy)
      : lazy_(lazy),
        kind_(kind::of<Tensor>),
        is_double_(std::is_same_v<typename Tensor::value_type, double>) {}

  Kinds kind() const { return kind_; }
  bool is_double() const { return is_double_; }

  template <class Tensor>
  const dsl::Lazy<Tensor>& as() const {
    return std::any_cast<const dsl::Lazy<Tensor>&>(lazy_);
  }

 private:
  std::any lazy_;
  Kinds kind_;
  bool is_double_;
};

/// Calls `f<Tensor>()` for the tensor class `which`. Only those in `Accepted` are compiled.
template <class Result, class T, Kinds Accepted, class F>
Result with_tensor_class(Kinds which, const F& f) {
  if constexpr ((Accepted & kind::scalar) != 0)
    if (which == kind::scalar) return f.template operator()<dsl::Scalar<T>>();
  if constexpr ((Accepted & kind::vector) != 0)
    if (which == kind::vector) return f.template operator()<dsl::Vector<T>>();
  if constexpr ((Accepted & kind::matrix) != 0)
    if (which == kind::matrix) return f.template operator()<dsl::Matrix<T>>();
  if constexpr ((Accepted & kind::batch) != 0)
    if (which == kind::batch) return f.template operator()<dsl::Batch<T>>();
  if constexpr ((Accepted & kind::sparse) != 0)
    if (which == kind::sparse) return f.template operator()<dsl::Sparse<T>>();
  if constexpr ((Accepted & kind::sparse_batch) != 0)
    if (which == kind::sparse_batch) return f.template operator()<dsl::SparseBatch<T>>();
  throw std::logic_error("the generator drew an operand of a kind that it cannot use");
}

template <class Result, Kinds Accepted, class F>
Result with_tensor_type(bool is_double, Kinds which, const F& f) {
  return is_double ? with_tensor_class<Result, double, Accepted>(which, f)
                   : with_tensor_class<Result, float, Accepted>(which, f);
}

/// The operations and properties of inputs that a value depends on.
using Features = std::set<std::string>;

struct Node {
  bool is(Kinds kinds) const { return (lazy.kind() & kinds) != 0; }
  const oracle::Shape& shape() const { return expected.shape; }
  Index rows() const { return expected.shape.rows; }
  Index cols() const { return expected.shape.cols; }

  AnyLazy lazy;
  oracle::Reference expected;
  Features features;
};

/// Recovers the operands' types one at a time, then calls `formula` on them.
template <class T, std::array Accepted, class Formula, class... Typed>
AnyLazy call_typed(const Formula& formula, const Node* const* operands, const Typed&... typed) {
  constexpr std::size_t next = sizeof...(Typed);
  if constexpr (next == Accepted.size()) {
    return formula(typed...);
  } else {
    const AnyLazy& operand = operands[next]->lazy;
    return with_tensor_class<AnyLazy, T, Accepted[next]>(operand.kind(), [&]<class Tensor>() {
      return call_typed<T, Accepted>(formula, operands, typed..., operand.as<Tensor>());
    });
  }
}

/// As `write`, for an operation that the oracle spells differently.
template <Kinds... Accepted, class Formula, class... Nodes>
Node write_expecting(oracle::Reference expected, const Formula& formula, const Nodes&... nodes) {
  constexpr std::array accepted{Accepted...};
  const std::array operands{&nodes...};
  Features features;
  for (const Node* operand : operands)
    features.insert(operand->features.begin(), operand->features.end());
  return {operands[0]->lazy.is_double() ? call_typed<double, accepted>(formula, operands.data())
                                        : call_typed<float, accepted>(formula, operands.data()),
          std::move(expected), std::move(features)};
}

/// Applies one generic `formula` in the library and in the oracle. It is compiled for every
/// combination of the kinds accepted for each operand, so wide sets cost build time.
template <Kinds... Accepted, class Formula, class... Nodes>
Node write(const Formula& formula, const Nodes&... nodes) {
  return write_expecting<Accepted...>(formula(nodes.expected...), formula, nodes...);
}

}  // namespace sparsefuse_test::property
