// The operations that Python writes, by their names. Each gives NumPy's meaning to some of the
// library's, which have the shape rules and the gradients.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "items.hpp"

namespace dsl::detail::python {

/// Each accessor throws a `TypeError` that names the operation.
class Arguments {
 public:
  Arguments(std::string_view operation, std::span<const Item* const> items)
      : name(operation), items_(items) {}

  std::size_t size() const { return items_.size(); }
  const Item& operator[](std::size_t place) const { return *items_[place]; }
  bool is_none(std::size_t place) const { return items_[place]->is<None>(); }

  /// A number becomes a weak value of no dimensions, and integers a copy in `double`.
  Value value(std::size_t place) const;
  /// The same, for one that must have at least so many.
  Value array(std::size_t place, Index least_rank) const;
  Index integer(std::size_t place) const { return as<Index>(place, "a whole number"); }
  bool flag(std::size_t place) const { return integer(place) != 0; }
  double number(std::size_t place) const;
  const std::string& text(std::size_t place) const { return as<std::string>(place, "a string"); }
  /// A one-dimensional array of integers, none of them negative.
  Indices indices(std::size_t place) const;
  /// One whole number, or a tuple of them.
  Dims integers(std::size_t place) const;
  /// The place of a string among `names`.
  std::size_t choice(std::size_t place, std::initializer_list<std::string_view> names) const;

  template <class T>
  const T& as(std::size_t place, std::string_view wanted) const {
    const T* found = items_[place]->get_if<T>();
    if (found == nullptr) refuse(place, wanted);
    return *found;
  }

  std::string_view name;

 private:
  [[noreturn]] void refuse(std::size_t place, std::string_view wanted) const;

  std::span<const Item* const> items_;
};

using Operation = std::function<Item(const Arguments&)>;
using Operations = std::map<std::string, Operation, std::less<>>;

/// Throws `Error` if there is none.
const Operations::value_type& operation_named(std::string_view name);

// The families.
Operations elementwise_operations();
Operations reduction_operations();
Operations shape_operations();
Operations indexing_operations();
Operations structure_operations();
Operations solver_operations();
Operations gradient_operations();
Operations factory_operations();

}  // namespace dsl::detail::python
