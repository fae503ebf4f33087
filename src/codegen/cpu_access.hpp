// How a CPU kernel names its operands and reaches their elements.
#pragma once

#include <string>

#include "codegen/code_writer.hpp"
#include "graph/pattern_table.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

// How far ahead of their use rows are asked for. The processor finds streams late, since they
// start again at each page, and gathers not at all.
inline constexpr Index stream_lead_bytes = 2048;
inline constexpr Index gather_lead_bytes = 4096;

/// The kind of code that an access stands in, which decides what runs along the SIMD lanes.
enum class Context : std::uint8_t {
  scalar,    ///< no lanes; inside a loop over single entries, `e` is defined
  entries,   ///< entries e and on
  lanes,     ///< columns c and on
  gathered,  ///< columns c and on, for the single entry e
};

class CpuAccess {
 public:
  CpuAccess(const StepPlan& step, const PatternTable& patterns);

  /// Declares the operands that these values and stores touch, for matrix `batch`.
  void declare(CodeWriter& out, const std::vector<int>& values,
               const std::vector<const Store*>& stores, std::string_view batch) const;

  /// An expression for a load, a noise or a band.
  std::string read(const Value& value, Context context) const;
  /// A statement.
  std::string write(const Store& store, std::string_view value, Context context) const;

  /// A statement that asks early for what a later row or entry will read through the access, or
  /// nothing if its lanes are not contiguous. `width` is the row's.
  std::string prefetch(const Access& access, Context context, Index width) const;

  /// Whether a store may be written past the cache.
  bool may_stream(const Store& store) const;
  /// The condition under which it is.
  std::string streams(const Store& store) const {
    return names_[store.access.operand] + "_streams";
  }

  /// Whether the access reads each lane separately, in a loop over entries.
  bool gathers(const Access& access) const;

  std::string_view index_type(PatternId pattern) const;

 private:
  /// An element's offset: `fixed`, plus `index` times `stride` for what runs along the lanes.
  struct Address {
    std::vector<std::string> fixed;
    std::string index;    ///< of the first lane; empty if all lanes read one element
    std::string stride;   ///< empty if it is 1
    bool listed = false;  ///< `index` is a place in `cols`

    std::string sum(std::string_view last) const;
    std::string of_lane() const;
  };

  Address address(const Access& access, Context context) const;
  void declare_operand(CodeWriter& out, int operand, const std::vector<Access>& accesses,
                       std::string_view batch) const;

  const StepPlan& step_;
  const PatternTable& patterns_;
  std::vector<std::string> names_;
};

}  // namespace dsl::detail
