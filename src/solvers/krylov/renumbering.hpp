// A mesh that is numbered at random has each product wait for the cache at every entry. A plan that
// will iterate on one many times solves it in an order that keeps neighbours close.
#pragma once

#include <memory>

#include "solvers/krylov/krylov_solve.hpp"

namespace dsl::detail {

class RenumberedSystem {
 public:
  /// Null unless the operator is one sparse matrix on the CPU, which a new order would speed up.
  static std::unique_ptr<RenumberedSystem> of(const LinearSystem& given);

  /// Unknown i of the new system is `order[i]` of the given one.
  RenumberedSystem(const LinearSystem& given, const std::vector<Index>& order);

  const LinearSystem& system() const { return system_; }

  /// Before a solve: copies in the given system's values.
  void load() { load_->run(); }
  /// After one: copies out the solution.
  void store() { store_->run(); }

  Index bytes() const { return bytes_ + load_->bytes() + store_->bytes(); }

 private:
  LinearSystem system_;
  std::unique_ptr<InnerPlan> load_, store_;
  Index bytes_ = 0;
};

}  // namespace dsl::detail
