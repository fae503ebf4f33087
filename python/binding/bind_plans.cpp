// Writing operations, one at a time or from a tape, and running them.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "ids.hpp"
#include "interpreter.hpp"
#include "tape.hpp"

namespace dsl::detail::python {
namespace {

using ItemPointers = boost::container::small_vector<const Item*, 12>;

nb::object write_one(std::string_view name, const nb::sequence& given) {
  Items items;
  for (const nb::handle each : given) items.push_back(item_from(each));
  ItemPointers operands;
  for (const Item& item : items) operands.push_back(&item);
  const auto& [known_name, write] = operation_named(name);
  Item result = [&, call = std::string_view(known_name), run = &write] {
    const OutsideTheInterpreter outside;
    return (*run)({call, {operands.data(), operands.size()}});
  }();
  return object_from(std::move(result));
}

/// Unlike the result of an operation, it keeps alive what the array views.
Handle named_handle(const Handle& array, const std::string& name) {
  return {named_input(array.item, name), array.viewed};
}

std::vector<Output> outputs_among(const Items& items) {
  std::vector<Output> outputs;
  for (const Item& item : items) {
    if (const auto* value = item.get_if<Value>()) outputs.push_back({value->term, nullptr});
  }
  return outputs;
}

/// One plan runs all the values among them, into memory of their own.
void evaluate_values(Items& items, const Options& options) {
  // Integers may view an input that was copied for this run alone.
  for (Item& item : items) {
    if (const auto* ids = item.get_if<Ids>()) item = ids_holding(elements_of(*ids), ids->dims);
  }
  const std::vector<Output> outputs = outputs_among(items);
  if (outputs.empty()) return;
  std::vector<TermPtr> results(outputs.size());
  evaluate_outputs(options, outputs, results);
  auto result = results.begin();
  for (Item& item : items) {
    if (const auto* value = item.get_if<Value>()) item = Value{*result++, value->dims};
  }
}

/// A tape, and the steps whose results it gives.
class Program {
 public:
  /// A step is a position and a name, for an input; a name and operands, for an operation; or a
  /// slot, a fact and a text, for a guard.
  Program(const nb::sequence& steps, std::vector<std::size_t> outputs)
      : outputs_(std::move(outputs)) {
    for (const nb::handle step : steps) add(step);
  }

  /// None if a guard fails. With no options the results stay lazy.
  nb::object run(const nb::sequence& inputs, const Options* options) const {
    const ItemPointers items = items_in(inputs);
    std::optional<Items> results;
    {
      const OutsideTheInterpreter outside;
      results = tape_.play({items.data(), items.size()}, outputs_);
      if (results && options != nullptr) evaluate_values(*results, *options);
    }
    if (!results) return nb::none();
    nb::list objects;
    for (Item& result : *results) objects.append(object_from(std::move(result)));
    return objects;
  }

  std::optional<Report> explain(const nb::sequence& inputs, const Options& options) const {
    const ItemPointers items = items_in(inputs);
    const OutsideTheInterpreter outside;
    const std::optional<Items> results = tape_.play({items.data(), items.size()}, outputs_);
    if (!results) return {};
    return explain_outputs(options, outputs_among(*results));
  }

 private:
  static ItemPointers items_in(const nb::sequence& handles) {
    ItemPointers items;
    for (const nb::handle each : handles) items.push_back(&nb::cast<const Handle&>(each).item);
    return items;
  }

  void add(nb::handle step) {
    const auto text = [&](int place) { return nb::cast<std::string>(step[place]); };
    if (nb::isinstance<Slot>(step[0]))
      return tape_.add_guard(nb::cast<Slot>(step[0]), text(1), text(2));
    if (!nb::isinstance<nb::str>(step[0]))
      return tape_.add_input(nb::cast<std::size_t>(step[0]), text(1));
    std::vector<Tape::Operand> operands;
    for (const nb::handle operand : step[1]) {
      nb::isinstance<Slot>(operand) ? operands.emplace_back(nb::cast<Slot>(operand))
                                    : operands.emplace_back(item_from(operand));
    }
    tape_.add_operation(text(0), std::move(operands));
  }

  Tape tape_;
  std::vector<std::size_t> outputs_;
};

void make_options(Options* options, const nb::object& lowering, bool rewrite,
                  const nb::object& memory_limit, std::string target) {
  const std::array given = {item_from(lowering), item_from(memory_limit)};
  const std::array places = {given.data(), &given[1]};
  const Arguments arguments("options", places);
  Options chosen{static_cast<Lowering>(arguments.choice(0, {"automatic", "jit", "library"})),
                 rewrite,
                 {},
                 std::move(target)};
  if (!arguments.is_none(1)) {
    if (arguments.integer(1) < 0) throw Error("options: the memory limit is negative");
    chosen.memory_limit = arguments.integer(1);
  }
  new (options) Options(std::move(chosen));
}

}  // namespace

void bind_plans(nb::module_& module) {
  using namespace nb::literals;
  module.def("write", write_one);
  module.def("named", named_handle);
  module.def("fact_about",
             [](nb::handle of, std::string_view fact) { return fact_about(item_from(of), fact); });

  nb::class_<Slot>(module, "Slot").def(nb::init<std::size_t>());
  nb::class_<Options>(module, "Options")
      .def("__init__", make_options, "lowering"_a.none(), "rewrite"_a, "memory_limit"_a.none(),
           "target"_a);
  nb::class_<Program>(module, "Program")
      .def(nb::init<const nb::sequence&, std::vector<std::size_t>>())
      .def("run", &Program::run, "inputs"_a, "options"_a.none())
      .def("explain", &Program::explain);
  nb::class_<Report>(module, "Report")
      .def("text", &Report::text)
      .def("dot", &Report::dot)
      .def("json", &Report::json);
}

}  // namespace dsl::detail::python
