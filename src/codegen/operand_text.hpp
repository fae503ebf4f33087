// How a kernel names and declares its operands, on every target.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "codegen/code_writer.hpp"
#include "graph/patterns/pattern_table.hpp"
#include "ir/step.hpp"

namespace dsl::detail {

/// The kind of code that an access stands in, which decides what runs along the lanes.
enum class Context : std::uint8_t {
  scalar,    ///< no lanes
  entries,   ///< a stretch of entries
  features,  ///< columns of the row
  gathered,  ///< columns of the row that one entry names
  rows,      ///< a run of regular rows, from the `r`th on
};

struct Dimension {
  std::string_view name;
  Coordinate Access::* coordinate;
  Extent Strides::* stride;
};

inline constexpr std::array<Dimension, 2> dimensions = {
    {{"row", &Access::row, &Strides::row}, {"col", &Access::col, &Strides::col}}};

class OperandText {
 public:
  OperandText(const StepPlan& step, const PatternTable& patterns);

  /// Declares the operands that these values and stores touch, for matrix `batch`.
  void declare(CodeWriter& out, const std::vector<int>& values,
               const std::vector<const Store*>& stores, std::string_view batch) const;

  std::string_view index_type(PatternId pattern) const;

 protected:
  /// The variable that holds a stride, or "" for a stride of 1 along the lanes, which is compiled
  /// in.
  std::string stride(const Access& access, const Dimension& dimension) const;

  const StepPlan& step_;
  std::vector<std::string> names_;

 private:
  void declare_operand(CodeWriter& out, int place, const std::vector<Access>& accesses,
                       std::string_view batch) const;

  const PatternTable& patterns_;
};

}  // namespace dsl::detail
