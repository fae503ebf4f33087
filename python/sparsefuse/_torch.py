"""PyTorch's tensors, as sources and as results."""

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.utils.weak import WeakTensorKeyDictionary

from . import _core, _errors, _numpy

_DTYPE_NAMES = {
    getattr(torch, name): name
    for name in ("float32", "float64", "float16", "bfloat16", "int32", "int64")
}

# What was made of a GPU's indices, which the host cannot look at, and the version that they had.
_made_of_indices: Any = WeakTensorKeyDictionary()
_pattern_stamps = itertools.count(1)


def imported(tensor: Any) -> _core.Item:
    if tensor.is_nested or not (tensor.is_cpu or tensor.is_cuda):
        raise _errors.DeviceError(f"needs a plain tensor on the CPU or CUDA, not {tensor.device}")
    if tensor.layout != torch.strided:
        return _sparse(tensor)
    if tensor.is_cuda and not tensor.is_floating_point() and tensor.dtype != torch.bool:
        return _dense(_once_for_each_version(tensor, tensor.cpu))
    return _dense(tensor)


def _once_for_each_version(tensor: Any, make: Callable[[], Any]) -> Any:
    if tensor.is_inference():  # it has no version
        return make()
    version, made = _made_of_indices.get(tensor, (None, None))
    if version != tensor._version:
        _made_of_indices[tensor] = tensor._version, (made := make())
    return made


def _dense(tensor: Any) -> _core.Item:
    if tensor.dtype == torch.bool:
        view = _dense(tensor.to(torch.float64))
        view.weaken()
        return view
    if tensor.dtype in (torch.uint8, torch.int8, torch.int16):
        return _dense(tensor.to(torch.int64))
    name = _DTYPE_NAMES.get(tensor.dtype)
    if name is None:
        raise _errors.TypeError(f"a tensor holds real numbers of 16 to 64 bits, not {tensor.dtype}")
    # A handle of our own keeps the memory, even if the tensor is given other data.
    own = tensor.detach().resolve_neg()
    if own._is_zerotensor():  # a gradient that is known to be 0 has no memory
        own = torch.zeros(own.shape, dtype=own.dtype, device=own.device)
    gpu = own.get_device() if own.is_cuda else None
    found = _core.view_at(own, own.data_ptr(), name, own.shape, own.stride(), gpu)
    return found or _dense(own.clone(memory_format=torch.contiguous_format))


def _sparse(tensor: Any) -> _core.Item:
    if tensor.dim() != 2 or tensor.dense_dim() != 0:
        raise _errors.ShapeError(
            f"a sparse input has 2 sparse dimensions, and not the shape {tuple(tensor.shape)}"
        )
    rows, cols = tensor.shape
    matrix, known_by = tensor.detach(), tensor
    if matrix.layout != torch.sparse_csr:
        _check_indices(matrix)
        matrix = known_by = matrix.to_sparse_coo().coalesce().to_sparse_csr()
    values = matrix.values()
    if not values.is_floating_point() and values.dtype != torch.bool and not values.is_complex():
        values = values.to(torch.float64 if values.element_size() > 2 else torch.float32)
    arrays = (matrix.crow_indices(), matrix.col_indices(), values)
    offsets, columns, numbers = (_dense(array.contiguous()) for array in arrays)
    stamp = _once_for_each_version(known_by, _pattern_stamps.__next__) if matrix.is_cuda else 0
    return _core.csr(rows, cols, offsets, columns, numbers, stamp)


def _check_indices(matrix: Any) -> None:
    """PyTorch's conversions trust them."""
    if matrix.layout == torch.sparse_csc and matrix.is_cpu:
        _sparse(matrix.t())
    if matrix.layout == torch.sparse_coo and matrix._nnz():
        lowest, highest = matrix._indices().aminmax(dim=1)
        if lowest.min() < 0 or any(map(operator.ge, highest.tolist(), matrix.shape)):
            raise _errors.IndexError(
                f"a sparse input has an index outside its shape {tuple(matrix.shape)}"
            )


def stamp(tensor: Any) -> object:
    """PyTorch's own count of changes misses those made through `.data`, NumPy, or the arrays that a
    sparse tensor was built from. On a GPU it has to do for dense tensors."""
    tensor = tensor.detach()
    if tensor.layout == torch.sparse_csr:
        if tensor.is_cuda:
            return _DeviceBits(tensor.values())
        return tuple(map(stamp, (tensor.crow_indices(), tensor.col_indices(), tensor.values())))
    if tensor.layout != torch.strided:
        return stamp(tensor.to_sparse_coo().coalesce().to_sparse_csr())
    if tensor.is_cuda:
        return tensor.data_ptr(), None if tensor.is_inference() else tensor._version
    readable = tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor
    return _numpy.stamp(readable.resolve_neg().numpy())


class _DeviceBits:
    def __init__(self, values: Any) -> None:
        self.bits = values.contiguous().view(torch.uint8).clone()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _DeviceBits) and bool(torch.equal(self.bits, other.bits))


@contextlib.contextmanager
def current_stream(gpu: int) -> Iterator[None]:
    scope = _core.StreamScope(gpu, torch.cuda.current_stream(gpu).cuda_stream)
    try:
        yield
    finally:
        scope.close()


def gpu_among(sources: Sequence[Any]) -> int | None:
    for source in sources:
        if getattr(source, "is_cuda", False):
            return int(source.get_device())
    return None


def exported(result: _core.Item, gpu: int | None = None) -> Any:
    """Indices, which are on the host, go to `gpu`. A sparse result is a CSR tensor."""
    if result.kind == "indices":
        return torch.from_numpy(result.to_numpy()).to("cpu" if gpu is None else gpu)
    if result.gpu is not None:
        # In PyTorch's own memory it can be freed at any time, with no wait.
        values = result.to_torch().clone()
    else:
        values = torch.from_numpy(result.to_numpy())
        if values.dtype == torch.int16:
            values = values.view(torch.bfloat16)
    if result.kind == "dense":
        return values
    offsets, columns = (
        torch.from_numpy(indices)
        .to(values.device, torch.int64)
        .expand(*values.shape[:-1], -1)
        .contiguous()
        for indices in result.csr_indices()
    )
    return torch.sparse_csr_tensor(offsets, columns, values, result.shape, check_invariants=False)
