"""SciPy's and NumPy's worker for the everyday workloads, in the protocol that race.py describes.

usage: scipy_worker.py OPERATION operands=FOLDER graph=NAME
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from everyday_files import Files, to_numbers
from protocol import serve
from scipy import sparse, special

Forms = dict[str, Callable[[], Any]]


def with_values(s: sparse.csr_array, values: Any) -> sparse.csr_array:
    return sparse.csr_array((values, s.indices, s.indptr), shape=s.shape)


def sparse_operations(files: Files) -> dict[str, Forms]:
    s, x = files.matrix(), files.vector()
    n = s.shape[0]
    ones, identity, single = np.ones(n), sparse.eye_array(n, format="csr"), s.astype(np.float32)
    rows, cols, values = files["triplets"]
    positions = rows.astype(np.int32), cols.astype(np.int32)
    samples, activations = files["samples"], files["activations"]
    degrees, transposed = s @ ones + 1, s.T.tocsr()
    blocks = [s.copy() for _ in range(4)]
    middle = slice(n // 4, 3 * (n // 4))

    def for_entries(of_rows: Any) -> Any:
        return np.repeat(of_rows, np.diff(s.indptr))

    def normalize() -> sparse.csr_array:
        scale = (s @ ones) ** -0.5
        return with_values(s, s.data * for_entries(scale) * scale[s.indices])

    def threshold() -> sparse.csr_array:
        kept = s.copy()
        kept.data *= kept.data > 0.5
        kept.eliminate_zeros()
        return kept

    def sorted_rows(matrix: sparse.csr_array) -> sparse.csr_array:
        matrix.sort_indices()
        return matrix

    return {
        "transposed_spmv": {"S.T @ x": lambda: s.T @ x},
        "transposed_spmm": {"S.T @ X": lambda: single.T @ samples},
        "transpose": {"S.T.tocsr()": lambda: s.T.tocsr()},
        "symmetric_part": {"S + S.T": lambda: s + s.T},
        "mutual": {"S * S.T": lambda: s * s.T},
        "shift": {"S - 0.5 * I": lambda: s - 0.5 * identity},
        "from_coo": {
            "coo_array.tocsr": lambda: sparse.coo_array((values, positions), (n, n)).tocsr()
        },
        "block_matrix": {
            "block_array": lambda: sparse.block_array([blocks[:2], blocks[2:]], format="csr"),
            "vstack of hstacks": lambda: sparse.vstack(
                [sparse.hstack(blocks[:2]), sparse.hstack(blocks[2:])]
            ),
        },
        "normal_matrix": {"S.T.tocsr() @ S, sorted": lambda: sorted_rows(s.T.tocsr() @ s)},
        "laplacian": {"diags - S": lambda: sparse.diags_array(s @ ones, format="csr") - s},
        "row_stochastic": {
            "values / repeat": lambda: with_values(s, s.data / for_entries(s @ ones))
        },
        "normalize": {"values * repeat * take": normalize},
        "column_sums": {
            "ones @ S": lambda: ones @ s,
            "bincount": lambda: np.bincount(s.indices, s.data, n),
        },
        "lower_triangle": {"tril": lambda: sparse.tril(s, format="csr")},
        "main_diagonal": {"diagonal": s.diagonal},
        "densify": {"toarray": s.toarray},
        "threshold": {"copy, eliminate_zeros": threshold},
        "submatrix": {"slices": lambda: s[middle, middle]},
        "spmv": {"S @ x": lambda: s @ x},
        "residual": {"norm(x - S @ x)": lambda: np.linalg.norm(x - s @ x)},
        "pagerank_step": {
            "a stored transpose": lambda: 0.85 * (transposed @ (x / degrees)) + 0.15,
            "S.T": lambda: 0.85 * (s.T @ (x / degrees)) + 0.15,
        },
        "dense_by_sparse": {"maximum(X @ S, 0)": lambda: np.maximum(activations @ single, 0)},
    }


def assembly(files: Files) -> Forms:
    """The entry that each element goes to is found beforehand."""
    rows, cols, _ = files["triplets"].astype(np.int64)
    _, slots = np.unique(rows * (cols.max() + 1) + cols, return_inverse=True)
    elements = files["elements"].ravel()
    summing = sparse.csr_array(
        (np.ones(len(slots)), (slots.astype(np.int32), np.arange(len(slots), dtype=np.int32)))
    )
    return {
        "bincount": lambda: np.bincount(slots, elements),
        "a matrix of ones times the elements": lambda: summing @ elements,
    }


def dense_operations(files: Files) -> dict[str, Forms]:
    tall, small, x = files["tall"], files["small"], files["samples"]
    w, y = files["coefficients"], files["outcomes"]
    copy = tall.copy()  # with one operand, NumPy calls syrk, which is slower and loses digits

    def thin_layer() -> Any:
        product = tall @ small
        return np.maximum(product, 0, out=product)

    return {
        "thin_layer": {"matmul, maximum": thin_layer},
        "gram": {"X.T @ a copy of X": lambda: tall.T @ copy},
        "covariance": {"cov": lambda: np.cov(x, rowvar=False, dtype=np.float32)},
        "logistic_gradient": {"matmul, expit": lambda: x.T @ (special.expit(x @ w) - y)},
    }


if __name__ == "__main__":
    operation, given = Files.from_arguments()
    if operation == "assemble":
        forms = assembly(given)
    else:
        forms = (sparse_operations(given) | dense_operations(given)).get(operation, {})
    serve(list(forms.items()), to_numbers)
