"""`Tensor` and `Indices`: lazy arrays that behave as NumPy's do."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _errors, _graph, _numpy, _running, _sources
from ._graph import Node, observed, with_present_patterns
from ._program import program_for

#: A `Tensor`, a number, nested lists, or an array of NumPy, SciPy or PyTorch.
Operand: TypeAlias = Any
#: An `Indices`, a list of whole numbers, or an array of them.
Ids: TypeAlias = Any
Axes: TypeAlias = "int | Sequence[int] | None"


def operand(given: Operand) -> object:
    """A node, or one of Python's numbers, which takes the type of what it meets."""
    if isinstance(given, Node) or type(given) in (int, float, bool):
        return given
    if isinstance(given, np.bool_):
        return bool(given)
    if isinstance(given, (np.floating, np.integer)):
        dtype = np.result_type(given.dtype, np.float16)
        return _graph.write("number", float(given), dtype.name)
    if isinstance(given, (int, float)):
        return float(given)
    return _graph.leaf_of(_listed(given) if isinstance(given, (list, tuple, range)) else given)


def ids(given: Ids) -> object:
    if isinstance(given, (list, tuple, range)) and not given:
        return _graph.leaf_of(_listed(given, np.int64))
    return operand(given)


def _listed(numbers: Sequence[Any], dtype: Any = None) -> NDArray[Any]:
    try:
        array = np.array(numbers, dtype)
    except ValueError as error:
        raise _errors.ShapeError(*error.args) from None
    if (trace := _graph.current_trace.get()) is not None:
        trace.constants.append(array)
    return array


def write(operation: str, *operands: object) -> Tensor:
    written: Tensor = _graph.write(operation, *operands)
    return written


def dtype_name(dtype: Any) -> str:
    """Of a type of NumPy's or PyTorch's, or of its name."""
    if (name := str(dtype).removeprefix("torch.")) == "bfloat16":
        return name
    try:
        return str(np.dtype(name if str(dtype).startswith("torch.") else dtype).name)
    except TypeError as error:
        raise _errors.TypeError(*error.args) from None


def gpu_number(device: Any) -> int | None:
    """Of "cpu", "cuda", "cuda:1" or a `torch.device`."""
    kind, _, number = str(device).partition(":")
    if kind == "cpu" and not number:
        return None
    if kind == "cuda" and (not number or number.isdecimal()):
        return int(number or 0)
    raise _errors.DeviceError(f'a device is "cpu", "cuda" or such as "cuda:1", and not {device!r}')


