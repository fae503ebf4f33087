// Operations that broadcast their operands: elementwise functions, masks and products.
#include <fmt/format.h>

#include <algorithm>

#include "heads.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

using Values = boost::container::small_vector<Value, 3>;

std::span<Value> all_of(Values& values) { return {values.data(), values.size()}; }

Values operands_of(const Arguments& arguments) {
  Values values;
  for (std::size_t place = 0; place < arguments.size(); ++place)
    values.push_back(arguments.value(place));
  return values;
}

/// The library broadcasts only dense rows and columns.
void densify_stretched(Values& values) {
  for (Value& value : values) {
    const Shape& own = value.term->type.shape;
    const bool is_stretched =
        value.is_sparse() && std::ranges::any_of(values, [&](const Value& of) {
          const Shape& other = of.term->type.shape;
          return (own.rows == 1 && other.rows != 1) || (own.cols == 1 && other.cols != 1);
        });
    if (is_stretched) value = densified(value);
  }
}

/// Of operands that have one element type.
Value broadcast(const WrittenOperation& operation, Values values, std::string_view call) {
  const Index rank = std::ranges::max(values, {}, &Value::rank).rank();
  if (rank > 1) std::ranges::transform(values, values.begin(), as_row);
  if (operation.op == WrittenOp::map) densify_stretched(values);
  Dims leading = broadcast_leading(all_of(values), call);
  std::vector<TermPtr> terms(values.size());
  std::ranges::transform(values, terms.begin(), &Value::term);
  return with_leading(std::move(leading), apply(operation, std::move(terms)),
                      rank == 0   ? Each::number
                      : rank == 1 ? Each::vector
                                  : Each::matrix);
}

/// `write` is elementwise.
template <class Write>
Value keeping_heads(Values values, const Write& write) {
  if (!broadcast_by_heads(all_of(values))) return write(values);
  const Index rank = std::ranges::max(values, {}, &Value::rank).rank();
  for (Value& value : values) value = heads_first(value, rank);
  return rows_first(write(values), rank);
}

Value mapped(Function function, Values operands, std::string_view call) {
  return keeping_heads(std::move(operands), [&](Values& values) {
    promote(all_of(values));
    return broadcast({WrittenOp::map, function}, std::move(values), call);
  });
}

Value weak_number(double number) { return {number_term(DType::f64, number), {}, true}; }

/// As in NumPy, a square is a product, and so stays sparse.
Item power(const Arguments& arguments) {
  const bool is_number = arguments[1].is<Index>() || arguments[1].is<double>();
  const double exponent = is_number ? arguments.number(1) : 0;
  if (exponent == 2) return mapped(Function::square, {arguments.value(0)}, arguments.name);
  if (exponent == 0.5) return mapped(Function::sqrt, {arguments.value(0)}, arguments.name);
  return mapped(Function::pow, operands_of(arguments), arguments.name);
}

Value is_zero(const Value& value) { return mapped(Function::equal, {value, weak_number(0)}, ""); }

/// The condition has no say in the type, and must not round to 0 on the way to it.
Item choose(const Arguments& arguments) {
  return keeping_heads(operands_of(arguments), [&](Values& values) {
    promote(all_of(values).subspan(1));
    const DType dtype = values[1].dtype();
    if (!values[0].is_weak && values[0].dtype() != dtype)
      values = {is_zero(values[0]), values[2], values[1]};
    values[0] = converted(values[0], dtype);
    return broadcast({WrittenOp::map, Function::where}, std::move(values), arguments.name);
  });
}

Item masked(WrittenOp op, const Arguments& arguments) {
  Value a = arguments.value(0), pattern = arguments.value(1);
  if (!pattern.is_sparse())
    throw TypeError("mask: the mask must be sparse; sf.prune(dense) makes one");
  if (a.is_weak) a = converted(a, pattern.dtype());
  pattern = converted(pattern, a.dtype());
  const Shape own = as_row(a).term->type.shape, full = pattern.term->type.shape;
  const bool is_stretched = (own.rows == 1 && full.rows != 1) || (own.cols == 1 && full.cols != 1);
  if (a.rank() == 0 || (is_stretched && !a.is_sparse())) {
    const Value ones{apply({WrittenOp::ones_like}, {pattern.term}), pattern.dims};
    a = mapped(Function::multiply, {ones, a}, arguments.name);
  }
  return broadcast({op}, {a, pattern}, arguments.name);
}

