"""SciPy's sparse arrays and matrices, as sources and as results."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from . import _core, _errors, _numpy


def imported(matrix: Any) -> _core.Item:
    shape = matrix.shape
    if len(shape) != 2:
        raise _errors.ShapeError(f"a sparse input has 2 dimensions, and not the shape {shape}")
    if matrix.format == "csr":
        return _compressed(matrix, shape[0], shape[1])
    if matrix.format == "csc":
        _compressed(matrix, shape[1], shape[0])  # checks the offsets, which SciPy would trust
    if matrix.dtype == np.bool_:  # whose repeats do not add up
        return imported(matrix.tocsr())
    rows, columns, values = _triplets(matrix)
    return _core.coo(shape[0], shape[1], _packed(rows), _packed(columns), _values(values))


def _compressed(matrix: Any, rows: int, cols: int) -> _core.Item:
    offsets, columns, values = matrix.indptr, matrix.indices, matrix.data
    if len(offsets) and (count := offsets.item(-1)) < len(columns):  # SciPy may keep spare room
        columns, values = columns[:count], values[:count]
    return _core.csr(rows, cols, _packed(offsets), _packed(columns), _values(values), 0)


def _triplets(matrix: Any) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    try:
        listed = matrix.tocoo()
    except ValueError as error:
        raise _errors.IndexError(f"a sparse input is malformed: {error}") from None
    return listed.row, listed.col, listed.data


def _packed(array: NDArray[Any]) -> _core.Item:
    return _numpy.imported(np.ascontiguousarray(array))


def _values(values: NDArray[Any]) -> _core.Item:
    """Integers become the floats that NumPy would compute with, as in an adjacency matrix."""
    if values.dtype.kind in "iu":
        values = values.astype(np.result_type(values.dtype, np.float32))
    return _packed(values)


def stamp(matrix: Any) -> Hashable:
    arrays = (
        (matrix.indptr, matrix.indices, matrix.data)
        if matrix.format == "csr"
        else _triplets(matrix)
    )
    return matrix.shape, *map(_numpy.stamp, arrays)


def matrices(result: _core.Item, as_matrix: bool = False) -> Any:
    """A `csr_array`, or a `csr_matrix`. A batch is a list of them."""
    kind = scipy.sparse.csr_matrix if as_matrix else scipy.sparse.csr_array
    shape = result.shape[-2:]

    def nested(values: NDArray[Any]) -> Any:
        if values.ndim > 1:
            return [nested(member) for member in values]
        offsets, columns = result.csr_indices()
        # SciPy has no 16-bit floats.
        matrix = kind(
            (values.astype(np.float32) if values.itemsize == 2 else values, columns, offsets), shape
        )
        matrix.has_canonical_format = True
        return matrix

    return nested(_numpy.elements(result))
