// Coarsening by smoothed aggregation (Vanek, Mandel and Brezina, 1996). It takes constant vectors
// to be the ones that smoothing cannot reduce, as they are for diffusion.
#pragma once

#include <vector>

#include "solvers/preconditioners/host_matrix.hpp"

namespace dsl::detail {

/// Groups of unknowns that are strongly coupled, each of which becomes one coarse unknown.
struct Aggregates {
  static constexpr Index in_none = -1;  ///< smoothing alone finds such an unknown

  std::vector<Index> of_unknown;
  Index count = 0;
};

Aggregates aggregate(const HostMatrix& a);

/// The sparse matrix that interpolates from the aggregates: 1 on each, after a step of Jacobi's
/// method on the strong couplings.
Untyped smoothed_prolongation(const HostMatrix& a, const Aggregates& aggregates);

}  // namespace dsl::detail
