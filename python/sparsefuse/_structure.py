"""Functions that select, rearrange or join elements. Rows and columns are the last two axes."""

from collections.abc import Sequence
from typing import Any, Literal

from . import _errors
from ._tensor import Axes, Ids, Operand, Tensor, ids, operand, write

Reduce = Literal["sum", "mean", "max", "min"]
Combine = Literal["times", "plus", "min", "max", "first", "second", "pair"]

min_plus: tuple[Reduce, Combine] = ("min", "plus")
max_plus: tuple[Reduce, Combine] = ("max", "plus")
max_times: tuple[Reduce, Combine] = ("max", "times")
max_min: tuple[Reduce, Combine] = ("max", "min")


def product(
    a: Operand,
    b: Operand,
    semiring: tuple[Reduce, Combine] | None = None,
    *,
    reduce: Reduce = "sum",
    combine: Combine = "times",
) -> Tensor:
    """`a @ b` over a semiring, such as `sf.min_plus`, of stored entries only."""
    reduce, combine = semiring or (reduce, combine)
    return write("product", operand(a), operand(b), reduce, combine)


def kron(a: Operand, b: Operand) -> Tensor:
    """The Kronecker product, sparse if either factor is."""
    return write("kron", operand(a), operand(b))


def as_written(a: Operand) -> Tensor:
    """`a`, with no sum or product reordered, distributed or rescaled, inside it or across it."""
    return write("as_written", operand(a))


def tril(a: Operand, k: int = 0) -> Tensor:
    """The elements on and below diagonal `k`, which is above the main one if positive."""
    return write("tril", operand(a), k)


def triu(a: Operand, k: int = 0) -> Tensor:
    """The elements on and above diagonal `k`."""
    return write("triu", operand(a), k)


def diag(a: Operand) -> Tensor:
    """The sparse matrix with a vector on its diagonal, or the diagonal of a matrix."""
    return write("diag", operand(a))


def diagonal(a: Operand) -> Tensor:
    """The main diagonal of each matrix."""
    return write("diagonal", operand(a))


def ones_like(a: Operand) -> Tensor:
    """1 at every stored position of `a`."""
    return write("ones_like", operand(a))


def band(m: int, n: int, below: int, above: int) -> Tensor:
    """A mask of ones where `-below <= j - i <= above`. It stores nothing."""
    return write("band", m, n, below, above)


def block_diagonal(lengths: Ids) -> Tensor:
    """A mask of square blocks of ones, for sequences that are packed end to end."""
    return write("block_diagonal", ids(lengths))


def take_rows(a: Operand, indices: Ids) -> Tensor:
    """Those rows, in any order and with repeats."""
    return write("take_rows", operand(a), ids(indices))


def take_cols(a: Operand, indices: Ids) -> Tensor:
    """Those columns."""
    return write("take_cols", operand(a), ids(indices))


def scatter_rows(
    a: Operand, indices: Ids, n: int, reduce: Reduce = "sum", *, axis: int | None = None
) -> Tensor:
    """`n` rows, of which row i combines the rows e that have `indices[e] == i`, or is 0.

    `axis` takes the place of the rows' own, as 0 does for (edges, heads, channels).
    """
    return write("scatter_rows", operand(a), ids(indices), n, reduce, axis)


def segment_softmax(a: Operand, indices: Ids, *, axis: int | None = None) -> Tensor:
    """In each column, the softmax over the rows that have the same index, or along `axis`."""
    return write("segment_softmax", operand(a), ids(indices), axis)


def assemble(elements: Operand, dofs: Ids, *more: Any, n: int | None = None) -> Tensor:
    """The sparse sum of a batch of matrices, each placed by its own run of `dofs`.

    It is `assemble(elements, dofs, n)`, or `assemble(elements, row_dofs, col_dofs, m, n)`.
    """
    more = more if n is None else (*more, n)
    if len(more) not in (1, 3):
        raise _errors.TypeError("assemble: takes dofs and n, or row_dofs, col_dofs, m and n")
    rows = ids(dofs)
    columns, *extents = (rows, *more, *more) if len(more) == 1 else more
    return write("assemble", operand(elements), rows, ids(columns), *extents)


def reshape(a: Operand, *shape: Any) -> Tensor:
    """The same elements in row-major order. The extents may be a tuple, and one may be -1."""
    return Tensor(a).reshape(*shape)


def transpose(a: Operand, axes: Sequence[int] | None = None) -> Tensor:
    """With its axes in that order, or reversed."""
    return write("transpose", operand(a), axes)


def swapaxes(a: Operand, axis1: int, axis2: int) -> Tensor:
    """With two axes swapped."""
    return write("swapaxes", operand(a), axis1, axis2)


def squeeze(a: Operand, axis: Axes = None) -> Tensor:
    """Without those axes of extent 1, or without all."""
    return write("squeeze", operand(a), axis)


def concatenate(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    """The parts, joined along an axis. The result is sparse if they all are."""
    return write("concatenate", axis, *map(operand, parts))


def stack(parts: Sequence[Operand], axis: int = 0) -> Tensor:
    """The parts, joined along a new axis."""
    return write("stack", axis, *map(operand, parts))


def _parts(given: tuple[Any, ...]) -> list[object]:
    """As in NumPy, one array stands for its members along the first axis."""
    if len(given) != 1:
        return [*map(operand, given)]
    return [*map(operand, given[0] if isinstance(given[0], (list, tuple)) else Tensor(given[0]))]


def hstack(*parts: Operand) -> Tensor:
    """The parts side by side, as in NumPy. They may also be given as a list."""
    return write("hstack", *_parts(parts))


def vstack(*parts: Operand) -> Tensor:
    """The parts one above another, as in NumPy. They may also be given as a list."""
    return write("vstack", *_parts(parts))


def repeat(a: Operand, times: int) -> Tensor:
    """Each matrix of a batch so many times in a row, as grouped-query attention needs."""
    return write("repeat", operand(a), times)


def flatten(a: Operand) -> Tensor:
    """A matrix with one row for each matrix of a batch."""
    return write("flatten", operand(a))


def unflatten(a: Operand, m: int, n: int) -> Tensor:
    """A batch with one `m` x `n` matrix for each row."""
    return write("unflatten", operand(a), m, n)


def split_cols(a: Operand, heads: int) -> Tensor:
    """A batch of `heads` matrices, each with an equal share of the columns."""
    return write("split_cols", operand(a), heads)


def concat_cols(a: Operand) -> Tensor:
    """The matrices of a batch, side by side."""
    return write("concat_cols", operand(a))


def split_heads(a: Operand, sequences: int, heads: int) -> Tensor:
    """A batch with a matrix for each head of each sequence, the head varying fastest."""
    return write("split_heads", operand(a), sequences, heads)


def merge_heads(a: Operand, heads: int) -> Tensor:
    """The inverse of `split_heads`."""
    return write("merge_heads", operand(a), heads)
