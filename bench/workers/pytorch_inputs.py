"""The operands and the results of PyTorch's and PyG's workers."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pytorch_training
import torch
from inputs import RawInputs
from numpy.typing import NDArray
from torch import Tensor

# A tensor, or a function that gives it later, untimed.
Result: TypeAlias = Tensor | Callable[[], Tensor]
# A description, and a function that does the work and returns its result.
Form = tuple[str, Callable[[], Result]]


class Inputs(RawInputs):
    """Copied into PyTorch's own aligned memory."""

    def random(self, rows: int, cols: int, seed: int) -> Tensor:
        raw = self.read("random", count=rows * cols, seed=seed)
        return torch.tensor(np.frombuffer(raw, np.float32)).view(rows, cols)

    def coarse(self, rows: int, cols: int, seed: int) -> Tensor:
        """As `coarse_matrix` in graph_operations.cpp."""
        return self.random(rows, cols, seed).mul_(256).floor_().div_(256)

    def graphs(self) -> dict[str, Tensor]:
        """The graph with each index width, since operations differ in which is faster."""
        offsets, cols, values = self.csr("graph")
        n = len(offsets) - 1
        return {
            name: torch.sparse_csr_tensor(
                torch.tensor(offsets, dtype=width),
                torch.tensor(cols, dtype=width),
                torch.tensor(values),
                (n, n),
            )
            for name, width in (("int32", torch.int32), ("int64", torch.int64))
        }

    def edges(self) -> tuple[int, Tensor, Tensor]:
        """The number of nodes, the sources and the targets, which are in order."""
        s = self.graphs()["int64"]
        return s.shape[0], s.col_indices(), torch.repeat_interleave(s.crow_indices().diff())

    def batch(self, kind: str) -> Tensor:
        n = self.number("n")
        return torch.tensor(np.frombuffer(self.read(kind, **self.parameters))).view(-1, n, n)

    def gcn(self) -> pytorch_training.Gcn:
        return pytorch_training.Gcn.parse(torch.tensor(np.frombuffer(self.read("gcn"))))


def to_numbers(latest: Result) -> NDArray[np.float64]:
    result = latest if isinstance(latest, Tensor) else latest()
    return np.asarray(result.values() if result.is_sparse_csr else result, np.float64)
