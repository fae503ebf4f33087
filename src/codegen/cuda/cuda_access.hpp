// How a GPU kernel reaches its operands' elements. `i` is the row, `c` a position along the
// features or entries, and `j` the row that `entry` names.
#pragma once

#include <string>

#include "codegen/operand_text.hpp"

namespace dsl::detail {

class CudaAccess : public OperandText {
 public:
  using OperandText::OperandText;

  /// An expression for a load, a noise or a band: a slice of `positions`, or one number.
  std::string read(int value, Context context, std::string_view positions) const;
  /// A statement.
  std::string write(const Store& store, std::string_view value, Context context,
                    std::string_view positions) const;

 private:
  /// An element's offset: `fixed`, plus `index` times `stride` for what runs along the positions.
  struct Address {
    std::string fixed;   ///< empty if it is 0
    std::string index;   ///< empty if all positions read one element
    std::string stride;  ///< empty if it is 1

    std::string element() const;
  };

  Address address(const Access& access, Context context) const;
  /// The template argument that says so, if every row of features is known to be aligned.
  std::string_view alignment(const Access& access, Context context) const;
  std::string pointer(const Access& access, const Address& at) const;
};

}  // namespace dsl::detail
