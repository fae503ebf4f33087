// Operations on which positions an array stores, and on its diagonals.
#include <fmt/format.h>

#include "ids.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

Operation keeping_shape(WrittenOp op) {
  return [op](const Arguments& arguments) -> Item {
    const Value a = arguments.value(0);
    return shaped(apply({op}, {a.term}), a.dims);
  };
}

Item triangle(WrittenOp op, const Arguments& arguments) {
  const Value a = arguments.array(0, 2);
  return shaped(apply({op, attr::Diagonal{arguments.integer(1)}}, {a.term}), a.dims);
}

Item diagonal_of(const Arguments& arguments) {
  const Value a = arguments.array(0, 2);
  return with_leading(leading_dims(a), apply({WrittenOp::diagonal}, {a.term}), Each::vector);
}

/// Of a matrix it is the diagonal, as in NumPy. A batch of columns gives a batch.
Item diagonal_matrix(const Arguments& arguments) {
  const Value a = arguments.array(0, 1);
  if (a.rank() == 2) return diagonal_of(arguments);
  return with_leading(leading_dims(a), apply({WrittenOp::diag}, {a.term}), Each::matrix);
}

Value sparse_operand(const Arguments& arguments) {
  Value a = arguments.value(0);
  if (!a.is_sparse()) throw TypeError(fmt::format("{}: needs a sparse array", arguments.name));
  return a;
}

Item stored_values(const Arguments& arguments) {
  const Value a = sparse_operand(arguments);
  const attr::Entries entries{entry_count(a.term)};
  return with_leading(leading_dims(a), apply({WrittenOp::values, entries}, {a.term}), Each::vector);
}

/// The last axis of the values is that of the entries.
Item with_stored_values(const Arguments& arguments) {
  const Value values = as_columns(arguments.array(1, 1));
  const Value pattern = converted(sparse_operand(arguments), values.dtype());
  const TermPtr filled = apply({WrittenOp::with_values, attr::Entries{entry_count(pattern.term)}},
                               {values.term, pattern.term});
  return with_leading(leading_dims(values.rank() > 1 ? values : pattern), filled, Each::matrix);
}

Operation listing(CsrArray array) {
  return [array](const Arguments& arguments) -> Item {
    return ids_of(csr_array(sparse_operand(arguments).term, array));
  };
}

TermPtr one_matrix(const Arguments& arguments) {
  const Value a = arguments.array(0, 2);
  if (a.rank() == 2) return a.term;
  throw ShapeError(
      fmt::format("{}: needs one matrix, and got the shape {}", arguments.name, dims_text(a.dims)));
}

Item matrix_item(const TermPtr& term) { return with_leading({}, term, Each::matrix); }

}  // namespace

Operations structure_operations() {
  using Op = WrittenOp;
  using Given = const Arguments&;
  return {{"dense", keeping_shape(Op::dense)},
          {"ones_like", keeping_shape(Op::ones_like)},
          {"detach", keeping_shape(Op::detach)},
          {"as_written", keeping_shape(Op::as_written)},
          {"named",
           [](Given a) -> Item {
             return Value{with_name(*a.value(0).term, a.text(1)), a.value(0).dims,
                          a.value(0).is_weak};
           }},
          {"tril", [](Given a) { return triangle(Op::tril, a); }},
          {"triu", [](Given a) { return triangle(Op::triu, a); }},
          {"diag", diagonal_matrix},
          {"diagonal", diagonal_of},
          {"trace",
           [](Given a) -> Item {
             return with_leading(leading_dims(a.value(0)), write_trace(a.array(0, 2).term),
                                 Each::number);
           }},
          {"values", stored_values},
          {"with_values", with_stored_values},
          {"nnz", [](Given a) -> Item { return entry_count(sparse_operand(a).term); }},
          {"row_indices", listing(CsrArray::row_indices)},
          {"col_indices", listing(CsrArray::col_indices)},
          {"row_offsets", listing(CsrArray::row_offsets)},
          {"prune", [](Given a) { return matrix_item(pruned(one_matrix(a))); }},
          {"row_topk",
           [](Given a) { return matrix_item(sparse_from_largest(one_matrix(a), a.integer(1))); }},
          {"row_argmax",
           [](Given a) -> Item { return ids_holding(argmax_of_rows(*evaluate(one_matrix(a)))); }}};
}

}  // namespace dsl::detail::python
