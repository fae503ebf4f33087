"""Handles whose state changes from run to run, and the library's settings."""

import itertools
import operator
from typing import NamedTuple

from . import _core, _errors, _graph
from ._sources import State


class Rng(State):
    """A stream of dropout masks, which advances with each run. Equal seeds give equal masks."""

    def __init__(self, seed: int) -> None:
        self._seed = _whole_number("Rng", seed) % 2**64
        self._runs = itertools.count()
        super().__init__(_core.rng(self._seed, 0))

    def _for_one_run(self) -> State:
        return _Draw(self._seed, next(self._runs))

    def __repr__(self) -> str:
        return f"sparsefuse.Rng({self._seed})"


class _Draw(State):
    """The masks of one run, however often it is repeated."""

    def __init__(self, seed: int, run: int) -> None:
        self._seed, self._run = seed, run
        super().__init__(_core.rng(seed, run))

    def _for_one_run(self) -> State:
        return _Draw(self._seed, self._run)


class Info(State):
    """Given to a factorization, it takes the codes that would have been raised.

    Bad matrices then give all NaN.
    """

    def __init__(self) -> None:
        super().__init__(_core.info())

    @property
    def codes(self) -> list[int]:
        """For each matrix of the latest run: 0, or the pivot, from 1, at which it failed."""
        _graph.forbid_reuse()
        return _core.codes(self._item)

    def __repr__(self) -> str:
        return f"<sparsefuse.Info: codes {self.codes}>"


class Convergence(State):
    """Given to an iterative solve, it takes the place of `ConvergenceError`.

    The solve then gives its last iterate. This tells of the worst column of the latest run.
    """

    def __init__(self) -> None:
        super().__init__(_core.convergence())

    def _outcome(self) -> tuple[bool, int, float]:
        _graph.forbid_reuse()
        return _core.outcome(self._item)

    @property
    def converged(self) -> bool:
        """Whether the true residual is within the tolerance."""
        return self._outcome()[0]

    @property
    def iterations(self) -> int:
        """How many it ran."""
        return self._outcome()[1]

    @property
    def residual(self) -> float:
        """|b - A x| / |b|."""
        return self._outcome()[2]

    def __repr__(self) -> str:
        converged, iterations, residual = self._outcome()
        verdict = "converged" if converged else "not converged"
        return (
            f"<sparsefuse.Convergence: {verdict} after {iterations} iterations, at {residual:.3g}>"
        )


class Stats(NamedTuple):
    """Totals since the process began."""

    kernels_compiled: int
    kernel_cache_hits: int
    plans_built: int
    workspace_queries: int


def _whole_number(call: str, given: int) -> int:
    try:
        return operator.index(given)
    except TypeError:
        raise _errors.TypeError(f"{call}: needs a whole number, and got {given!r}") from None


def stats() -> Stats:
    """The counters now."""
    return Stats(*_core.stats())


def num_threads() -> int:
    """How many threads the CPU's steps use."""
    return _core.num_threads()


def set_num_threads(count: int) -> None:
    """Sets that. The default follows `OMP_NUM_THREADS` and `torch.set_num_threads`."""
    _core.set_num_threads(max(-1, min(_whole_number("set_num_threads", count), 2**31 - 1)))


def cuda_available() -> bool:
    """Whether expressions can run on a GPU."""
    return _core.cuda_available()


def synchronize() -> None:
    """Waits for all work that has started on GPUs."""
    _core.synchronize()


def release_memory() -> None:
    """Gives back the pools of freed blocks, and all that is remembered of patterns and indices."""
    _core.release_memory()
