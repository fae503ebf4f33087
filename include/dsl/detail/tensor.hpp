// What the six tensor classes share.
#pragma once

#include <string_view>
#include <type_traits>
#include <utility>

#include "dsl/detail/expr.hpp"
#include "dsl/detail/tensor_calls.hpp"
#include "dsl/lazy.hpp"

namespace dsl {
namespace detail {

template <class Tensor, class E>
constexpr void check_assignable() {
  static_assert(std::is_same_v<typename E::value_type, typename Tensor::value_type>,
                "dsl: element types such as float and double do not mix; "
                "convert the value with .cast<T>()");
  static_assert(is_sparse(Tensor::kind) || !is_sparse(E::kind),
                "dsl: a sparse value cannot be written to a dense target; use .dense()");
  static_assert(!is_sparse(Tensor::kind) || is_sparse(E::kind),
                "dsl: a dense value cannot be written to a sparse target; use .mask(target)");
}

/// A shared handle to storage: a copy shares it and `clone()` does not. As with `std::span`,
/// a const handle may write.
template <class Derived, class T, Kind K>
class Tensor : public Expression<Derived, T, K> {
 public:
  /// A tensor with no elements; for a scalar, 0.
  Tensor() : term_(default_tensor(dtype_of<T>, K)) {}

  /// Runs an expression into new storage.
  template <ExpressionOf<T, K> E>
    requires(!std::is_base_of_v<Tensor, E>)
  Tensor(const E& expression) : term_(evaluate(Internals::term(expression))) {}

  /// Converts among scalar, vector and matrix, if the shape allows. A tensor's storage is shared.
  template <RelabelsTo<T, K> E>
  explicit Tensor(const E& other) : term_(relabelled(other)) {}

  Tensor(const Tensor&) = default;  // no move: a handle is never empty
  Tensor& operator=(const Tensor&) & = default;

  /// Where the storage is.
  Device device() const { return term_->array.device; }
  /// The first element; for a sparse tensor, the first stored value.
  T* data() const {
    if (term_->operation.op != WrittenOp::input || term_->array.shard)
      check_in_memory("data()", *term_);
    return reinterpret_cast<T*>(term_->array.data);
  }

  /// A copy with storage of its own.
  Derived clone() const { return Internals::wrap<Derived>(cloned(term_)); }
  /// This tensor if it is on `device`, else a copy there.
  Derived to(Device device) const { return Internals::wrap<Derived>(moved_to(term_, device)); }
  /// The same storage, with a name for reports and errors.
  Derived named(std::string_view name) const {
    return Internals::wrap<Derived>(with_name(*term_, name));
  }

  /// Runs `value` into this storage, at once. It may read this tensor.
  template <AnyExpression E>
  const Derived& copy_from(const E& value) const {
    check_assignable<Derived, E>();
    write_in_place(term_, Internals::term(value));
    return static_cast<const Derived&>(*this);
  }

  /// Adds in place, at once.
  template <class E>
    requires Mixable<Derived, E>
  const Derived& operator+=(const E& value) const {
    return update<Function::add>(value);
  }

  /// Subtracts in place, at once.
  template <class E>
    requires Mixable<Derived, E>
  const Derived& operator-=(const E& value) const {
    return update<Function::subtract>(value);
  }

  /// Scales in place, at once.
  template <ScalarLike E>
  const Derived& operator*=(const E& factor) const {
    return update<Function::multiply>(factor);
  }

  /// Divides in place, at once.
  template <class E>
    requires Mixable<Derived, E>
  const Derived& operator/=(const E& divisor) const {
    return update<Function::divide>(divisor);
  }

 protected:
  explicit Tensor(TermPtr term) : term_(std::move(term)) {}

  static Type type_with(Index batch, Index rows, Index cols) {
    return {dtype_of<T>, K, {batch, rows, cols}};
  }

  const TermPtr& term() const { return term_; }

  T& element(Index k, Index i, Index j) const {
    return *static_cast<T*>(element_address(*term_, k, i, j));
  }

  template <class Part>
  Part part(WrittenOp op, const WrittenAttributes& attributes) const {
    return Internals::wrap<Part>(part_of(*term_, {op, attributes}, Part::kind));
  }

 private:
  friend struct Internals;

  Signature signature() const { return {K, term_->type.shape, term_->name, term_->distribution}; }

  template <Function F, class E>
  const Derived& update(const E& value) const {
    return copy_from(write_map<F>(static_cast<const Derived&>(*this), value));
  }

  template <class E>
  static TermPtr relabelled(const E& other) {
    if constexpr (std::is_base_of_v<ResultOf<E>, E>) {
      return part_of(*Internals::term(other), {WrittenOp::relabel, K}, K);
    } else {
      return evaluate(Internals::term(Lazy<Derived>(other)));
    }
  }

  TermPtr term_;
};

/// A pointer that can be viewed as `T`: to const, the view is read-only.
template <class T>
struct ViewPointer {
  ViewPointer(std::nullptr_t) {}
  ViewPointer(T* pointer) : address(pointer) {}
  ViewPointer(const T* pointer) : address(pointer), read_only(true) {}

  const T* address = nullptr;
  bool read_only = false;
};

}  // namespace detail

/// One of the six tensor classes.
template <class E>
concept AnyTensor = AnyExpression<E> && std::is_base_of_v<ResultOf<E>, E>;

}  // namespace dsl
