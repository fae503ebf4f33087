"""PyTorch's forms of the operations in graph_operations.cpp."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice, pairwise

import torch
from pytorch_inputs import Form, Inputs, Result
from torch import Tensor
from torch.nn import functional


def max_aggregation(inputs: Inputs) -> Iterator[Form]:
    def with_gradient(s: Tensor) -> Result:
        with torch.enable_grad():
            y = torch.sparse.mm(s, h, "amax")
            (dh,) = torch.autograd.grad(y, h, g)
        return partial(torch.cat, [y.detach(), dh])

    graphs = inputs.graphs()
    n, k = graphs["int32"].shape[0], inputs.number("k")
    h = (inputs.coarse(n, k, 1) + torch.arange(n)[:, None] * 2.0**-23).requires_grad_()
    g = inputs.random(n, k, 2)
    for width, s in graphs.items():
        s.values().fill_(1)
        yield f"sparse.mm with amax, autograd, {width}", partial(with_gradient, s)


def edge_features(inputs: Inputs) -> Iterator[Form]:
    n, source, target = inputs.edges()
    k = inputs.number("k")
    h, e, out = inputs.random(n, k, 1), inputs.random(len(source), k, 2), torch.zeros(n, k)
    offsets = torch.searchsorted(target, torch.arange(n + 1))
    scratch, positions = torch.zeros_like(e), torch.arange(len(source))

    def messages(edges: slice) -> Tensor:
        into = scratch[: len(source[edges])]
        return torch.index_select(h, 0, source[edges], out=into).add_(e[edges]).relu_()

    def by_index_add(length: int) -> Tensor:
        out.zero_()
        for first in range(0, len(source), length):
            edges = slice(first, first + length)
            out.index_add_(0, target[edges], messages(edges))
        return out

    def by_embedding_bag(length: int) -> Callable[[], Tensor]:
        """Its chunks end where rows do."""
        bounds = sorted({0, n, *target[::length].tolist()})
        chunks = [
            (slice(a, b), slice(int(offsets[a]), int(offsets[b])), offsets[a:b] - offsets[a])
            for a, b in pairwise(bounds)
        ]

        def run() -> Tensor:
            for rows, edges, starts in chunks:
                chunk = messages(edges)
                bags = positions[: len(chunk)]
                out[rows] = functional.embedding_bag(bags, chunk, starts, mode="sum")
            return out

        return run

    for length in (2048, 8192, 32768):
        yield f"index_add_, {length} edges at a time", partial(by_index_add, length)
        yield f"embedding_bag, {length} edges at a time", by_embedding_bag(length)


def embedding_steps(inputs: Inputs) -> Iterator[Form]:
    rows, pairs, rate = inputs.number("rows"), inputs.number("pairs"), 0.125
    draws = inputs.random(inputs.number("cycle"), 2 * pairs, 2).double()
    batches = ((draws + 1) / 2 * rows).long()

    def loss_of(taken: Tensor) -> Tensor:
        u, v = taken.chunk(2)
        return -functional.logsigmoid((u * v).sum(1)).sum()

    def with_sparse_gradient(table: Tensor, ids: Tensor) -> None:
        with torch.enable_grad():
            loss = loss_of(functional.embedding(ids, table.requires_grad_(), sparse=True))
            (gradient,) = torch.autograd.grad(loss, table)
        table.add_(gradient, alpha=-rate)

    def with_index_add(table: Tensor, ids: Tensor) -> None:
        taken = table.index_select(0, ids).requires_grad_()
        with torch.enable_grad():
            (gradient,) = torch.autograd.grad(loss_of(taken), taken)
        table.index_add_(0, ids, gradient, alpha=-rate)

    def run(step: Callable[[Tensor, Tensor], None], table: Tensor, ids: Iterator[Tensor]) -> Result:
        for batch in islice(ids, inputs.number("steps")):
            step(table, batch)
        return lambda: table.detach()[batches[0, :pairs]]

    for name, step in (
        ("a sparse gradient", with_sparse_gradient),
        ("the taken rows' gradient, index_add_", with_index_add),
    ):
        table = inputs.random(rows, inputs.number("k"), 1)
        yield name, partial(run, step, table, cycle(batches))
