"""The objects that a program reads: other libraries' arrays, and the package's own state.

A source is looked at again for each run, so a run always sees what it holds now.
"""

import functools
import importlib
import sys
from collections.abc import Callable, Hashable
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from . import _core, _errors


class Adapter(Protocol):
    """A module that knows one library's arrays."""

    def imported(self, source: Any) -> _core.Item:
        """It shares the source's memory if it can, and keeps that alive."""

    def stamp(self, source: Any) -> object:
        """Something that is equal later only if the source has not changed."""


class State:
    """A source that the package made."""

    def __init__(self, item: _core.Item) -> None:
        self._item = item
        self._version = 0

    def _for_one_run(self) -> "State":
        """What a forward pass and its backward pass both read."""
        return self


class _OwnState:
    @staticmethod
    def imported(source: State) -> _core.Item:
        return source._for_one_run()._item

    @staticmethod
    def stamp(source: State) -> Hashable:
        return source._version


def _submodule(name: str) -> ModuleType:
    return importlib.import_module(f"{__package__}.{name}")


@functools.lru_cache(maxsize=256)
def library_of(kind: type) -> str | None:
    """Whose arrays are of this type. A library that has not been imported has none."""
    if issubclass(kind, State):
        return "own"
    if issubclass(kind, np.ndarray):
        return "numpy"
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return "torch"
    if (sparse := sys.modules.get("scipy.sparse")) and issubclass(
        kind, (sparse.spmatrix, sparse.sparray)
    ):
        return "scipy"
    return None


@functools.lru_cache(maxsize=256)
def adapter_for(kind: type) -> Adapter:
    library = library_of(kind)
    if library is None:
        raise _errors.TypeError(
            f"needs an array of NumPy, SciPy or PyTorch, or a number, and got a {kind.__name__}"
        )
    return _OwnState() if library == "own" else _submodule(f"_{library}")


@functools.lru_cache(maxsize=256)
def _importer_for(kind: type) -> Callable[[Any], _core.Item]:
    return adapter_for(kind).imported


def imported(source: object) -> _core.Item:
    kind: type = type(source)
    return _importer_for(kind)(source)


def is_source(value: object) -> bool:
    kind: type = type(value)
    return library_of(kind) is not None


def is_array(value: object) -> bool:
    """Of another library."""
    return is_source(value) and not isinstance(value, State)


def stamp(source: object) -> object:
    kind: type = type(source)
    return adapter_for(kind).stamp(source)


def are_gradients_enabled() -> bool:
    return (torch := sys.modules.get("torch")) is None or bool(torch.is_grad_enabled())


def needs_gradient(source: object) -> bool:
    return getattr(source, "requires_grad", False) and are_gradients_enabled()
