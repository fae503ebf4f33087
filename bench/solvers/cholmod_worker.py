"""The worker of CHOLMOD, and of ARPACK on its factor, in the protocol that race.py describes.

usage: cholmod_worker.py OPERATION operands=FOLDER system=NAME cholmod=LIBRARY
"""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from protocol import serve
from scipy.sparse import linalg
from solver_system import System

Forms = Iterator[tuple[str, Callable[[], NDArray[np.float64]]]]


@dataclass
class Choice:
    by_metis: bool
    supernodal: bool
    threads: int

    def __str__(self) -> str:
        method = "supernodal" if self.supernodal else "simplicial"
        return f"{'METIS' if self.by_metis else 'AMD'}, {method}, threads: {self.threads}"


class Factor:
    def __init__(self, library: ctypes.CDLL, system: System, choice: Choice) -> None:
        self._library, self._a, self._choice = library, system.a, choice
        pattern = self._a.shape[0], self._a.indptr.ctypes, self._a.indices.ctypes
        self._handle = ctypes.c_void_p(
            library.analyse(*pattern, choice.by_metis, choice.supernodal, choice.threads)
        )

    def __del__(self) -> None:
        self._library.release(self._handle)

    def update(self, shift: float = 0) -> "Factor":
        self._library.MKL_Set_Num_Threads(self._choice.threads)
        if status := self._library.factor(
            self._handle, self._a.data.ctypes, ctypes.c_double(shift)
        ):
            raise ArithmeticError(f"CHOLMOD's status is {status}")
        return self

    def solve(self, b: Any) -> NDArray[np.float64]:
        right, x = np.ascontiguousarray(b), np.empty(len(b))
        self._library.solve(self._handle, right.ctypes, x.ctypes)
        return x


def choices(system: System) -> Iterator[Choice]:
    """The simplicial method takes many times as long on a solid, so it is tried on planes only."""
    threads = sorted({1, int(os.environ["OMP_NUM_THREADS"])})
    for by_metis, count in itertools.product((False, True), threads):
        yield Choice(by_metis, True, count)
    if system.parameters.get("planar"):
        yield Choice(False, False, 1)


def cholesky_solve(library: ctypes.CDLL, system: System) -> Forms:
    def run(choice: Choice) -> NDArray[np.float64]:
        return Factor(library, system, choice).update().solve(system.b)

    for choice in choices(system):
        yield str(choice), partial(run, choice)


def update_and_solve(library: ctypes.CDLL, system: System) -> Forms:
    def run(factor: Factor) -> NDArray[np.float64]:
        return factor.update().solve(system.b)

    for choice in choices(system):
        yield str(choice), partial(run, Factor(library, system, choice))


def smallest_eigenvalues(library: ctypes.CDLL, system: System) -> Forms:
    """By shift and invert. It finds the vectors too, to residuals of 1e-7 of the norm."""
    shift, count = 1e-6, int(system.parameters["k"])

    def run(choice: Choice) -> NDArray[np.float64]:
        factor = Factor(library, system, choice).update(shift)
        inverse = linalg.LinearOperator(system.a.shape, factor.solve, dtype=np.float64)
        values, _ = linalg.eigsh(
            system.a, count, sigma=-shift, OPinv=inverse, tol=1e-7, v0=system.b
        )
        return np.sort(np.asarray(values, np.float64))

    for choice in choices(system):
        yield str(choice), partial(run, choice)


def main() -> None:
    operation, system = System.from_arguments()
    library = ctypes.CDLL(system.parameters["cholmod"])
    library.analyse.restype = ctypes.c_void_p
    if operation == "smallest_eigenvalues":
        serve(list(smallest_eigenvalues(library, system)), np.asarray)
    else:
        forms = {"cholesky_solve": cholesky_solve, "update_and_solve": update_and_solve}[operation]
        serve(list(forms(library, system)), system.checked)


if __name__ == "__main__":
    main()
