// Which values of a rank's program need an exchange for only some of their elements.
#pragma once

#include "mpi/planner/rank_program.hpp"

namespace dsl::detail {

/// How a value depends on the ghosts that one round brings through one halo.
struct GhostUse {
  enum class Kind : std::uint8_t {
    other,               ///< not at all, or in any way
    arrival,             ///< it is what an exchange brings
    transposed_arrival,  ///< or the transpose of that
    in_boundary_rows,    ///< its other rows do not; this is of a thin boundary only
    in_ghost_entries,    ///< it is sparse, and its other entries do not
    in_ghost_terms,      ///< it is a product, and the terms of its other entries do not
  };

  bool is_arrival() const { return kind == Kind::arrival || kind == Kind::transposed_arrival; }

  Kind kind = Kind::other;
  const Halo* halo = nullptr;
  int round = none;
};

/// For each value of a program whose rounds are assigned.
std::vector<GhostUse> ghost_uses_in(const RankProgram& program);

/// Whether each element comes from the same position in operands that can be taken apart.
bool is_entrywise(const RankProgram& program, const LocalValue& value);

}  // namespace dsl::detail
