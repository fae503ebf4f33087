"""Factorizations, decompositions and solves, of the matrices in the last two axes.

Those that take an `info` raise `FactorizationError` without one, when they run.
"""

from typing import Any, Literal

from . import _errors, _graph, _running, _sources
from ._graph import Node
from ._state import Convergence, Info
from ._tensor import Operand, Tensor, operand, write

Side = Literal["lower", "upper"]
Direct = Literal["lu", "cholesky"]
Iterative = Literal["cg", "bicgstab", "gmres"]
Preconditioning = Literal["none", "jacobi", "incomplete", "multigrid"]


class Factor(Node):
    """What `sf.factor` makes, for `solve` and `logdet`."""

    __slots__ = ()

    def update(self, a: Operand) -> None:
        """Factors new values on the same pattern, at once. If that fails, it stays as it was."""
        if not isinstance(self._source, _sources.State):
            raise _errors.UsageError("update: this factor is made anew in each run; make another")
        _running.for_effect("update", self, operand(a))
        self._source._version += 1

    def __repr__(self) -> str:
        return "<sparsefuse.Factor>"


class Preconditioner(Node):
    """What `sf.precondition` makes, for `solve`."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "<sparsefuse.Preconditioner>"


_graph.node_classes.update(factor=Factor, preconditioner=Preconditioner)


def _results(several: Node, count: int) -> Any:
    return tuple(write("element", several, place) for place in range(count))


def solve(
    a: Operand,
    b: Operand,
    method: Direct | Iterative = "lu",
    *,
    tolerance: float | None = None,
    max_iterations: int | None = None,
    preconditioner: Preconditioning | Preconditioner | None = None,
    restart: int | None = None,
    guess: Operand = None,
    convergence: Convergence | None = None,
    info: Info | None = None,
) -> Tensor:
    """X with `a @ X == b`, for a dense or sparse `a` or a `Factor`.

    Args:
        method: "lu", or "cholesky", which reads the lower triangle; or an iterative one, whose `a`
            may be any expression and is never formed.
        tolerance: On |b - a x| / |b|; by default 1e-8 in float64, and 1e-5 in float32.
        max_iterations: By default, 10 n.
        restart: Of GMRES; by default 30.
        guess: Where the iteration starts. It has no gradient.
        convergence: Takes the outcome, in place of a `ConvergenceError`.
        info: Takes the codes of a direct method, in place of a `FactorizationError`.
    """
    settings = (tolerance, max_iterations, preconditioner, restart, guess, convergence)
    is_direct = method in ("lu", "cholesky")
    if is_direct and any(setting is not None for setting in settings):
        raise _errors.UsageError(f'solve: method="{method}" is direct, and takes no such setting')
    if is_direct:
        return write("solve", operand(a), operand(b), method, info)
    if info is not None:
        raise _errors.UsageError("solve: an iterative method reports to a Convergence, not an Info")
    return write(
        "iterate",
        operand(a),
        operand(b),
        method,
        tolerance,
        max_iterations or 0,
        "none" if preconditioner is None else preconditioner,
        30 if restart is None else restart,
        None if guess is None else operand(guess),
        convergence,
    )


def factor(a: Operand, method: Direct = "lu") -> Factor:
    """At once: the factors of `a`, for many solves."""
    made: Factor = _running.at_once("factor", operand(a), method)
    return made


def precondition(a: Operand, kind: Preconditioning) -> Preconditioner:
    """At once: a preconditioner, for later solves with `a` or with nearby matrices."""
    made: Preconditioner = _running.at_once("precondition", operand(a), kind)
    return made


def cholesky(a: Operand, side: Side = "lower", *, info: Info | None = None) -> Tensor:
    """L with `a == L @ L.mT`, or the upper factor. Only that triangle of `a` is read."""
    return write("cholesky", operand(a), side, info)


def cholesky_solve(factor: Operand, b: Operand, side: Side = "lower") -> Tensor:
    """X with `A @ X == b`, given the Cholesky factor of A."""
    return write("cholesky_solve", operand(factor), operand(b), side)


def solve_triangular(triangle: Operand, b: Operand, side: Side = "lower") -> Tensor:
    """X with `triangle @ X == b`. A 0 on the diagonal gives infinities or NaN."""
    return write("solve_triangular", operand(triangle), operand(b), side)


def inverse(a: Operand, *, info: Info | None = None) -> Tensor:
    """The inverse. A product with it is computed as a solve."""
    return write("inverse", operand(a), info)


def det(a: Operand, *, info: Info | None = None) -> Tensor:
    """The determinant."""
    return write("det", operand(a), info)


def logdet(a: Operand, method: Direct = "lu", *, info: Info | None = None) -> Tensor:
    """The logarithm of the absolute determinant of a matrix, or of that of a `Factor`."""
    return write("logdet", operand(a), method, info)


def lstsq(a: Operand, b: Operand, *, info: Info | None = None) -> Tensor:
    """The X of least norm among those that minimise the norm of `a @ X - b`."""
    return write("lstsq", operand(a), operand(b), info)


def qr(a: Operand, *, info: Info | None = None) -> tuple[Tensor, Tensor]:
    """Q and R with `a == Q @ R`, and no negative number on the diagonal of R."""
    q, r = _results(write("qr", operand(a), info), 2)
    return q, r


def eigh(a: Operand, *, info: Info | None = None) -> tuple[Tensor, Tensor]:
    """Ascending eigenvalues, and eigenvectors as columns, from the lower triangle of `a`."""
    values, vectors = _results(write("eigh", operand(a), info), 2)
    return values, vectors


def svd(a: Operand, *, info: Info | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """U, s and V with `a == U * s[..., None, :] @ V.mT`. NumPy's `svd` gives `V.mT` instead."""
    u, values, v = _results(write("svd", operand(a), info), 3)
    return u, values, v


def eigsh(
    a: Operand, k: int, which: Literal["smallest", "largest"] = "largest"
) -> tuple[Tensor, Tensor]:
    """At once: `k` eigenvalues of a large symmetric `a`, ascending, and their eigenvectors."""
    values, vectors = _results(_running.at_once("eigsh", operand(a), k, which), 2)
    return values, vectors
