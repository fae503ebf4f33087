// `grad` and `vjp`, and the backward pass of a function for PyTorch.
#include <algorithm>

#include "api/gradients/evaluated_results.hpp"
#include "api/gradients/gradient_paths.hpp"
#include "api/untyped.hpp"
#include "operation.hpp"
#include "values.hpp"

namespace dsl::detail::python {
namespace {

/// The arguments are a value, its cotangent or None, and the operands.
Item gradients(const Arguments& arguments) {
  const Value value = arguments.value(0);
  TermPtr cotangent;
  if (!arguments.is_none(1)) {
    const Value given = converted(arguments.value(1), value.dtype());
    if (given.dims != value.dims) {
      throw ShapeError("vjp: the value has the shape " + dims_text(value.dims) +
                       ", and the cotangent " + dims_text(given.dims));
    }
    cotangent = given.term;
  } else if (value.rank() != 0) {
    throw ShapeError("grad: the loss has the shape " + dims_text(value.dims) +
                     ", and must be one number, such as e.sum(); for other shapes use vjp");
  }
  std::vector<TermPtr> terms;
  for (std::size_t place = 2; place < arguments.size(); ++place)
    terms.push_back(arguments.value(place).term);
  take_gradients(value.term, cotangent, terms);
  Items results;
  for (std::size_t index = 0; index < terms.size(); ++index)
    results.emplace_back(Value{terms[index], arguments.value(index + 2).dims});
  return results;
}

struct Seed {
  TermPtr value, cotangent;
};

/// A `vjp` takes its cotangent as a constant, so a backward pass that is to have a gradient of its
/// own starts from a sum of products.
Seed seed_of(const Arguments& arguments, std::size_t first, std::size_t outputs, bool is_last) {
  Untyped total;
  for (std::size_t place = first; place < first + 2 * outputs; place += 2) {
    const Value output = arguments.value(place);
    const Value cotangent = converted(arguments.value(place + 1), output.dtype());
    if (outputs == 1 && is_last) return {output.term, cotangent.term};
    const Untyped share = Untyped{cotangent.term}.op(WrittenOp::dot, Untyped{output.term});
    total =
        total.term ? total + share.as(total.type().dtype) : share.as(compute_type(output.dtype()));
  }
  return {total.term, nullptr};
}

/// The arguments are how many outputs there are, whether this is the last derivative, each output
/// and its cotangent, and the inputs. An input that the outputs do not depend on gets None.
Item pull_back(const Arguments& arguments) {
  const auto outputs = static_cast<std::size_t>(arguments.integer(0));
  const auto [value, cotangent] = seed_of(arguments, 2, outputs, arguments.flag(1));
  const std::vector<const Term*> read = terms_on_gradient_paths({value.get()});
  const EvaluatedResults evaluated(value);
  const auto has_gradient = [&](const Term& input) {
    return evaluated.computed_from(input) != nullptr ||
           std::ranges::any_of(read, [&](const Term* term) {
             return term->array.origin.identity == input.array.origin.identity;
           });
  };

  const std::size_t first = 2 + 2 * outputs;
  std::vector<std::size_t> places;
  std::vector<TermPtr> terms;
  for (std::size_t place = first; place < arguments.size(); ++place) {
    const TermPtr input = arguments.value(place).term;
    if (!has_gradient(*input)) continue;
    places.push_back(place);
    terms.push_back(input);
  }
  take_gradients(value, cotangent, terms);
  Items results(arguments.size() - first);
  for (std::size_t index = 0; index < terms.size(); ++index)
    results[places[index] - first] = Value{terms[index], arguments.value(places[index]).dims};
  return results;
}

}  // namespace

Operations gradient_operations() {
  return {{"grad", gradients},
          {"pull_back", pull_back},
          {"element", [](const Arguments& a) {
             return a.as<Items>(0, "several results").at(static_cast<std::size_t>(a.integer(1)));
           }}};
}

}  // namespace dsl::detail::python
