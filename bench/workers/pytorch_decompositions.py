"""PyTorch's batched decompositions. Results are compared as in decomposition_operations.cpp."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from pytorch_inputs import Form, Inputs, Result
from torch import Tensor


def forms(
    inputs: Inputs,
    decompose: Callable[..., Sequence[Tensor]],
    comparable: Callable[..., Sequence[Tensor]],
) -> Iterator[Form]:
    count, n = inputs.number("count"), inputs.number("n")
    dtype = torch.float32 if inputs.number("bits") == 32 else torch.float64
    a = inputs.random(count * n, n, 1).to(dtype).view(count, n, n)

    def numbers(parts: list[Sequence[Tensor]]) -> Tensor:
        results = map(torch.cat, zip(*parts, strict=True))
        return torch.cat([part.flatten() for part in comparable(*results)])

    def running(shares: int, reuses: bool) -> Callable[[], Result]:
        """LAPACK is called on one matrix after another, so threads of Python share the batch."""
        calls = [
            partial(decompose, part, out=tuple(decompose(part)) if reuses else None)
            for part in a.chunk(shares)
        ]
        pool = ThreadPoolExecutor(shares, initializer=torch.set_num_threads, initargs=(1,))
        if shares == 1:
            return lambda: partial(numbers, [calls[0]()])
        return lambda: partial(numbers, list(pool.map(lambda call: call(), calls)))

    threads = torch.get_num_threads()
    yield "one call", running(1, reuses=False)
    yield "one call, into reused results", running(1, reuses=True)
    yield "a call in each thread, into reused results", running(threads, reuses=True)


def qr(inputs: Inputs) -> Iterator[Form]:
    def with_positive_diagonal(q: Tensor, r: Tensor) -> Sequence[Tensor]:
        signs = r.diagonal(dim1=1, dim2=2).sign()
        return q * signs[:, None, :], r * signs[:, :, None]

    return forms(inputs, torch.linalg.qr, with_positive_diagonal)


def eigh(inputs: Inputs) -> Iterator[Form]:
    return forms(inputs, torch.linalg.eigh, lambda w, v: (w, v * w[:, None, :] @ v.mT))


def svd(inputs: Inputs) -> Iterator[Form]:
    thin_svd = partial(torch.linalg.svd, full_matrices=False)
    return forms(inputs, thin_svd, lambda u, s, vt: (s, u * s[:, None, :] @ vt))
