"""The systems of the solvers' workloads, as files that every library's worker reads."""

import sys
from collections.abc import Callable
from functools import reduce
from pathlib import Path

import numpy as np
from scipy import sparse, spatial


def tridiagonal(side: int, below: float, middle: float, above: float) -> sparse.csr_array:
    return sparse.diags_array([below, middle, above], offsets=[-1, 0, 1], shape=(side, side))


def grid(side: int, dimensions: int, drift: float = 0) -> sparse.csr_array:
    """Diffusion, and convection along each axis, by central differences."""
    return reduce(sparse.kronsum, [tridiagonal(side, -1 - drift, 2.0, -1 + drift)] * dimensions)


def mesh(points: int, dimensions: int, shift: float) -> sparse.csr_array:
    """The Laplacian of a Delaunay mesh's graph, plus `shift` on its diagonal."""
    cells = spatial.Delaunay(np.random.default_rng(1).random((points, dimensions))).simplices
    pairs = np.repeat(cells, dimensions + 1, 1).ravel(), np.tile(cells, dimensions + 1).ravel()
    linked = (sparse.csr_array((np.ones(len(pairs[0])), pairs)) > 0).astype(np.float64)
    return sparse.diags_array(linked.sum(axis=1) + shift) - linked


def elasticity(side: int) -> sparse.csr_array:
    """A 27-point stencil with 3 x 3 blocks."""
    stencil = reduce(lambda a, b: sparse.kron(a, b, "csr"), [tridiagonal(side, 1.0, 4.0, 1.0)] * 3)
    return sparse.kron(stencil, np.eye(3) + 0.2, "csr")


SYSTEMS: dict[str, Callable[[], sparse.csr_array]] = {
    "poisson-400x400": lambda: grid(400, 2),
    "poisson-500x500": lambda: grid(500, 2),
    "poisson-32x32x32": lambda: grid(32, 3),
    "convection-280x280": lambda: grid(280, 2, 0.4),
    "convection-40x40x40": lambda: grid(40, 3, 0.4),
    "triangles-40000": lambda: mesh(40_000, 2, 0),
    "triangles-60000": lambda: mesh(60_000, 2, 1e-3),
    "tetrahedra-25000": lambda: mesh(25_000, 3, 1e-3),
    "elasticity-20x20x20": lambda: elasticity(20),
}


def write(folder: Path, name: str) -> None:
    matrix = sparse.csr_array(SYSTEMS[name]())
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    indices = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    narrow = sparse.csr_array((matrix.data, *indices), shape=matrix.shape)
    sparse.save_npz(folder / f"{name}.npz", narrow, compressed=False)
    np.save(folder / f"{name}_b.npy", np.random.default_rng(2).uniform(-1, 1, matrix.shape[0]))


if __name__ == "__main__":
    write(Path(sys.argv[1]), sys.argv[2])
