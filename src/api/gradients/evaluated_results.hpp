// The evaluated tensors in a loss, by what they were computed from.
#pragma once

#include <map>
#include <memory>

#include "api/gradients/history.hpp"

namespace dsl::detail {

class EvaluatedResults {
 public:
  /// Those that `value`, which must outlive this, could pass a gradient to.
  explicit EvaluatedResults(const TermPtr& value);

  /// One that was computed from `operand` as it is now, or null.
  const Term* computed_from(const Term& operand) const;

 private:
  struct Reading {
    Box box;
    Time at = 0;
    const Term* result = nullptr;
  };

  std::multimap<std::weak_ptr<History>, Reading, std::owner_less<>> readings_;
};

}  // namespace dsl::detail
