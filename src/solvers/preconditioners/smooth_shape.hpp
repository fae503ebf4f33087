// What smoothing cannot reduce is constant for plain diffusion, but not once the unknowns are
// scaled, as those of a normalized Laplacian are.
#pragma once

#include <vector>

#include "solvers/preconditioners/host_matrix.hpp"

namespace dsl::detail {

/// A positive vector that a symmetric `a` nearly takes to 0. Empty if a constant one will do, or
/// if the matrix is too unlike diffusion to have one.
std::vector<double> smooth_shape(const HostMatrix& a);

}  // namespace dsl::detail