Item drop_out(const Arguments& arguments) {
  const Value a = arguments.value(0);
  const double probability = arguments.number(1);
  check_probability(probability);
  const TermPtr key =
      make_argument(a.dtype(), Internals::next_call(arguments.as<Rng>(2, "an Rng")));
  const TermPtr chance = number_term(a.dtype(), probability);
  return keeping_heads({a}, [&](const Values& one) {
    return Value{apply({WrittenOp::dropout}, {one[0].term, key, chance}), one[0].dims};
  });
}

/// One dimension is a row on the left and a column on the right, and the result then lacks it.
Value product_of(const WrittenOperation& product, Values both, std::string_view call) {
  const Index vectors = std::ranges::count(both, 1, &Value::rank);
  promote(all_of(both));
  if (vectors == 2 && product.op == WrittenOp::product)
    return {apply({WrittenOp::dot}, {both[0].term, both[1].term}), {}};
  both[0] = as_row(both[0]);
  Dims leading = broadcast_leading(all_of(both), call);
  return with_leading(std::move(leading), apply(product, {both[0].term, both[1].term}),
                      vectors == 2   ? Each::number
                      : vectors == 1 ? Each::vector
                                     : Each::matrix);
}

Value multiplied(const WrittenOperation& product, const Arguments& arguments) {
  const Value a = arguments.array(0, 1), b = arguments.array(1, 1);
  const bool serves_all_heads = b.rank() <= 2 && !b.is_sparse() && b.dims[0] == a.dims.back();
  if (a.rank() != 3 || !serves_all_heads || !has_heads(a))
    return product_of(product, {a, b}, arguments.name);
  const Value matrix = b.rank() == 1 ? shaped(b.term, {b.dims[0], 1}) : b;
  return rows_first(product_of(product, {heads_first(a, 3), matrix}, arguments.name), b.rank() + 1);
}

Item semiring_product(const Arguments& arguments) {
  const Semiring semiring{static_cast<Reduce>(arguments.choice(2, {"sum", "mean", "max", "min"})),
                          static_cast<Combine>(arguments.choice(
                              3, {"times", "plus", "min", "max", "first", "second", "pair"}))};
  return multiplied({WrittenOp::semiring_product, semiring}, arguments);
}

Item inner_product(const Arguments& arguments) {
  Values both = operands_of(arguments);
  if (both[0].dims != both[1].dims) {
    throw ShapeError(fmt::format("dot: the shapes {} and {} differ; the matrix product is `@`",
                                 dims_text(both[0].dims), dims_text(both[1].dims)));
  }
  promote(all_of(both));
  return Value{apply({WrittenOp::dot}, {both[0].term, both[1].term}), {}};
}

Item kronecker_product(const Arguments& arguments) {
  Values both = {arguments.array(0, 1), arguments.array(1, 1)};
  const Index rank = std::max(both[0].rank(), both[1].rank());
  if (rank > 2) throw ShapeError("kron: needs arrays of 1 or 2 dimensions");
  promote(all_of(both));
  return with_leading({}, write_kron(as_row(both[0]).term, as_row(both[1]).term),
                      rank == 1 ? Each::vector : Each::matrix);
}

Operation function_operation(Function function) {
  return [function](const Arguments& arguments) -> Item {
    return mapped(function, operands_of(arguments), arguments.name);
  };
}

}  // namespace

Operations elementwise_operations() {
  Operations all = {
      {"pow", power},
      {"where", choose},
      {"not_equal",
       [](const Arguments& a) -> Item {
         return is_zero(mapped(Function::equal, operands_of(a), a.name));
       }},
      {"astype",
       [](const Arguments& a) -> Item { return converted(a.value(0), dtype_named(a.text(1))); }},
      {"mask", [](const Arguments& a) { return masked(WrittenOp::mask, a); }},
      {"mask_out", [](const Arguments& a) { return masked(WrittenOp::mask_out, a); }},
      {"dropout", drop_out},
      {"matmul", [](const Arguments& a) -> Item { return multiplied({WrittenOp::product}, a); }},
      {"product", semiring_product},
      {"dot", inner_product},
      {"kron", kronecker_product}};
#define DSL_FUNCTION(name, ...) all.try_emplace(#name, function_operation(Function::name));
#include <dsl/detail/functions.def>
#undef DSL_FUNCTION
  return all;
}

}  // namespace dsl::detail::python
