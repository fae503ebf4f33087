"""Krylov methods written by hand in PyTorch, in the protocol that race.py describes.

usage: krylov_worker.py OPERATION operands=FOLDER system=NAME
"""

import math
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from protocol import serve
from scipy import linalg, sparse
from solver_system import TOLERANCE, System
from torch import Tensor

Solve = Callable[[], Tensor]


def as_csr_tensor(a: sparse.csr_array, width: torch.dtype) -> Tensor:
    indices = (torch.tensor(array, dtype=width) for array in (a.indptr, a.indices))
    return torch.sparse_csr_tensor(*indices, torch.tensor(a.data), size=a.shape)


def jacobi_cg(system: System, width: torch.dtype) -> Solve:
    """In place, with the reciprocals of the diagonal made beforehand."""
    a, b = as_csr_tensor(system.a, width), torch.tensor(system.b)
    weights = torch.tensor(1 / system.a.diagonal())
    x, r, z, p, q = (torch.zeros_like(b) for _ in range(5))

    def solve() -> Tensor:
        enough = TOLERANCE**2 * torch.dot(b, b).item()
        x.zero_()
        r.copy_(b)
        rz = torch.dot(r, torch.mul(weights, r, out=p)).item()
        while torch.dot(r, r).item() > enough:
            torch.addmv(q, a, p, beta=0, out=q)
            alpha = rz / torch.dot(p, q).item()
            x.add_(p, alpha=alpha)
            r.sub_(q, alpha=alpha)
            rz, before = torch.dot(r, torch.mul(weights, r, out=z)).item(), rz
            torch.add(z, p, alpha=rz / before, out=p)
        return x

    return solve


def gmres(system: System, width: torch.dtype, by_rows: bool) -> Solve:
    """With one pass of Gram-Schmidt: classical in two products, or modified, row by row."""
    a, b = as_csr_tensor(system.a, width), torch.tensor(system.b)
    restart = int(system.parameters["restart"])
    basis = torch.zeros(restart + 1, len(b), dtype=b.dtype)
    vectors = list(basis)

    def orthogonalize(w: Tensor, count: int) -> list[float]:
        if not by_rows:
            h = torch.mv(basis[:count], w)
            w.addmv_(basis[:count].t(), h, alpha=-1)
            return list(h.tolist())
        column = []
        for v in vectors[:count]:
            column.append(torch.dot(v, w).item())
            w.sub_(v, alpha=column[-1])
        return column

    def normalize(w: Tensor) -> float:
        length = math.sqrt(torch.dot(w, w).item())
        w.mul_(1 / length)
        return length

    def solve() -> Tensor:
        enough = TOLERANCE * math.sqrt(torch.dot(b, b).item())
        x = torch.zeros_like(b)
        while (length := normalize(torch.addmv(b, a, x, alpha=-1, out=vectors[0]))) > enough:
            triangle, g = np.zeros((restart, restart)), [length]
            rotations: list[tuple[float, float]] = []
            while (j := len(rotations)) < restart and abs(g[j]) > enough:
                w = torch.addmv(vectors[j + 1], a, vectors[j], beta=0, out=vectors[j + 1])
                h = orthogonalize(w, j + 1)
                below = normalize(w)
                for i, (c, s) in enumerate(rotations):
                    h[i], h[i + 1] = c * h[i] + s * h[i + 1], c * h[i + 1] - s * h[i]
                radius = math.hypot(h[j], below)
                rotations.append((h[j] / radius, below / radius))
                g[j:] = h[j] / radius * g[j], -below / radius * g[j]
                triangle[: j + 1, j] = *h[:j], radius
            x.addmv_(basis[:j].t(), torch.tensor(linalg.solve_triangular(triangle[:j, :j], g[:j])))
        return x

    return solve


METHODS: dict[str, dict[str, Callable[[System, torch.dtype], Solve]]] = {
    "jacobi_cg": {"in place": jacobi_cg},
    "gmres": {
        "classical Gram-Schmidt": partial(gmres, by_rows=False),
        "modified Gram-Schmidt": partial(gmres, by_rows=True),
    },
}


def main() -> None:
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    operation, system = System.from_arguments()
    with torch.inference_mode():
        forms = [
            (f"{name}, {width}", method(system, width))
            for name, method in METHODS[operation].items()
            for width in (torch.int32, torch.int64)
        ]
        serve(forms, system.checked)


if __name__ == "__main__":
    main()
