"""What the peers' workers for the solvers' workloads read, and how they check their solutions."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

TOLERANCE = 1e-8


@dataclass
class System:
    a: sparse.csr_array
    b: NDArray[np.float64]
    parameters: dict[str, str]

    @staticmethod
    def from_arguments() -> "tuple[str, System]":
        """The operation, and its operands."""
        operation, *arguments = sys.argv[1:]
        parameters = dict(argument.split("=", 1) for argument in arguments)
        stem = Path(parameters["operands"], parameters["system"])
        a = sparse.csr_array(sparse.load_npz(f"{stem}.npz"))
        return operation, System(a, np.load(f"{stem}_b.npy"), parameters)

    def checked(self, solution: Any) -> NDArray[np.float64]:
        """A peer may stop on its estimate of the residual, which can be a little low."""
        x = np.ascontiguousarray(solution, np.float64)
        residual = np.linalg.norm(self.b - self.a @ x) / np.linalg.norm(self.b)
        if not residual <= 1.1 * TOLERANCE:
            sys.exit(f"a peer's solution has a residual of {residual:.1e}")
        return x
