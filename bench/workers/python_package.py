"""The worker of SparseFuse's Python package, in the protocol that race.py describes.

usage: python_package.py PRINT_INPUT OPERATION [NAME=VALUE...]
"""

import warnings
from functools import partial

import numpy as np
import scipy.sparse
from inputs import RawInputs
from numpy.typing import NDArray
from protocol import serve

import sparsefuse as sf


@sf.jit
def attention(q: sf.Tensor, k: sf.Tensor, v: sf.Tensor, s: sf.Tensor) -> sf.Tensor:
    return sf.softmax((q @ k.T / 8).mask(s)) @ v


def aligned(array: NDArray[np.float32]) -> NDArray[np.float32]:
    """A copy that starts a cache line, which NumPy's large arrays do not."""
    room = np.empty(array.size + 16, np.float32)
    first = -room.ctypes.data % 64 // room.itemsize
    copy = room[first : first + array.size].reshape(array.shape)
    copy[:] = array
    return copy


def serve_attention(inputs: RawInputs) -> None:
    offsets, columns, values = (array.copy() for array in inputs.csr("graph"))
    n, width = len(offsets) - 1, inputs.number("k")

    def random(seed: int) -> NDArray[np.float32]:
        raw = inputs.read("random", count=n * width, seed=seed)
        return np.frombuffer(raw, np.float32).reshape(n, width).copy()

    s = scipy.sparse.csr_array((values, columns, offsets), (n, n))
    operands = [random(seed) for seed in (1, 2, 3)]
    forms = [
        ("sf.jit, on NumPy and SciPy", partial(attention, *operands, s)),
        ("the same, aligned as in C++", partial(attention, *map(aligned, operands), s)),
    ]
    serve(forms, partial(np.asarray, dtype=np.float64))


def serve_gatv2_step() -> None:
    # Only this workload has PyTorch in its process.
    from gatv2_step import training_form
    from layers import GATv2Conv
    from pytorch_inputs import Inputs, to_numbers

    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    _, inputs = Inputs.from_arguments()
    serve([training_form("examples/python, with torch.optim", GATv2Conv, inputs)], to_numbers)


def main() -> None:
    operation, inputs = RawInputs.from_arguments()
    if operation == "attention":
        serve_attention(inputs)
    else:
        serve_gatv2_step()


if __name__ == "__main__":
    main()
