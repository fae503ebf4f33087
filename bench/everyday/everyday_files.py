"""What the peers' workers for the everyday workloads read, and how they give their results."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse


@dataclass
class Files:
    folder: Path
    graph: str

    @staticmethod
    def from_arguments() -> "tuple[str, Files]":
        """The operation, and its operands."""
        operation, *arguments = sys.argv[1:]
        parameters = dict(argument.split("=", 1) for argument in arguments)
        return operation, Files(Path(parameters["operands"]), parameters["graph"])

    def matrix(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.load_npz(self.folder / f"{self.graph}.npz"))

    def vector(self) -> Any:
        return self[f"{self.graph}_vector"]

    def __getitem__(self, name: str) -> Any:
        return np.load(self.folder / f"{name}.npy")


def to_numbers(result: Any) -> NDArray[np.float64]:
    """Elements row by row, or entries as `append_entry` in worker.hpp gives them."""
    if not sparse.issparse(result):
        return np.ascontiguousarray(result, np.float64)
    entries, n = sparse.csr_array(result).tocoo(), result.shape[0]
    return np.column_stack([entries.row / n, entries.col / n, entries.data])
