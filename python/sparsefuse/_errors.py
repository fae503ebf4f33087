"""What the package raises. Each is an `Error`, and also what Python's users expect."""

import builtins
from collections.abc import Sequence

import numpy as np


class Error(Exception):
    """The base of every error."""


class TypeError(Error, builtins.TypeError):
    """An argument of the wrong type."""


class UsageError(Error, ValueError, builtins.TypeError):
    """An argument of the wrong kind or out of range, or other misuse."""


class ShapeError(Error, ValueError):
    """Extents that are negative or do not fit together."""


class IndexError(Error, builtins.IndexError, ValueError):
    """An index out of range, or a sparse matrix whose indices are malformed."""


class AxisError(IndexError, ShapeError):
    """An axis that the array does not have."""


class MemoryError(Error, builtins.MemoryError):
    """More memory was needed than the limit allows."""


class FactorizationError(Error, np.linalg.LinAlgError):
    """A matrix that is not positive definite, is singular, or holds NaN.

    `index` is the first bad matrix of the batch, and `infos` has LAPACK's code for each.
    """

    def __init__(self, message: str, index: int = 0, infos: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.index, self.infos = index, list(infos)


class ConvergenceError(Error, np.linalg.LinAlgError, RuntimeError):
    """An iterative solver that did not converge, broke down or met NaN."""

    def __init__(self, message: str, iterations: int = 0, residual: float = np.nan) -> None:
        super().__init__(message)
        self.iterations, self.residual = iterations, residual


class FileError(Error, OSError, ValueError):
    """A file that is invalid, or cannot be read or written."""


class DeviceError(Error, RuntimeError, ValueError):
    """A GPU that is missing or fails, or operands on different devices."""


class CompileError(Error, RuntimeError):
    """A generated kernel could not be compiled."""


class GradientError(Error, RuntimeError):
    """A gradient that would have been wrong or partial."""


def lost_gradient() -> GradientError:
    return GradientError(
        "a value that needs a gradient was taken as plain numbers, so that would be lost; "
        "use the functions of sparsefuse, or for a constant call .numpy() or .item()"
    )
