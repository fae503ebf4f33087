"""The operands of the everyday workloads, as files that every library's worker reads."""

import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, spatial

# By name: the shapes of dense operands in float.
DENSE = {
    "activations": (512, 2048),
    "tall": (1 << 20, 16),
    "small": (16, 16),
    "samples": (1 << 17, 64),
    "hidden_weights": (64, 64),
    "hidden_bias": (1, 64),
    "output_weights": (64, 10),
    "coefficients": (64, 1),
    "outcomes": (1 << 17, 1),
    "logits": (4096, 1000),
    "points": (2048, 64),
    "centres": (2048, 64),
}


def rmat(random: np.random.Generator, scale: int) -> sparse.csr_array:
    quadrants = random.choice(4, (16 << scale, scale), p=[0.57, 0.19, 0.19, 0.05])
    bits = 1 << np.arange(scale)
    positions = (quadrants // 2 @ bits, quadrants % 2 @ bits)
    return sparse.csr_array((np.ones(len(quadrants)), positions), shape=(1 << scale, 1 << scale))


def element_entries(random: np.random.Generator, points: int) -> NDArray[np.int32]:
    """The rows and the columns of the 3 x 3 matrix of each triangle of a Delaunay mesh."""
    corners = spatial.Delaunay(random.random((points, 2))).simplices
    return np.stack([np.repeat(corners, 3, 1).ravel(), np.tile(corners, 3).ravel()])


def elasticity(side: int) -> sparse.csr_array:
    line = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(side, side))
    stencil = sparse.kron(sparse.kron(line, line, "csr"), line, "csr")
    return sparse.csr_array(sparse.kron(stencil, np.ones((3, 3)), "csr"))


def write_all(folder: Path) -> None:
    random = np.random.default_rng(1)
    entries = element_entries(random, 200_000)
    patterns = {
        "rmat": rmat(random, 17),
        "mesh": sparse.csr_array((np.ones(entries.shape[1]), tuple(entries))),
        "elasticity": elasticity(28),
        "pruned": sparse.csr_array(random.random((2048, 2048)) < 0.1),
    }
    for name, pattern in patterns.items():
        pattern.sum_duplicates()
        values = random.uniform(0.1, 1, pattern.nnz)
        indices = pattern.indices.astype(np.int32), pattern.indptr.astype(np.int32)
        matrix = sparse.csr_array((values, *indices), shape=pattern.shape)
        sparse.save_npz(folder / f"{name}.npz", matrix, compressed=False)
        np.save(folder / f"{name}_vector.npy", random.uniform(0.1, 1, pattern.shape[0]))
    np.save(folder / "triplets.npy", np.vstack([entries, random.random(entries.shape[1])]))
    for name, shape in DENSE.items():
        np.save(folder / f"{name}.npy", random.uniform(-1, 1, shape).astype(np.float32))
    np.save(folder / "corners.npy", entries[0, ::3])
    np.save(folder / "elements.npy", random.random((entries.shape[1] // 9, 3, 3)))


if __name__ == "__main__":
    write_all(Path(sys.argv[1]))
