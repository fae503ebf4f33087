// New tensors, from numbers and from files. A device is a GPU's number, or None.
#include "ids.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

Device device_in(const Arguments& arguments, std::size_t place) {
  return arguments.is_none(place) ? cpu() : cuda(static_cast<int>(arguments.integer(place)));
}

/// The arguments are the extents, the element type, the device, and what `make` needs.
template <class Make>
Operation dense_factory(Make make) {
  return [make](const Arguments& arguments) -> Item {
    const Dims dims = arguments.integers(0);
    if (std::ranges::any_of(dims, [](Index extent) { return extent < 0; }))
      throw ShapeError("the shape " + dims_text(dims) + " has a negative extent");
    const Type type = type_for(dtype_named(arguments.text(1)), dims);
    return Value{make(type, arguments, device_in(arguments, 2)), dims};
  };
}

Item sparse_identity_matrix(const Arguments& arguments) {
  const Index n = arguments.integer(0);
  const Type type{dtype_named(arguments.text(1)), Kind::sparse, {1, n, n}};
  return Value{sparse_identity(type, device_in(arguments, 2)), {n, n}};
}

/// It is all ones, so it takes the type of what it meets.
Item mask_item(const TermPtr& term) {
  return Value{term, {term->type.shape.rows, term->type.shape.cols}, true};
}

Item file_item(const TermPtr& term) {
  return with_leading(is_batch(term->type.kind) ? Dims{term->type.shape.batch} : Dims{}, term,
                      Each::matrix);
}

std::optional<std::string_view> array_name_in(const Arguments& arguments, std::size_t place) {
  if (arguments.is_none(place)) return {};
  return arguments.text(place);
}

/// The arguments are the path, the element type, the device, and the name of an array or None.
Operation reading(Kind kind) {
  return [kind](const Arguments& a) {
    return file_item(read_matrix_file(a.text(0), dtype_named(a.text(1)), kind, array_name_in(a, 3),
                                      device_in(a, 2)));
  };
}

Item read_edges(const Arguments& a) {
  EdgeList options{.first_id = a.integer(3),
                   .undirected = a.flag(4),
                   .bipartite = a.flag(5),
                   .separator = a.text(7)};
  if (!a.is_none(6)) options.weight_column = a.integer(6);
  return file_item(read_edge_file(a.text(0), dtype_named(a.text(1)), options, device_in(a, 2)));
}

Item moved(const Arguments& arguments) {
  const Value a = arguments.value(0);
  return Value{moved_to(evaluate(a.term), device_in(arguments, 1)), a.dims};
}

}  // namespace

Operations factory_operations() {
  using Given = const Arguments&;
  return {
      {"number",
       [](Given a) -> Item { return Value{number_term(dtype_named(a.text(1)), a.number(0)), {}}; }},
      {"full", dense_factory([](const Type& type, Given a, Device device) {
         return dense_filled(type, a.number(3), device);
       })},
      {"random", dense_factory([](const Type& type, Given a, Device device) {
         return dense_random(type, static_cast<std::uint64_t>(a.integer(3)), device);
       })},
      {"randn", dense_factory([](const Type& type, Given a, Device device) {
         return dense_normal(type, static_cast<std::uint64_t>(a.integer(3)), device);
       })},
      {"identity", sparse_identity_matrix},
      {"band",
       [](Given a) {
         return mask_item(
             write_band(DType::f64, a.integer(0), a.integer(1), a.integer(2), a.integer(3)));
       }},
      {"block_diagonal",
       [](Given a) { return mask_item(write_block_diagonal(DType::f64, a.indices(0))); }},
      {"to", moved},
      {"read_sparse", reading(Kind::sparse)},
      {"read_dense", reading(Kind::matrix)},
      {"read_batch", reading(Kind::batch)},
      {"read_edge_list", read_edges},
      {"read_indices",
       [](Given a) -> Item {
         return ids_of(read_index_file(a.text(0), array_name_in(a, 1), cpu()));
       }},
      {"write", [](Given a) -> Item {
         write_tensor(a.text(0), evaluate(a.value(1).term));
         return None{};
       }}};
}

}  // namespace dsl::detail::python