def _binary(operation: str, reflected: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def method(self: Tensor, other: Operand) -> Tensor:
        pair = (operand(other), self) if reflected else (self, operand(other))
        return write(operation, *pair)

    return method


def _refused(what: str) -> Callable[..., NoReturn]:
    def method(*_: object, **__: object) -> NoReturn:
        raise _errors.TypeError(what)

    return method


def _refuse_options(call: str, others: Mapping[str, object]) -> None:
    if given := [name for name, value in others.items() if value is not None]:
        raise _errors.TypeError(f"{call}: NumPy's option {given[0]} is not supported")


def _sequence_in(given: tuple[Any, ...]) -> Any:
    """NumPy's methods take a tuple, or its members."""
    return given[0] if len(given) == 1 else given


def _is_within_scipy_product(frame: FrameType | None) -> bool:
    while frame and str(frame.f_globals.get("__name__")).startswith(("scipy.sparse.", "numpy.")):
        if frame.f_code.co_name in ("__matmul__", "__mul__"):
            return "scipy" in frame.f_globals["__name__"]
        frame = frame.f_back
    return False


class _Array(Node):
    """What `Tensor` and `Indices` share."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """The extents. A jitted function that reads them is traced again for others."""
        extents: tuple[int, ...] = observed(self, "shape").shape
        return extents

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return len(observed(self, "ndim").shape)

    @property
    def size(self) -> int:
        """The number of elements, absent ones included."""
        return math.prod(self.shape)

    def __len__(self) -> int:
        return int(observed(_graph.write("length", self), "value"))

    def astype(self, dtype: Any, *, copy: bool = True) -> Tensor:
        """The same values as float16, bfloat16, float32 or float64."""
        return write("astype", self, dtype_name(dtype))

    def numpy(self) -> NDArray[Any]:
        """Runs it, and returns a new dense array."""
        _graph.forbid_reuse()
        dense = _graph.write("dense", self) if self._item.kind == "sparse" else self
        return _numpy.elements(_running.run_nodes([dense])[0])

    def torch(self) -> Any:
        """Runs it, and returns a new tensor: CSR if it is sparse. Autograd follows it."""
        from . import _autograd

        _graph.forbid_reuse()
        program, sources = program_for([self])
        return _autograd.run(program, sources, _running.DEFAULT_OPTIONS)[0]

    def item(self) -> Any:
        """Runs it, and returns its only element."""
        if self.size != 1:
            raise _errors.ShapeError(f"an array of shape {self.shape} is not one number")
        return self.numpy().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        if _graph.current_trace.get() is not None:
            self._check_that_no_gradient_is_lost()
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        # SciPy leaves `S @ self` and `S * self` to us only if this makes nothing to multiply.
        if _is_within_scipy_product(sys._getframe(1)):
            return np.array(None)
        self._check_that_no_gradient_is_lost()
        return np.asarray(self.numpy(), dtype)

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        # PyTorch would take the indices in `weights[ids]` as one for each axis.
        name = getattr(function, "__name__", function)
        if name == "__getitem__":
            array: _Array = _graph.leaf_of(args[0])
            return array._subscripted(args[1])
        # From an operator, this leaves the operation to our reflected one.
        raise _errors.TypeError(
            f"PyTorch's {name} cannot take a lazy array; use sparsefuse's, or call .torch() first"
        )

    def _check_that_no_gradient_is_lost(self) -> None:
        if any(map(_sources.needs_gradient, _graph.sources_beneath([self]))):
            raise _errors.lost_gradient()
        if (trace := _graph.current_trace.get()) is not None:
            trace.taken_as_numbers.append(self)

    def _subscripted(self, subscript: Any) -> Any:
        parts = subscript if isinstance(subscript, tuple) else (subscript,)
        return _graph.write("getitem", self, *map(_subscript_part, parts))

    __setitem__ = _refused(
        "a lazy array cannot be changed in place; use sf.where or sf.scatter_rows"
    )


def _subscript_part(part: Any) -> object:
    if isinstance(part, (bool, np.bool_)):
        raise _errors.IndexError("True and False are no indices")
    if isinstance(part, (list, tuple, range)) or _sources.is_source(part):
        return ids(part)
    if isinstance(part, slice):
        ends = (part.start, part.stop, part.step)
        return slice(*(int(end) if isinstance(end, Indices) else end for end in ends))
    return part


class Indices(_Array):
    """An array of whole numbers, for `x[ids]`, `scatter_rows` and the like.

    Any array of integers serves as one, and inside a jitted function it is one.
    """

    __slots__ = ()

    def __new__(cls, numbers: Ids) -> Indices:
        made = ids(numbers)
        if not isinstance(made, Indices):
            raise _errors.TypeError("Indices needs an array of integers")
        return made

    @property
    def dtype(self) -> np.dtype[Any]:
        """Always int64."""
        observed(self, "dtype")
        return np.dtype(np.int64)

    @property
    def T(self) -> Indices:
        """With its axes reversed."""
        return Indices(_graph.write("transpose", self, None))

    def reshape(self, *shape: Any) -> Indices:
        """The same numbers in row-major order. One extent may be -1."""
        return Indices(_graph.write("reshape", self, _sequence_in(shape)))

    def flatten(self) -> Indices:
        """The same numbers, with one dimension."""
        return self.reshape(-1)

    ravel = flatten

    def max(self) -> int:
        """Runs it, and returns the largest."""
        return self._extreme(np.max)

    def min(self) -> int:
        """Runs it, and returns the smallest."""
        return self._extreme(np.min)

    def _extreme(self, of: Callable[[Any], Any]) -> int:
        if self.size == 0:
            raise _errors.ShapeError("an empty array has no largest or smallest number")
        return int(of(self.numpy()))

    def __getitem__(self, subscript: Any) -> Indices:
        part: Indices = self._subscripted(subscript)
        return part

    def __iter__(self) -> Iterator[Indices]:
        return (self[place] for place in range(len(self)))

    def __repr__(self) -> str:
        return f"<sparsefuse.Indices of shape {self._item.shape}>"

    def _without_arithmetic(self, other: object = None) -> Any:
        if isinstance(other, Tensor):
            return NotImplemented
        raise _errors.TypeError(
            "integers serve only as indices; for arithmetic, convert them with .astype(float)"
        )

    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = _without_arithmetic
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __pow__ = __neg__ = _without_arithmetic
    __matmul__ = __rmatmul__ = __lt__ = __le__ = __gt__ = __ge__ = _without_arithmetic
    __eq__ = __ne__ = _without_arithmetic

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Operand, **keywords: Any) -> Any:
        return self._without_arithmetic(next((x for x in inputs if isinstance(x, Tensor)), None))


@dataclass(frozen=True, eq=False)
class Complement:
    """`~S`: the positions that a sparse tensor does not store, for `a.mask(~S)`."""

    pattern: Tensor


class Tensor(_Array):
    """A lazy array of up to four dimensions, dense or sparse, which `sf.tensor` makes.

    An expression means what the same text means in NumPy on dense arrays. It computes nothing until
    `numpy`, `scipy` or `torch` is called, and then reads its inputs as they are at that time.
    """

    __slots__ = ()

    def __new__(cls, data: Operand) -> Tensor:
        if isinstance(data, (list, tuple, range)):
            listed = _listed(data)
            data = _listed(data, np.float64) if listed.dtype.kind in "iu" else listed
        made = operand(data)
        if isinstance(made, (int, float)):
            return write("number", float(made), "float64")
        if not isinstance(made, Tensor):
            raise _errors.TypeError(
                "a tensor holds floating-point numbers; convert integers with .astype(float)"
            )
        return made

    @property
    def dtype(self) -> Any:
        """NumPy's type of the elements, or the string "bfloat16"."""
        name = observed(self, "dtype").dtype
        return name if name == "bfloat16" else np.dtype(name)

    @property
    def is_sparse(self) -> bool:
        """Whether it stores only some of its elements."""
        return bool(observed(self, "kind").kind == "sparse")

    @property
    def nnz(self) -> int:
        """The stored entries of each sparse matrix. This builds the pattern."""
        count = _graph.write("nnz", with_present_patterns(self))
        if _graph.current_trace.get() is not None:
            return int(observed(count, "value"))
        return int(_running.run_nodes([count], None)[0])

    def scipy(self) -> Any:
        """Runs it, and returns a new `csr_array`, or for a batch a list of them."""
        from . import _scipy

        _graph.forbid_reuse()
        sparse = self if self.is_sparse else _running.at_once("prune", self)
        return _scipy.matrices(_running.run_nodes([sparse])[0])

    def to(self, device: Any) -> Tensor:
        """Runs it, into a tensor on "cpu", "cuda" or such as "cuda:1"."""
        moved: Tensor = _running.at_once("to", self, gpu_number(device))
        return moved

    def named(self, name: str) -> Tensor:
        """The same, with a name for reports and errors."""
        return write("named", self, name)

    def __repr__(self) -> str:
        item = self._item
        made = "" if self._operation is None else f", lazy: {self._operation}"
        return f"<sparsefuse.Tensor: {item.kind} {item.dtype} of shape {item.shape}{made}>"

    # Shapes

    @property
    def T(self) -> Tensor:
        """With its axes reversed."""
        return self.transpose()

    @property
    def mT(self) -> Tensor:
        """With each of its matrices transposed."""
        return self.swapaxes(-2, -1)

    def transpose(self, *axes: Any) -> Tensor:
        """With its axes in that order, or reversed."""
        return write("transpose", self, _sequence_in(axes) if axes else None)

    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """With two axes swapped."""
        return write("swapaxes", self, axis1, axis2)

    def reshape(self, *shape: Any, **others: None) -> Tensor:
        """The same elements in row-major order. One extent may be -1."""
        _refuse_options("reshape", others)
        return write("reshape", self, _sequence_in(shape))

    def flatten(self) -> Tensor:
        """The same elements, with one dimension."""
        return self.reshape(-1)

    ravel = flatten

    def squeeze(self, axis: Axes = None) -> Tensor:
        """Without those axes of extent 1, or without all."""
        return write("squeeze", self, axis)

    def __getitem__(self, subscript: Any) -> Tensor:
        part: Tensor = self._subscripted(subscript)
        return part

    def __iter__(self) -> Iterator[Tensor]:
        return (self[place] for place in range(len(self)))

    # Reductions

    def sum(self, axis: Axes = None, *, keepdims: bool = False, **others: None) -> Tensor:
        """The sum along those axes, or along all."""
        _refuse_options("sum", others)
        return write("sum", self, axis, keepdims)

    def mean(self, axis: Axes = None, *, keepdims: bool = False, **others: None) -> Tensor:
        """The mean, absent entries included."""
        _refuse_options("mean", others)
        return write("mean", self, axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False, **others: None) -> Tensor:
        """The largest stored element: -inf where nothing is stored."""
        _refuse_options("max", others)
        return write("max", self, axis, keepdims)

    def min(self, axis: Axes = None, *, keepdims: bool = False, **others: None) -> Tensor:
        """The smallest stored element: inf where nothing is stored."""
        _refuse_options("min", others)
        return write("min", self, axis, keepdims)

    # Patterns

    def mask(self, pattern: Operand) -> Tensor:
        """Sparse: its elements where `pattern` stores one, or with `~pattern` elsewhere."""
        if isinstance(pattern, Complement):
            return write("mask_out", self, pattern.pattern)
        return write("mask", self, operand(pattern))

    def __invert__(self) -> Complement:
        if not self.is_sparse:
            raise _errors.TypeError("~ is for a sparse mask; to negate a comparison, write 1 - c")
        return Complement(self)

    def dense(self) -> Tensor:
        """The same values, with none absent."""
        return write("dense", self)

    def values(self) -> Tensor:
        """The stored values, in CSR order."""
        return write("values", with_present_patterns(self))

    def with_values(self, values: Operand) -> Tensor:
        """This pattern, with those values in CSR order."""
        return write("with_values", with_present_patterns(self), operand(values))

    def row_indices(self) -> Indices:
        """The row of each stored entry."""
        return Indices(_graph.write("row_indices", with_present_patterns(self)))

    def col_indices(self) -> Indices:
        """The column of each stored entry."""
        return Indices(_graph.write("col_indices", with_present_patterns(self)))

    def row_offsets(self) -> Indices:
        """Where each row's entries start, and then their number."""
        return Indices(_graph.write("row_offsets", with_present_patterns(self)))

    # Arithmetic

    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __pow__, __rpow__ = _binary("pow"), _binary("pow", reflected=True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", reflected=True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__: Any = _binary("equal")
    __ne__: Any = _binary("not_equal")
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refused(
        "there is no // or %; use sf.floor"
    )
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = _refused(
        "a comparison gives 1 or 0, so write * for & and sf.maximum for |"
    )

    def __neg__(self) -> Tensor:
        return write("negate", self)

    def __pos__(self) -> Tensor:
        return self

    def __abs__(self) -> Tensor:
        return write("abs", self)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Operand, **keywords: Any) -> Tensor:
        operation = _UFUNCS.get(ufunc.__name__)
        if operation is None or method != "__call__" or keywords:
            raise _errors.TypeError(
                f"numpy.{ufunc.__name__} cannot take a lazy array in this way; call .numpy() first"
            )
        return write(operation, *map(operand, inputs))

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        name = function.__name__
        if name not in _NUMPY_FUNCTIONS:
            raise _errors.TypeError(f"numpy.{name} cannot take a lazy array; call .numpy() first")
        try:
            return getattr(sys.modules[__package__], name)(*args, **keywords)
        except TypeError as error:
            raise _errors.TypeError(*error.args) from None


def _same_names(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_UFUNCS = {
    **_same_names("add subtract multiply divide matmul maximum minimum square sqrt sign floor"),
    **_same_names("less less_equal greater greater_equal equal not_equal"),
    **_same_names("exp expm1 log log1p sin cos tan tanh erf"),
    **{"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2"},
    **{"negative": "negate", "absolute": "abs", "power": "pow", "expit": "sigmoid"},
}

# The package's functions of these names mean what NumPy's do.
_NUMPY_FUNCTIONS = frozenset(
    [
        "sum",
        "mean",
        "max",
        "min",
        "where",
        "clip",
        "reshape",
        "transpose",
        "swapaxes",
        "squeeze",
        "concatenate",
        "stack",
        "hstack",
        "vstack",
        "kron",
        "diag",
        "tril",
        "triu",
    ]
)

_graph.node_classes.update(dense=Tensor, sparse=Tensor, indices=Indices)


def tensor(data: Operand) -> Tensor:
    """A lazy view of an array of NumPy, SciPy or PyTorch, or a copy of numbers in lists.

    Dense arrays and CSR matrices with sorted rows are not copied, and no input is ever changed.
    """
    return Tensor(data)
