// What a traced function did. Playing it writes the same operations on new inputs, with no Python.
#pragma once

#include <optional>

#include "operation.hpp"

namespace dsl::detail::python {

/// The result of an earlier step.
struct Slot {
  std::size_t step;
};

class Tape {
 public:
  using Operand = std::variant<Slot, Item>;

  // Each adds a step.
  /// The name is for reports and errors.
  void add_input(std::size_t position, std::string name);
  void add_operation(std::string_view name, std::vector<Operand> operands);
  /// The function read this fact of an earlier result, so the rest holds only if it is the same.
  void add_guard(Slot of, std::string fact, std::string expected);

  /// The results of the steps `wanted`, or nothing if a guard fails.
  std::optional<Items> play(std::span<const Item* const> inputs,
                            std::span<const std::size_t> wanted) const;

 private:
  struct Input {
    std::size_t position;
    std::string name;
  };
  struct Call {
    const Operations::value_type* operation;
    std::vector<Operand> operands;
  };
  struct Guard {
    Slot of;
    std::string fact, expected;
  };

  std::vector<std::variant<Input, Call, Guard>> steps_;
};

/// "shape", "ndim", "dtype", "kind", "storage" or "value", as a text that tells its values apart.
std::string fact_about(const Item& item, std::string_view fact);

/// A value gets the name, unless that is empty.
Item named_input(const Item& input, const std::string& name);

}  // namespace dsl::detail::python
