// The operands of a written operation, and the words for what is wrong with them.
#pragma once

#include <span>
#include <string>

#include "dsl/detail/operation.hpp"

namespace dsl::detail {

/// The function's name for a map, else the operation's.
std::string name_of(const WrittenOperation& operation);

struct OperandCheck {
  const WrittenOperation& operation;
  std::span<const Signature> operands;
  DType dtype = DType::f32;  ///< of the first operand; known only where kinds are checked

  template <class Wanted>
  const Wanted& get() const {
    return operation.get<Wanted>();
  }
  const Shape& a() const { return operands.front().shape; }
  const Shape& b() const { return operands[1].shape; }
  Kind kind(std::size_t position = 0) const { return operands[position].kind; }

  /// The check of the first operands alone.
  OperandCheck first(std::size_t count) const { return {operation, operands.first(count)}; }

  /// Throws `Error`, saying that the operation needs `what`, unless that `holds`.
  void needs(bool holds, std::string_view what) const;

  // These throw `ShapeError` and `IndexError`, with each operand's name and shape.
  [[noreturn]] void misfit(std::string_view cause) const;
  [[noreturn]] void out_of_range(std::string_view cause) const;

  /// What two extents broadcast to. They are `what`, such as "row counts".
  Index fit(Index x, Index y, std::string_view what) const;
  Index batch() const { return fit(a().batch, b().batch, "batch sizes"); }

  /// The shape of two operands that differ only in a batch of 1.
  Shape equal_shapes() const;

  /// The operation, each operand's name and shape, and the cause.
  std::string describe(std::string_view cause) const;
};

}  // namespace dsl::detail
