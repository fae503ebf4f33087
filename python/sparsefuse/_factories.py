"""New tensors, from numbers and from files. A device is "cpu", "cuda" or such as "cuda:1"."""

import os
from collections.abc import Sequence
from typing import Any

from . import _errors, _running
from ._tensor import Indices, Operand, Tensor, dtype_name, gpu_number, operand

Shape = int | Sequence[int]
Path = str | os.PathLike[str]


def _made(operation: str, first: object, dtype: Any, device: Any, *more: object) -> Tensor:
    return Tensor(_running.at_once(operation, first, dtype_name(dtype), gpu_number(device), *more))


def _bytes_of(path: Path) -> bytes:
    try:
        return os.fsencode(path)
    except TypeError as error:
        raise _errors.TypeError(*error.args) from None


def full(shape: Shape, value: float, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """An array whose elements are all `value`."""
    return _made("full", shape, dtype, device, value)


def zeros(shape: Shape, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """An array of zeros."""
    return full(shape, 0, dtype, device)


def ones(shape: Shape, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """An array of ones."""
    return full(shape, 1, dtype, device)


def random(shape: Shape, seed: int, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """Numbers that are uniform in [-1, 1), and the same on every device."""
    return _made("random", shape, dtype, device, seed)


def randn(shape: Shape, seed: int, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """Standard normal numbers, the same on every device."""
    return _made("randn", shape, dtype, device, seed)


def identity(n: int, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """The sparse `n` x `n` identity."""
    return _made("identity", n, dtype, device)


def read_sparse(path: Path, dtype: Any = float, device: Any = "cpu") -> Tensor:
    """A sparse matrix from a Matrix Market file or SciPy's .npz, perhaps inside an archive."""
    return _made("read_sparse", _bytes_of(path), dtype, device, None)


def read_dense(
    path: Path, name: str | None = None, dtype: Any = float, device: Any = "cpu"
) -> Tensor:
    """A matrix from a file, or the one of that name from a .npz or a .safetensors file."""
    return _made("read_dense", _bytes_of(path), dtype, device, name)


def read_batch(
    path: Path, name: str | None = None, dtype: Any = float, device: Any = "cpu"
) -> Tensor:
    """The same, for an array of three dimensions."""
    return _made("read_batch", _bytes_of(path), dtype, device, name)


def read_indices(path: Path, name: str | None = None) -> Indices:
    """Whole numbers from a .npy file, or those of that name from an archive."""
    return Indices(_running.at_once("read_indices", _bytes_of(path), name))


def read_edge_list(
    path: Path,
    dtype: Any = float,
    device: Any = "cpu",
    *,
    first_id: int = 0,
    undirected: bool = False,
    bipartite: bool = False,
    weight_column: int | None = None,
    separator: str = "",
) -> Tensor:
    """A graph from lines of a source, a target and perhaps a weight.

    Args:
        first_id: The id that becomes row or column 0.
        undirected: Stores each edge in both directions.
        bipartite: Sizes the rows by the sources, and the columns by the targets.
        weight_column: From 0, or -1 for none. By default, the file decides.
        separator: What stands between fields. By default, the file decides.
    """
    options = (first_id, undirected, bipartite, weight_column, separator)
    return _made("read_edge_list", _bytes_of(path), dtype, device, *options)


def write(path: Path, a: Operand) -> None:
    """Runs `a`, and saves it in the format that the file's ending names."""
    _running.for_effect("write", _bytes_of(path), operand(a))
