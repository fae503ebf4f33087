// The parts into which a halo divides a rank's rows of a pattern, as matrices of their own.
#pragma once

#include "mpi/patterns/halo.hpp"

namespace dsl::detail {

/// A pattern, and a list of the entry of a larger one that each of its own stands for.
struct SelectedEntries {
  Index bytes() const { return pattern->bytes() + sources->bytes(); }

  PatternPtr pattern, sources;
};

enum class PatternPart : std::uint8_t {
  boundary_rows,  ///< those of `Halo::boundary`, however the columns are numbered
  // These are of a pattern with the halo's extended columns.
  own_entries,    ///< its block of this rank's own columns
  ghost_entries,  ///< the rest, in their places
  ghost_columns,  ///< the rows of its transpose that are ghosts
};

/// It is remembered while the pattern and the halo live.
std::shared_ptr<const SelectedEntries> part_of(const PatternPtr& pattern, PatternPart part,
                                               const Halo& halo);

/// Whether so few entries are in rows that name a ghost that it costs little to compute them twice.
bool has_thin_boundary(const Halo& halo);
/// The same, of the entries that name one.
bool has_few_ghost_entries(const Halo& halo);

/// Whether a product with a dense operand of so many columns, and bytes in an element, would save
/// more by working on its own entries during the exchange than it takes to set them apart.
bool repays_splitting(const Halo& halo, Index width, Index element_bytes);

}  // namespace dsl::detail
