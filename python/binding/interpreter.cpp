#include "interpreter.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <chrono>

namespace dsl::detail::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Taking the interpreter's lock may mean waiting for another thread, so it is done seldom.
constexpr auto time_between_checks = std::chrono::milliseconds(50);
constinit thread_local Clock::time_point next_check = {};

constinit thread_local PyThreadState* thread_outside = nullptr;

void leave_interpreter() { thread_outside = PyEval_SaveThread(); }

/// At exit, Python before 3.14 ends a daemon thread here by unwinding its stack, which would abort
/// the process. It sleeps instead, as in later versions.
void enter_interpreter() {
  try {
    PyEval_RestoreThread(thread_outside);
  } catch (...) {
    for (;;) pause();
  }
}

struct InsideTheInterpreter {
  InsideTheInterpreter() { enter_interpreter(); }
  ~InsideTheInterpreter() { leave_interpreter(); }
};

void check_signals() {
  if (Clock::now() < next_check) return;
  const InsideTheInterpreter inside;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  next_check = Clock::now() + time_between_checks;
}

/// A slice takes any size, and so does NumPy.
Index clipped_index(nb::handle number) {
  const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
  if (value == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    throw TypeError("the ends and the step of a slice are whole numbers or None");
  }
  return std::max<Index>(value, -std::numeric_limits<Index>::max());
}

Item number_from(nb::handle whole) {
  int overflow = 0;
  const Index value = PyLong_AsLongLongAndOverflow(whole.ptr(), &overflow);
  return overflow == 0 ? Item(value) : Item(static_cast<double>(nb::float_(whole)));
}

Slice slice_from(nb::handle slice) {
  const auto part = [&](const char* name) -> std::optional<Index> {
    const nb::object given = slice.attr(name);
    return given.is_none() ? std::nullopt : std::optional(clipped_index(given));
  };
  return {part("start"), part("stop"), part("step")};
}

template <class... Details>
void raise(const char* name, const std::exception& error, const Details&... details) {
  // A message may quote a file that is not in UTF-8.
  const std::string text = error.what();
  const auto message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
  const nb::object type = nb::module_::import_("sparsefuse._errors").attr(name);
  PyErr_SetObject(type.ptr(), type(message, details...).ptr());
}

void raise_from(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const TypeError& error) {
    raise("TypeError", error);
  } catch (const AxisError& error) {
    raise("AxisError", error);
  } catch (const ShapeError& error) {
    raise("ShapeError", error);
  } catch (const IndexError& error) {
    raise("IndexError", error);
  } catch (const MemoryError& error) {
    raise("MemoryError", error);
  } catch (const FactorizationError& error) {
    raise("FactorizationError", error, error.index(), error.infos());
  } catch (const ConvergenceError& error) {
    raise("ConvergenceError", error, error.iterations(), error.residual());
  } catch (const FileError& error) {
    raise("FileError", error);
  } catch (const DeviceError& error) {
    raise("DeviceError", error);
  } catch (const CompileError& error) {
    raise("CompileError", error);
  } catch (const Error& error) {
    raise("UsageError", error);
  } catch (const std::bad_alloc& error) {
    raise("MemoryError", error);
  } catch (const std::length_error& error) {
    raise("MemoryError", error);
  }
}

}  // namespace

Item item_from(nb::handle object) {
  if (nb::isinstance<Handle>(object)) return nb::cast<const Handle&>(object).item;
  if (object.is_none()) return None{};
  if (nb::isinstance<nb::int_>(object)) return number_from(object);
  if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  if (nb::isinstance<nb::bytes>(object)) {
    const auto bytes = nb::borrow<nb::bytes>(object);
    return std::string(bytes.c_str(), bytes.size());
  }
  if (nb::isinstance<nb::slice>(object)) return slice_from(object);
  if (object.is(nb::ellipsis())) return Ellipsis{};
  if (!nb::isinstance<nb::tuple>(object))
    throw TypeError(std::string("an operation cannot take a ") + nb::inst_name(object).c_str());
  Items items;
  for (const nb::handle each : object) items.push_back(item_from(each));
  return items;
}

nb::object object_from(Item item) {
  if (item.is<None>()) return nb::none();
  if (const auto* number = item.get_if<Index>()) return nb::int_(*number);
  return nb::cast(Handle{std::move(item)});
}

OutsideTheInterpreter::OutsideTheInterpreter() : interruptions_(check_signals) {
  next_check = Clock::now() + time_between_checks;
  leave_interpreter();
}

OutsideTheInterpreter::~OutsideTheInterpreter() { enter_interpreter(); }

void translate_errors() { nb::register_exception_translator(raise_from); }

}  // namespace dsl::detail::python
