"""NumPy's arrays, as sources and as results."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core, _errors


def imported(array: NDArray[Any]) -> _core.Item:
    if type(array) is np.ndarray and (view := _core.view(array)) is not None:
        return view
    if hasattr(array, "mask"):
        raise _errors.TypeError("a masked array has no meaning here; use its .filled(value)")
    array = np.asarray(array)
    view = _view(array) or _view(array.astype(_readable_type(array), order="C"))
    assert view is not None
    if array.dtype == np.bool_:
        view.weaken()
    return view


def _view(array: NDArray[Any]) -> _core.Item | None:
    if array.dtype.name != "bfloat16":  # which ml_dtypes adds, and no buffer can describe
        return _core.view(array)
    strides = [stride // array.itemsize for stride in array.strides]
    if not array.flags.aligned:
        return None
    return _core.view_at(array, array.ctypes.data, "bfloat16", array.shape, strides, None)


def _readable_type(array: NDArray[Any]) -> np.dtype[Any]:
    dtype = array.dtype
    if dtype.kind == "b":
        return np.dtype(np.float64)
    if dtype.kind == "u" and array.max(initial=0) > np.iinfo(np.int64).max:
        raise _errors.IndexError(f"the integer {array.max()} is too large")
    if dtype.kind in "iu":
        return np.dtype(np.int64)
    if dtype.name in ("float16", "bfloat16", "float32", "float64"):
        return dtype.newbyteorder("=")
    raise _errors.TypeError(f"an array holds real numbers of 16 to 64 bits, and not {dtype}")


def stamp(array: NDArray[Any]) -> Hashable:
    packed = array.T if array.flags.f_contiguous else np.ascontiguousarray(array)
    bits = np.asarray(packed).reshape(-1).view(np.uint8)
    return array.shape, array.strides, array.dtype, _core.fingerprint(bits)


def elements(result: _core.Item) -> NDArray[Any]:
    """Of a sparse result, its stored values. Without ml_dtypes, bfloat16 becomes float32."""
    array = result.to_numpy()
    if array.dtype != np.int16:
        return array
    if "bfloat16" in np.sctypeDict:
        return array.view("bfloat16")
    return np.asarray(array.astype(np.int32) << 16).view(np.float32)
