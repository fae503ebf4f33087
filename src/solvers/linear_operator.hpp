// A matrix expression that is multiplied by many times.
#pragma once

#include <span>
#include <vector>

#include "api/untyped.hpp"

namespace dsl::detail {

/// The expression, cut into *parts*, which are computed once, and a *formula* of those, which each
/// product applies without forming it. In `K + exp(t) * (U * U.t())` the parts are `K`, `exp(t)`
/// and `U`. An ordinary matrix is one part.
class LinearOperator {
 public:
  enum class Cut : bool { where_it_saves, nowhere };

  explicit LinearOperator(TermPtr matrix, Cut cut = Cut::where_it_saves);

  /// The whole of it, perhaps written another way.
  const TermPtr& matrix() const { return matrix_; }
  const std::vector<TermPtr>& parts() const { return parts_; }

  bool is_one_part() const { return formula_.empty(); }

  Untyped diagonal() const;

  /// The same expression, with one of `values` in place of each part.
  Untyped with_parts(std::span<const Untyped> values) const;

 private:
  TermPtr written_, matrix_;
  std::vector<TermPtr> parts_;
  std::vector<const Term*> formula_;  ///< operands first
};

}  // namespace dsl::detail
