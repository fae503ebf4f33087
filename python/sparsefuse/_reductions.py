"""Sums, extremes, norms and softmax. Extremes and softmax see only a sparse array's entries."""

from . import _running
from ._tensor import Axes, Ids, Indices, Operand, Tensor, ids, operand, write


def sum(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The sum along those axes, or along all."""
    return write("sum", operand(a), axis, keepdims)


def mean(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The mean, absent entries included."""
    return write("mean", operand(a), axis, keepdims)


def max(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The largest stored element: -inf where nothing is stored."""
    return write("max", operand(a), axis, keepdims)


def min(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The smallest stored element: inf where nothing is stored."""
    return write("min", operand(a), axis, keepdims)


def norm(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """The root of the sum of squares, even where those would overflow."""
    return write("norm", operand(a), axis, keepdims)


def logsumexp(a: Operand, axis: Axes = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(a))) of the stored elements, with no overflow."""
    return write("logsumexp", operand(a), axis, keepdims)


def row_sum(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `sum` of each row."""
    return sum(a, -1, keepdims=keepdims)


def row_mean(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `mean` of each row."""
    return mean(a, -1, keepdims=keepdims)


def row_max(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `max` of each row."""
    return max(a, -1, keepdims=keepdims)


def row_min(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `min` of each row."""
    return min(a, -1, keepdims=keepdims)


def row_norm(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `norm` of each row."""
    return norm(a, -1, keepdims=keepdims)


def row_logsumexp(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `logsumexp` of each row."""
    return logsumexp(a, -1, keepdims=keepdims)


def col_sum(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `sum` of each column."""
    return sum(a, -2, keepdims=keepdims)


def col_mean(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `mean` of each column."""
    return mean(a, -2, keepdims=keepdims)


def col_max(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `max` of each column."""
    return max(a, -2, keepdims=keepdims)


def col_min(a: Operand, *, keepdims: bool = False) -> Tensor:
    """The `min` of each column."""
    return min(a, -2, keepdims=keepdims)


def batch_sum(a: Operand) -> Tensor:
    """The sum of the matrices of a batch, sparse if they are."""
    return sum(a, -3)


def dot(a: Operand, b: Operand) -> Tensor:
    """`(a * b).sum()` of two arrays of one shape. The matrix product is `@`."""
    return write("dot", operand(a), operand(b))


def trace(a: Operand) -> Tensor:
    """The sum of the main diagonal of each matrix."""
    return write("trace", operand(a))


def softmax(a: Operand, axis: int = -1) -> Tensor:
    """The softmax of the stored elements along an axis. A row that is all -inf gives zeros."""
    return write("softmax", operand(a), axis)


def log_softmax(a: Operand, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`, computed without forming it."""
    return write("log_softmax", operand(a), axis)


def layer_norm(a: Operand, epsilon: float = 1e-5) -> Tensor:
    """Each row less its mean, over the root of its variance plus `epsilon`."""
    return write("layer_norm", operand(a), -1, epsilon)


def cross_entropy(logits: Operand, labels: Ids) -> Tensor:
    """The mean over the rows i of `-log_softmax(logits)[i, labels[i]]`."""
    return write("cross_entropy", operand(logits), ids(labels))


def prune(a: Operand) -> Tensor:
    """At once: a sparse matrix of the elements that are not 0."""
    return Tensor(_running.at_once("prune", operand(a)))


def row_topk(a: Operand, k: int) -> Tensor:
    """At once: a sparse matrix of the `k` largest stored elements of each row."""
    return Tensor(_running.at_once("row_topk", operand(a), k))


def row_argmax(a: Operand) -> Indices:
    """At once: the column of each row's first maximum, or -1 for an empty row."""
    return Indices(_running.at_once("row_argmax", operand(a)))
