// The terms of a product over a semiring, or of its gradient, for the CPU's built-in kernels.
#pragma once

#include "ir/element_types.hpp"
#include "ir/monoids.hpp"
#include "runtime/cpu/built_in/built_in.hpp"

namespace dsl::detail {

/// The stored elements of one matrix. A sparse one's are at (entry, 0).
template <class T>
struct StoredElements {
  StoredElements(const BoundOperand& operand, Index batch)
      : data(operand.as<T>() + batch * operand.layout.batch),
        row(operand.layout.row),
        col(operand.layout.col) {}

  struct Position {
    Index i, j;
  };
  T& operator[](Position at) const { return data[at.i * row + at.j * col]; }

  T* data;
  Index row, col;
};

/// `term(at_a, at_b, at_result)` takes the positions of the three elements that a term joins.
template <class T, class Reduce, class Combine>
struct CombinedTerms {
  using Position = typename StoredElements<T>::Position;
  using Combiner = Reduce;
  static constexpr bool reads_result = false;

  CombinedTerms(const Choice& /*choice*/, Operands operands, Index batch)
      : a(operands[0], batch), b(operands[1], batch) {}
  T operator()(Position at_a, Position at_b, Position /*at_result*/) const {
    return Combine::combine(a[at_a], b[at_b]);
  }

  StoredElements<T> a, b;
};

template <class T, class Combine>
struct ChosenTerms {
  using Position = typename StoredElements<T>::Position;
  using Combiner = prelude::Sum;
  static constexpr bool reads_result = true;

  ChosenTerms(const Choice& choice, Operands operands, Index batch)
      : a(operands[0], batch),
        b(operands[1], batch),
        keys{{{operands[2], batch}, {operands[3], batch}, {operands[4], batch}}},
        own(choice.place_of(Choice::Key::own_factor)),
        other(choice.place_of(Choice::Key::other_factor)),
        of_extreme(choice.terms.monoid != Monoid::sum),
        picks(choice.picks) {}
  T operator()(Position at_a, Position at_b, Position at_result) const {
    const std::array key = {keys[0][at_a], keys[1][at_b], keys[2][at_result]};
    return prelude::chosen_term<Combine>(a[at_a] * b[at_b], key[own], key[other],
                                         key[3 - own - other], of_extreme, picks);
  }

  StoredElements<T> a, b;
  std::array<StoredElements<T>, 3> keys;
  std::size_t own, other;
  bool of_extreme, picks;
};

/// Calls `body` with a 0 of the element type and a `std::type_identity` of the kernel's terms.
template <class Body>
void with_terms(const built_in::SemiringProduct& kernel, DType dtype, const Body& body) {
  const SemiringTerms& terms = kernel.choice.terms;
  with_compute_type(dtype, [&]<class T>(T zero) {
    with_combiner(terms.combine, [&]<class Combine>(Combine) {
      if (kernel.chooses) return body(zero, std::type_identity<ChosenTerms<T, Combine>>());
      with_combiner(terms.monoid, [&]<class Reduce>(Reduce) {
        if constexpr (!std::is_same_v<Reduce, prelude::Peak>)
          body(zero, std::type_identity<CombinedTerms<T, Reduce, Combine>>());
      });
    });
  });
}

/// Sums are kept in double. An extreme is one of its terms, and needs no more digits than they
/// have.
template <class T, class TermsOf>
using TotalOf =
    std::conditional_t<std::is_same_v<typename TermsOf::Combiner, prelude::Sum>, double, T>;

}  // namespace dsl::detail
