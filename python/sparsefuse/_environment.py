"""All that a function may read beside its arguments, so that a change to it is noticed.

That is the globals and the enclosing variables that its code names, and from those on: the members
of containers, the contents of arrays, the attributes that some code names, and the same of the
functions that it finds.
"""

import collections
import functools
import inspect
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

from . import _graph, _sources

# Past this, calling the function again is quicker than checking.
_MOST_READINGS = 1000
_LIBRARIES = sys.stdlib_module_names | {__package__, "numpy", "scipy", "torch"}
# Python and PyTorch read these without the function naming them.
_IMPLICIT_NAMES = ("__call__", "__getitem__", "__iter__", "__wrapped__", "forward", "_modules")
# Code that names one of these may read attributes that it does not name.
_REFLECTION = frozenset(("vars", "__dict__", "getattr", "attrgetter", "asdict", "astuple"))
_MAPPINGS = (dict, types.MappingProxyType)
_CONTAINERS = (*_MAPPINGS, list, set, bytearray, collections.deque)
_PLAIN = (int, float, complex, str, bytes, type(None))
_MISSING = object()


def _attribute(holder: object, name: str) -> object:
    return getattr(holder, name, _MISSING)


def _global(variables: dict[str, object], name: str) -> object:
    return variables.get(name, _MISSING)


def _enclosed(cell: types.CellType, _: object) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _members(container: Any) -> tuple[object, ...]:
    if isinstance(container, _MAPPINGS):
        return (*container, *container.values())
    return tuple(container)


def _is_of_library(name: object) -> bool:
    return str(name).partition(".")[0] in _LIBRARIES


def _is_ours(function_or_class: object) -> bool:
    return str(getattr(function_or_class, "__module__", "")).partition(".")[0] == __package__


def _names_in(code: types.CodeType) -> set[str]:
    """Strings count too, as `getattr` takes them."""
    names = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    return names.union(*(_names_in(c) for c in code.co_consts if isinstance(c, types.CodeType)))


def _names_in_library_method(holder: object, name: str) -> set[str]:
    """A library's code is not followed, but its method may read its own object's attributes."""
    method = inspect.getattr_static(type(holder), name, None)
    method = method.fget if isinstance(method, property) else method
    if not isinstance(method, types.FunctionType) or _is_ours(method):
        return set()
    return _names_in(method.__code__) if _is_of_library(method.__module__) else set()


class Environment:
    def __init__(self, function: Callable[..., object]) -> None:
        self.sources: dict[int, object] = {}
        self._readings: list[tuple[Callable[[Any, Any], object], object, object, object]] = []
        self._containers: list[tuple[object, tuple[object, ...]]] = []
        self.is_complete = _Search(self).covers(function)
        # NumPy or PyTorch may have made a number of an array, which no trace shows.
        self._arrays = [*filter(_sources.is_array, self.sources.values())]
        try:
            self._stamps = [*map(_sources.stamp, self._arrays)]
        except (
            TypeError,
            ValueError,
            RuntimeError,
        ):  # of objects, or on a device that we do not know
            self._arrays, self._stamps, self.is_complete = [], [], False

    def has_changed(self) -> bool:
        for read, holder, key, value in self._readings:
            if read(holder, key) is not value:
                return True
        for container, members in self._containers:
            now = _members(container)
            if len(now) != len(members) or not all(map(operator.is_, now, members)):
                return True
        return [*map(_sources.stamp, self._arrays)] != self._stamps


class _Search:
    def __init__(self, environment: Environment) -> None:
        self._environment = environment
        self._pending: list[object] = []
        self._seen: dict[int, object] = {}
        self._names = set(_IMPLICIT_NAMES)
        self._holders: list[tuple[object, set[str]]] = []  # each with the names that were tried

    def covers(self, function: object) -> bool:
        self._pending.append(function)
        while self._pending:
            while self._pending and len(self._seen) + len(self._pending) <= _MOST_READINGS:
                self._visit(self._pending.pop())
            if self._pending:
                return False
            for holder, tried in self._holders:
                self._read_attributes(holder, tried)
        return True

    def _read_attributes(self, holder: object, tried: set[str]) -> None:
        names = self._names - tried
        if names & _REFLECTION and not isinstance(holder, type) and not _is_ours(type(holder)):
            self._pending.append(getattr(holder, "__dict__", None))
        while names:
            tried |= names
            for name in names:
                self._read_attribute(holder, name)
            names = set().union(*(_names_in_library_method(holder, name) for name in names)) - tried

    def _read(self, read: Callable[[Any, Any], object], holder: object, key: object) -> None:
        value = read(holder, key)
        self._environment._readings.append((read, holder, key, value))
        self._pending.append(value)

    def _visit(self, value: object) -> None:
        if isinstance(value, _PLAIN) or value is _MISSING or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if _sources.is_source(value):
            self._environment.sources[id(value)] = value
        elif isinstance(value, _graph.Node):
            self._pending += _graph.sources_beneath([value])
        elif isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._pending += [value.__func__, value.__self__]
        elif isinstance(value, (types.BuiltinMethodType, types.MethodWrapperType)):
            self._pending.append(value.__self__)
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, value.keywords]
        elif isinstance(value, (tuple, frozenset)):
            self._pending += value
        elif isinstance(value, _CONTAINERS):
            self._environment._containers.append((value, _members(value)))
            self._pending += _members(value)
        elif not isinstance(value, types.ModuleType) or not _is_of_library(value.__name__):
            self._holders.append((value, set()))

    def _visit_function(self, function: types.FunctionType) -> None:
        if wrapped := getattr(function, "__wrapped__", None):
            self._pending.append(wrapped)
        if _is_of_library(function.__globals__.get("__name__")):
            return
        code = function.__code__
        self._names |= (names := _names_in(code))
        self._pending += [function.__defaults__, function.__kwdefaults__]
        self._holders.append((function, {"__wrapped__"}))
        for name in names & function.__globals__.keys():
            self._read(_global, function.__globals__, name)
        for cell in function.__closure__ or ():
            self._read(_enclosed, cell, None)

    def _read_attribute(self, holder: object, name: str) -> None:
        static = inspect.getattr_static(holder, name, _MISSING)
        if isinstance(static, property):
            self._pending.append(static.fget)
        elif isinstance(static, (staticmethod, classmethod)):
            self._pending.append(static.__func__)
        elif isinstance(static, types.MemberDescriptorType) or not hasattr(static, "__get__"):
            # A module of PyTorch's has its parameters only through `__getattr__`.
            if hasattr(holder, name):
                self._read(_attribute, holder, name)
        elif name in getattr(holder, "__dict__", ()) and not isinstance(holder, type):
            self._read(_attribute, holder, name)
        else:
            self._pending.append(static)
