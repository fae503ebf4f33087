// Between Python's objects and items, and the rules for running beside the interpreter.
#pragma once

#include <nanobind/nanobind.h>

#include "items.hpp"
#include "support/interruption.hpp"

namespace dsl::detail::python {

namespace nb = nanobind;

/// An item as a Python object, which keeps the array that it views alive.
struct Handle {
  Item item;
  nb::object viewed = {};
};

/// Throws `TypeError` unless it is a handle, None, a number, a string, a slice, an ellipsis or a
/// tuple of those.
Item item_from(nb::handle object);
/// None and whole numbers become Python's own.
nb::object object_from(Item item);

/// While it lives other threads may run Python, and Ctrl-C ends long work.
class OutsideTheInterpreter {
 public:
  OutsideTheInterpreter();
  ~OutsideTheInterpreter();

 private:
  InterruptionScope interruptions_;
};

/// Has the library's exceptions raise the classes of `sparsefuse._errors`.
void translate_errors();

void bind_arrays(nb::module_& module, nb::class_<Handle>& handle);
void bind_plans(nb::module_& module);

}  // namespace dsl::detail::python
