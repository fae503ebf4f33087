// A GPU's work on patterns.
#pragma once

#include "runtime/patterns/device_patterns.hpp"

namespace dsl::detail {

class GpuQueue;

/// What the first `cusparseCsr2cscEx2` on a GPU gave.
enum class VendorRows : std::uint8_t { unseen, sorted, unsorted };

class GpuPatterns final : public DevicePatterns {
 public:
  explicit GpuPatterns(const GpuQueue& queue) : queue_(queue) {}

  Index room_for_memos() const override;

  // Arrays.
  IndexArray counting(Index size, bool wide) const override;
  IndexArray converted(const IndexArray& indices, Index size, bool wide) const override;

  // Products.
  PatternPtr product_by_rows(const PatternRequest& request, const Pattern& a, const Pattern& b,
                             const ProductFilter& filter) const override;
  PatternPtr product_by_dots(const PatternRequest& request, const Pattern& a, const Pattern& x,
                             const ProductFilter& filter) const override;

  // Checks.
  std::optional<PatternMeasures> check_csr(Index rows, Index cols, const void* offsets,
                                           const void* columns, bool wide) const override;
  LineLengths column_lengths(const Pattern& pattern) const override;
  bool same_positions(const Pattern& a, const Pattern& b) const override;
  bool indices_are_below(const Pattern& list, Index extent) const override;

  // Derivations.
  Derived transposition(const PatternRequest& request, const Pattern& a,
                        bool with_sources) const override;
  Derived window_of(const PatternRequest& request, const Pattern& a, Index top, Index left,
                    const Band& band, bool with_sources) const override;
  Derived merged(const PatternRequest& request, PatternOp op, const Pattern& a, const Pattern& b,
                 bool with_sources) const override;
  PatternPtr united(const PatternRequest& request,
                    std::span<const Pattern* const> terms) const override;
  PatternPtr stacked(const PatternRequest& request,
                     std::span<const PlacedPattern> parts) const override;
  PatternPtr renumbered(const PatternRequest& request, const Pattern& a,
                        const Pattern& b) const override;
  IndexMapPtr index_map(const IndexMapFormula& formula, const Pattern& from, const Pattern& to,
                        const MemoryLimit& limit) const override;

  // Lists.
  void list_rows(const Pattern& pattern, const IndexArray& rows) const override;
  void list_by_formula(const PatternFormula& formula, const IndexArray& ids) const override;
  void list_first_places(const Pattern& list, const IndexArray& places) const override;
  void list_ranks(const Pattern& first_places, const IndexArray& ranks) const override;
  PatternPtr first_uses_in(const PatternRequest& request, const Pattern& list,
                           const Pattern& places) const override;

  // Joins.
  Assembly assembly(const Pattern& row_dofs, const Pattern& col_dofs,
                    const Shape& elements) const override;
  Assembly part_of_assembly(const Assembly& whole, const Pattern& list,
                            bool of_columns) const override;
  PatternPtr kronecker(const PatternRequest& request, const KroneckerFactor& a,
                       const KroneckerFactor& b, const IndexArray& from_a,
                       const IndexArray& from_b) const override;

  // Tile maps.
  TileMap tile_map(const Pattern& mask, TileSize size) const override;
  double tile_elements_per_entry(const Pattern& mask, TileSize size) const override;
  void list_first_columns(const Band& band, const IndexArray& columns) const override;

 private:
  const GpuQueue& queue_;
  mutable std::atomic<Index> room_for_memos_ = none;
  mutable std::atomic<VendorRows> vendor_rows_ = VendorRows::unseen;
};

}  // namespace dsl::detail
