// How a CPU kernel reaches its operands' elements. In its loops, `e` is the entry and `c` the
// column.
#pragma once

#include <string>

#include "codegen/operand_text.hpp"
#include "ir/panels.hpp"

namespace dsl::detail {

// How far ahead of their use rows are asked for. The processor finds streams late, since they
// start again at each page.
inline constexpr Index stream_lead_bytes = 8192;

class CpuAccess : public OperandText {
 public:
  CpuAccess(const StepPlan& step, const PatternTable& patterns)
      : OperandText(step, patterns), strips_(strips_of(step)) {}

  const Strips& strips() const { return strips_; }
  /// What a strip does with a panel before its rows, and after them.
  void open_panel(CodeWriter& out, const Panel& panel) const;
  void close_panel(CodeWriter& out, const Panel& panel) const;

  const std::string& name_of(const Access& access) const { return names_[access.operand]; }

  /// An expression for a load, a noise or a band.
  std::string read(const Value& value, Context context) const;
  /// A statement.
  std::string write(const Store& store, std::string_view value, Context context) const;

  /// A statement that asks early for what a later row or entry will read through the access, or
  /// nothing if its lanes are not contiguous. `width` is the row's.
  std::string prefetch(const Access& access, Context context, Index width) const;
  /// The same for the group of entries at `e`.
  std::string prefetch_in_group(const Access& access) const;
  /// For a row that is taken one entry at a time: asks for what a later entry gathers.
  std::string prefetch_of_later_entry(const Access& access) const;
  /// As the operand is stored.
  Index element_bytes(const Access& access) const {
    return size_of(step_.operands[access.operand].dtype);
  }

  /// Whether a store may be written past the cache.
  bool may_stream(const Store& store) const;
  /// The condition under which it is.
  std::string streams(const Store& store) const {
    return names_[store.access.operand] + "_streams";
  }

  /// Whether the access reads each lane separately, in a loop over entries.
  bool gathers(const Access& access) const;

 private:
  /// An element's offset: `fixed`, plus `index` times `stride` for what runs along the lanes.
  struct Address {
    std::vector<std::string> fixed;
    std::string index;   ///< of the first lane; empty if all lanes read one element
    std::string stride;  ///< empty if it is 1
    std::string list;    ///< if `index` is a place in a list of indices: that list

    std::string sum(std::string_view last) const;
    std::string of_lane() const;
  };

  Address address(const Access& access, Context context) const;
  std::string prefetch_by_id(const Access& access, Context context) const;
  Address address_in_run(const Access& access) const;

  bool has_panel(const Access& access) const;
  bool is_written(const Panel& panel) const;
  /// The first lane's place in the access's panel.
  std::string in_panel(const Access& access) const;
  /// The call that moves a panel from or to its operand.
  std::string moving(const Panel& panel, std::string_view way) const;

  Strips strips_;
};

}  // namespace dsl::detail
