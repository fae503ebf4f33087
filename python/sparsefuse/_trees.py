"""Arguments and results that are arrays, settings, or tuples, lists and dicts of those."""

import enum
import types
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from . import _graph, _sources

_SETTINGS = (int, str, bytes, type(None), type(...), type, enum.Enum, np.dtype, range)


class NoKey(Exception):
    """An argument is an object that could change without notice."""


def source_in(argument: object) -> object:
    """The source that an argument is or stands for, or else None."""
    if isinstance(argument, _graph.Node):
        return argument._source
    return argument if _sources.is_source(argument) else None


def _is_own_function(argument: object) -> bool:
    """Such as `sf.relu`, which reads nothing but its arguments."""
    return (
        isinstance(argument, types.FunctionType)
        and argument.__globals__.get("__package__") == __package__
    )


def key_of(argument: Any, sources: list[object]) -> Hashable:
    """All but the contents of its sources, which are appended."""
    kind: type = type(argument)
    if _sources.library_of(kind) is not None:
        sources.append(argument)
        return kind
    if isinstance(argument, (tuple, list)):
        return kind, *[key_of(member, sources) for member in argument]
    if isinstance(argument, dict):
        return kind, *[(name, key_of(member, sources)) for name, member in argument.items()]
    if isinstance(argument, (float, np.generic, slice)) or kind.__module__ == "torch":
        return kind, repr(argument)  # which tells -0.0 from 0.0, and finds NaN again
    if isinstance(argument, _SETTINGS) or _is_own_function(argument):
        return kind, argument
    if (source := source_in(argument)) is not None:
        return kind, key_of(source, sources)
    raise NoKey


def mapped(tree: Any, change: Callable[[Any, str], Any], name: str = "") -> Any:
    """The same containers, with `change(member, name)` for all else, in the order of `key_of`."""
    if isinstance(tree, dict):
        return {key: mapped(member, change, f"{name}[{key!r}]") for key, member in tree.items()}
    if not isinstance(tree, (tuple, list)):
        return change(tree, name)
    members = [mapped(member, change, f"{name}[{n}]") for n, member in enumerate(tree)]
    if hasattr(tree, "_fields"):
        return type(tree)(*members)
    return tuple(members) if isinstance(tree, tuple) else members
