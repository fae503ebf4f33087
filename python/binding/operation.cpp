#include "operation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "graph/sizes/shapes.hpp"
#include "ids.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

constexpr std::array<std::string_view, 4> numpy_names = {"float32", "float64", "bfloat16",
                                                         "float16"};

std::string described(const Item& item) {
  if (const auto* value = item.get_if<Value>())
    return fmt::format("a {} array of shape {}", numpy_name(value->dtype()),
                       dims_text(value->dims));
  if (const auto* ids = item.get_if<Ids>())
    return fmt::format("an array of integers of shape {}", dims_text(ids->dims));
  if (const auto* whole = item.get_if<Index>()) return fmt::to_string(*whole);
  if (const auto* number = item.get_if<double>()) return fmt::format("the float {}", *number);
  if (const auto* text = item.get_if<std::string>()) return fmt::format("'{}'", *text);
  return item.is<None>() ? "None" : "something else";
}

/// Bools that are only picked or rearranged are still bools.
Operation keeping_weakness(Operation rearrange) {
  return [rearrange = std::move(rearrange)](const Arguments& arguments) -> Item {
    Item result = rearrange(arguments);
    const auto *given = arguments[0].get_if<Value>(), *made = result.get_if<Value>();
    if (given == nullptr || made == nullptr || !given->is_weak) return result;
    return Value{made->term, made->dims, true};
  };
}

}  // namespace

std::string_view numpy_name(DType dtype) { return numpy_names.at(static_cast<std::size_t>(dtype)); }

DType dtype_named(std::string_view name) {
  const auto* const found = std::ranges::find(numpy_names, name);
  if (found != numpy_names.end()) return static_cast<DType>(found - numpy_names.begin());
  throw TypeError(fmt::format("elements are {}, and not {}", fmt::join(numpy_names, " or "), name));
}

std::string dims_text(const Dims& dims) {
  return fmt::format("({}{})", fmt::join(dims, ", "), dims.size() == 1 ? "," : "");
}

Index count_of(std::span<const Index> dims) {
  Index count = 1;
  for (const Index extent : dims) count = saturating_product(count, extent);
  return count;
}

Value Arguments::value(std::size_t place) const {
  const Item& item = *items_[place];
  if (item.is<Index>() || item.is<double>())
    return {number_term(DType::f64, number(place)), {}, true};
  const auto* ids = item.get_if<Ids>();
  if (ids == nullptr) return as<Value>(place, "an array or a number");
  const TermPtr copy = dense_filled(type_for(DType::f64, ids->dims), 0, cpu());
  std::ranges::copy(elements_of(*ids), reinterpret_cast<double*>(copy->array.data));
  return {copy, ids->dims};
}

Value Arguments::array(std::size_t place, Index least_rank) const {
  Value found = value(place);
  if (found.rank() >= least_rank) return found;
  throw ShapeError(fmt::format("{}: needs {} or more dimensions, and got the shape {}", name,
                               least_rank, dims_text(found.dims)));
}

double Arguments::number(std::size_t place) const {
  const auto* whole = items_[place]->get_if<Index>();
  return whole != nullptr ? static_cast<double>(*whole) : as<double>(place, "a number");
}

Indices Arguments::indices(std::size_t place) const {
  const auto& ids = as<Ids>(place, "an array of integers");
  if (ids.rank() == 1) return list_of(ids);
  throw ShapeError(fmt::format("{}: the indices have the shape {}, and must have one dimension",
                               name, dims_text(ids.dims)));
}

Dims Arguments::integers(std::size_t place) const {
  constexpr std::string_view wanted = "a whole number or a tuple of them";
  if (const auto* one = items_[place]->get_if<Index>()) return {*one};
  Dims all;
  for (const Item& each : as<Items>(place, wanted)) {
    if (!each.is<Index>()) refuse(place, wanted);
    all.push_back(*each.get_if<Index>());
  }
  return all;
}

std::size_t Arguments::choice(std::size_t place,
                              std::initializer_list<std::string_view> names) const {
  const auto* const found = std::ranges::find(names, text(place));
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  throw Error(fmt::format("{}: '{}' is none of '{}'", name, text(place), fmt::join(names, "', '")));
}

void Arguments::refuse(std::size_t place, std::string_view wanted) const {
  throw TypeError(fmt::format("{}: needs {}, and got {}", name, wanted, described(*items_[place])));
}

const Operations::value_type& operation_named(std::string_view name) {
  static const Operations all = [] {
    Operations merged;
    for (const auto family :
         {elementwise_operations, reduction_operations, shape_operations, indexing_operations,
          structure_operations, solver_operations, gradient_operations, factory_operations})
      merged.merge(family());
    for (const char* each : {"getitem", "take_rows", "take_cols", "reshape", "transpose",
                             "swapaxes", "squeeze", "dense", "tril", "triu", "detach"})
      merged.at(each) = keeping_weakness(merged.at(each));
    return merged;
  }();
  const auto found = all.find(name);
  if (found == all.end()) throw Error(fmt::format("no operation is named {}", name));
  return *found;
}

}  // namespace dsl::detail::python
