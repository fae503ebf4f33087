// Coarsening by smoothed aggregation (Vanek, Mandel and Brezina, 1996). It looks after one kind of
// vector that smoothing cannot reduce, which is all that diffusion has.
#pragma once

#include <optional>

#include "solvers/preconditioners/host_matrix.hpp"

namespace dsl::detail {

/// Sparse matrices on the host, from a coarser level and to it.
struct Transfers {
  Untyped prolongation, restriction;
};

/// Empty if no unknowns are strongly coupled, so that smoothing needs no help.
std::optional<Transfers> coarsen(const HostMatrix& a, bool is_symmetric);

}  // namespace dsl::detail
