"""Lazy values, and how each was made, so that the same can be done again with other inputs."""

import itertools
import operator
import weakref
from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from . import _core, _sources

_serials = itertools.count()
N = TypeVar("N", bound="Node")


class Node:
    """An operation on other nodes, or a leaf that reads a source.

    Its item gives its shape and type, and finds mistakes where they are written. Values never come
    from that item: a run writes everything again, from what the sources then hold.
    """

    __slots__ = ("__weakref__", "_item", "_operands", "_operation", "_serial", "_source")
    _item: Any
    _operands: tuple[object, ...]
    _operation: str | None
    _serial: int
    _source: object


def new_node(
    kind: type[N],
    item: Any,
    operation: str | None,
    operands: tuple[object, ...],
    source: object = None,
) -> N:
    node = object.__new__(kind)
    node._item, node._operation, node._operands, node._source = item, operation, operands, source
    node._serial = next(_serials)
    return node


@dataclass
class Guard:
    """Python code has read a fact of a node, and all that follows may depend on it."""

    node: Node
    fact: str
    _serial: int = field(default_factory=_serials.__next__)


@dataclass
class Trace:
    """What a function does beside writing operations, while `jit` calls it."""

    guards: dict[tuple[int, str], Guard] = field(default_factory=dict)
    constants: list[object] = field(default_factory=list)  # sources that nobody can change
    parameters: list[Node] = field(default_factory=list)
    taken_as_numbers: list[Node] = field(default_factory=list)  # by NumPy, SciPy or `float`
    is_reusable: bool = True
    began_with_gradients: bool = field(default_factory=_sources.are_gradients_enabled)


current_trace: ContextVar[Trace | None] = ContextVar("current_trace", default=None)


def observed(node: Node, fact: str) -> Any:
    """Its item, of which the caller may read that fact."""
    if (trace := current_trace.get()) is not None:
        trace.guards.setdefault((id(node), fact), Guard(node, fact))
    return node._item


def forbid_reuse() -> None:
    """For what a trace cannot repeat, such as Python code that reads values."""
    if (trace := current_trace.get()) is not None:
        trace.is_reusable = False


# A class for each kind of item, which the modules that define them fill in.
node_classes: dict[str, type[Node]] = {}


def class_for(item: Any) -> type[Node]:
    return node_classes.get(item.kind, Node) if isinstance(item, _core.Item) else Node


def new_leaf(source: object, name: str = "") -> Any:
    item = _core.named(_sources.imported(source), name)
    return new_node(class_for(item), item, None, (), source)


_leaves: weakref.WeakValueDictionary[int, Node] = weakref.WeakValueDictionary()


def leaf_of(source: object) -> Any:
    """One array is one variable for `grad`, however often it is named."""
    leaf, known = new_leaf(source), _leaves.get(id(source))
    if known is not None and _storage(known) == _storage(leaf):
        return known
    _leaves[id(source)] = leaf
    return leaf


def _storage(leaf: Node) -> str:
    return _core.fact_about(leaf._item, "storage")


def plain(operand: object) -> object:
    """A node, or a setting in Python's own types."""
    if isinstance(operand, _sources.State):
        return new_node(Node, operand._item, None, (), operand)
    if isinstance(operand, np.generic):
        return operand.item()
    if isinstance(operand, (tuple, list)):
        return tuple(map(plain, operand))
    return operand


def write(operation: str, *given: object) -> Any:
    node = _written(operation, *given)
    is_array = getattr(node._item, "kind", None) in ("dense", "sparse")
    return _written("detach", node) if is_array and is_within_no_grad() else node


def is_within_no_grad() -> bool:
    """Whether a traced function has itself entered `torch.no_grad`."""
    trace = current_trace.get()
    return trace is not None and trace.began_with_gradients and not _sources.are_gradients_enabled()


def _written(operation: str, *given: object) -> Node:
    operands = tuple(map(plain, given))
    items = [each._item if isinstance(each, Node) else each for each in operands]
    item = _core.write(operation, items)
    return new_node(class_for(item), item, operation, operands)


def nodes_beneath(roots: Iterable[Node]) -> list[Node]:
    """They and all that they were made from."""
    found = {id(root): root for root in roots}
    pending = list(found.values())
    while pending:
        for operand in pending.pop()._operands:
            if isinstance(operand, Node) and id(operand) not in found:
                found[id(operand)] = operand
                pending.append(operand)
    return list(found.values())


def sources_beneath(roots: Iterable[Node]) -> list[object]:
    return [node._source for node in nodes_beneath(roots) if node._operation is None]


def _mentions_beneath(root: Node) -> list[Node]:
    """The leaves that `leaf_of` made, and not those of a traced function's parameters."""
    trace = current_trace.get()
    parameters = set(map(id, trace.parameters if trace else ()))
    leaves = (node for node in nodes_beneath([root]) if node._operation is None)
    return [leaf for leaf in leaves if id(leaf) not in parameters]


def variable_in(root: Node, operand: object) -> object:
    """The leaf by which `root` reads it: a source that is copied has one for each mention."""
    if not isinstance(operand, Node) or operand._operation or not _mentions_beneath(operand):
        return operand
    same = (leaf for leaf in _mentions_beneath(root) if leaf._source is operand._source)
    return next(same, operand)


def with_present_patterns(root: Node) -> Node:
    """The same expression, for an operation that reads its pattern where it is written.

    A sparse source may have been changed in place since it was named.
    """
    nodes = sorted(nodes_beneath([root]), key=lambda each: each._serial)
    if any(node._operation == "dropout" for node in nodes):  # written again, it would draw anew
        return root
    present: dict[int, Node] = {
        id(leaf): leaf_of(leaf._source)
        for leaf in _mentions_beneath(root)
        if _sources.is_array(leaf._source) and leaf._item.kind == "sparse"
    }
    for node in nodes:
        operands = [present.get(id(each), each) for each in node._operands]
        if node._operation and any(map(operator.is_not, operands, node._operands)):
            present[id(node)] = _written(node._operation, *operands)
    return present.get(id(root), root)
