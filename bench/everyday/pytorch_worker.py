"""PyTorch's worker for the everyday workloads, in the protocol that race.py describes.

usage: pytorch_worker.py OPERATION operands=FOLDER graph=NAME
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from everyday_files import Files, to_numbers
from numpy.typing import NDArray
from protocol import serve
from pytorch_training import routes
from scipy import sparse
from torch import Tensor
from torch.nn import functional

Forms = dict[str, Callable[[], Tensor]]


def as_tensor(s: sparse.csr_array) -> Tensor:
    arrays = map(torch.tensor, (s.indptr, s.indices, s.data))
    return torch.sparse_csr_tensor(*arrays, size=s.shape)


def dense_by_sparse(files: Files) -> Forms:
    s, x = files.matrix().astype(np.float32), torch.tensor(files["activations"])
    dense, transposed = torch.tensor(s.toarray()), as_tensor(s.T.tocsr())

    def through(multiply: Callable[[Tensor], Tensor]) -> Callable[[], Tensor]:
        return lambda: multiply(x.T.contiguous()).relu_().T

    forms: Forms = {"dense": lambda: (x @ dense).relu_()}
    for name, route in routes(transposed).items():
        forms[f"a stored transpose, {name}"] = through(route(transposed, len(x)))
    return forms


def sparse_operations(files: Files) -> dict[str, Forms]:
    matrix = files.matrix()
    s, transposed, single = map(as_tensor, (matrix, matrix.T.tocsr(), matrix.astype(np.float32)))
    x, samples = torch.tensor(files.vector()), torch.tensor(files["samples"])
    out, degrees = torch.zeros_like(x), s.mv(torch.ones_like(x)) + 1
    teleport = torch.full_like(x, 0.15)
    return {
        "spmv": {"mv": lambda: s.mv(x), "addmv": lambda: torch.addmv(out, s, x, beta=0, out=out)},
        "residual": {"addmv, norm": lambda: torch.addmv(x, s, x, alpha=-1, out=out).norm()},
        "pagerank_step": {
            "a stored transpose": lambda: torch.addmv(teleport, transposed, x / degrees, alpha=0.85)
        },
        "transposed_spmv": {"S.t() @ x": lambda: s.t() @ x},
        "transposed_spmm": {"S.t() @ X": lambda: single.t() @ samples},
        "densify": {"to_dense": s.to_dense},
    }


def dense_operations(files: Files) -> dict[str, Forms]:
    def load(*names: str) -> list[Tensor]:
        return [torch.tensor(files[name]) for name in names]

    tall, small, x, logits = load("tall", "small", "samples", "logits")
    w1, bias, w2 = load("hidden_weights", "hidden_bias", "output_weights")
    points, centres, w, y = load("points", "centres", "coefficients", "outcomes")
    out = torch.zeros_like(tall)

    def standardize() -> Tensor:
        centred = x - x.mean(0)
        return centred.div_(centred.square().mean(0).sqrt_())

    def covariance() -> Tensor:
        centred = x - x.mean(0)
        return (centred.T @ centred).div_(len(x) - 1)

    return {
        "thin_layer": {"mm, relu_": lambda: torch.mm(tall, small, out=out).relu_()},
        "gram": {"X.T @ X": lambda: tall.T @ tall},
        "perceptron": {"addmm, relu_, mm": lambda: torch.addmm(bias, x, w1).relu_() @ w2},
        "layer_norm": {"layer_norm": lambda: functional.layer_norm(x, x.shape[1:])},
        "standardize": {
            "by hand": standardize,
            "batch_norm": lambda: functional.batch_norm(x, None, None, training=True, eps=1e-12),
        },
        "covariance": {"by hand": covariance, "cov": lambda: torch.cov(x.T)},
        "log_shares": {"log_softmax": lambda: logits.log_softmax(1)},
        "unit_rows": {"normalize": lambda: functional.normalize(x)},
        "distances": {"cdist": lambda: torch.cdist(points, centres)},
        "logistic_gradient": {
            "mm": lambda: x.T @ (x @ w).sigmoid_().sub_(y),
            "mv": lambda: x.T.mv(x.mv(w[:, 0]).sigmoid_().sub_(y[:, 0])),
        },
    }


def tensor_numbers(result: Tensor) -> NDArray[np.float64]:
    return to_numbers(result.numpy())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    operation, given = Files.from_arguments()
    if operation == "dense_by_sparse":
        chosen = dense_by_sparse(given)
    else:
        chosen = (sparse_operations(given) | dense_operations(given)).get(operation, {})
    serve(list(chosen.items()), tensor_numbers)
