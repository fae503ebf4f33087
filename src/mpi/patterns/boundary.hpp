// The few entries of a pattern that have to do with ghosts, as small matrices of their own.
#pragma once

#include "mpi/patterns/halo.hpp"

namespace dsl::detail {

/// A pattern, and a list of the entry of a larger one that each of its own stands for.
struct SelectedEntries {
  Index bytes() const { return pattern->bytes() + sources->bytes(); }

  PatternPtr pattern, sources;
};

/// Whether most rows need no ghost, so that it pays to compute them during the exchange.
bool has_thin_boundary(const Halo& halo);

// Each takes the pattern with the halo's extended columns, and is remembered while that lives.

/// Its rows that name a ghost.
std::shared_ptr<const SelectedEntries> boundary_rows(const Pattern& extended, const Halo& halo);
/// The rows of its transpose that are ghosts.
std::shared_ptr<const SelectedEntries> ghost_columns(const Pattern& extended, const Halo& halo);

}  // namespace dsl::detail
