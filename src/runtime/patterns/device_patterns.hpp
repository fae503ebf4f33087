// The work on patterns that a GPU does for itself. Results are stored there, and the host learns
// only counts and flags. Each function is described where the host's own is declared.
#pragma once

#include "ir/operand.hpp"
#include "runtime/patterns/derivations.hpp"
#include "runtime/patterns/joins/assembly.hpp"
#include "runtime/patterns/joins/kronecker.hpp"
#include "runtime/patterns/joins/stacks.hpp"
#include "runtime/patterns/tile_map.hpp"

namespace dsl::detail {

struct ProductFilter;

class DevicePatterns {
 public:
  virtual ~DevicePatterns() = default;

  /// How many bytes of remembered results it may hold that nothing uses.
  virtual Index room_for_memos() const = 0;

  // Arrays.
  virtual IndexArray counting(Index size, bool wide) const = 0;
  virtual IndexArray converted(const IndexArray& indices, Index size, bool wide) const = 0;

  // Products.
  virtual PatternPtr product_by_rows(const PatternRequest& request, const Pattern& a,
                                     const Pattern& b, const ProductFilter& filter) const = 0;
  virtual PatternPtr product_by_dots(const PatternRequest& request, const Pattern& a,
                                     const Pattern& x, const ProductFilter& filter) const = 0;

  // Checks.
  /// Nothing, if the caller's arrays are not those of a pattern, or may not be safe to read.
  virtual std::optional<PatternMeasures> check_csr(Index rows, Index cols, const void* offsets,
                                                   const void* columns, bool wide) const = 0;
  virtual LineLengths column_lengths(const Pattern& pattern) const = 0;
  /// Of patterns that have one size and as many entries.
  virtual bool same_positions(const Pattern& a, const Pattern& b) const = 0;
  virtual bool indices_are_below(const Pattern& list, Index extent) const = 0;

  // Derivations.
  virtual Derived transposition(const PatternRequest& request, const Pattern& a,
                                bool with_sources) const = 0;
  virtual Derived window_of(const PatternRequest& request, const Pattern& a, Index top, Index left,
                            const Band& band, bool with_sources) const = 0;
  virtual Derived merged(const PatternRequest& request, PatternOp op, const Pattern& a,
                         const Pattern& b, bool with_sources) const = 0;
  virtual PatternPtr united(const PatternRequest& request,
                            std::span<const Pattern* const> terms) const = 0;
  virtual PatternPtr stacked(const PatternRequest& request,
                             std::span<const PlacedPattern> parts) const = 0;
  virtual PatternPtr renumbered(const PatternRequest& request, const Pattern& a,
                                const Pattern& b) const = 0;
  virtual IndexMapPtr index_map(const IndexMapFormula& formula, const Pattern& from,
                                const Pattern& to, const MemoryLimit& limit) const = 0;

  // Lists. Those that return nothing fill in their last argument.
  virtual void list_rows(const Pattern& pattern, const IndexArray& rows) const = 0;
  virtual void list_by_formula(const PatternFormula& formula, const IndexArray& ids) const = 0;
  virtual void list_first_places(const Pattern& list, const IndexArray& places) const = 0;
  virtual void list_ranks(const Pattern& first_places, const IndexArray& ranks) const = 0;
  virtual PatternPtr first_uses_in(const PatternRequest& request, const Pattern& list,
                                   const Pattern& places) const = 0;

  // Joins.
  virtual Assembly assembly(const Pattern& row_dofs, const Pattern& col_dofs,
                            const Shape& elements) const = 0;
  virtual Assembly part_of_assembly(const Assembly& whole, const Pattern& list,
                                    bool of_columns) const = 0;
  /// It also fills in the element of each factor that goes into each entry.
  virtual PatternPtr kronecker(const PatternRequest& request, const KroneckerFactor& a,
                               const KroneckerFactor& b, const IndexArray& from_a,
                               const IndexArray& from_b) const = 0;

  // Tile maps.
  virtual TileMap tile_map(const Pattern& mask, TileSize size) const = 0;
  /// The mean over `sampled_strips` strips.
  virtual double tile_elements_per_entry(const Pattern& mask, TileSize size) const = 0;
  virtual void list_first_columns(const Band& band, const IndexArray& columns) const = 0;
};

/// Null for the CPU.
inline const DevicePatterns* patterns_on(Device device) {
  return device.is_cpu() ? nullptr : queue_for(device).patterns();
}

/// The first of them that is a GPU, if any is.
inline Device gpu_among(Device a, Device b) { return a.is_cpu() ? b : a; }

}  // namespace dsl::detail
