"""PyTorch's forms of attention and the kernel sum in tile_operations.cpp."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from pytorch_inputs import Form, Inputs, Result
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import scaled_dot_product_attention as attend


def random_heads(inputs: Inputs, seed: int) -> Tensor:
    heads, n, k = map(inputs.number, ("heads", "n", "k"))
    return inputs.random(heads * n, k, seed).view(1, heads, n, k)


def on_window(q: Tensor, k: Tensor, v: Tensor, reach: int, block: int) -> Callable[[], Tensor]:
    """Each block of queries gets the keys within its reach, as overlapping views."""
    _, heads, n, width = q.shape
    span = block + 2 * reach
    queries = torch.arange(n).view(-1, block, 1)
    keys = queries[:, :1] - reach + torch.arange(span)
    hidden = ((keys - queries).abs() > reach) | (keys < 0) | (keys >= n)
    bias = torch.zeros(hidden.shape).masked_fill_(hidden, -torch.inf)[None]

    def near(x: Tensor) -> Tensor:
        return functional.pad(x[0], (0, 0, reach, reach)).unfold(1, span, block).mT

    return lambda: attend(q.view(heads, -1, block, width), near(k), near(v), bias)


def on_blocks(q: Tensor, k: Tensor, v: Tensor, chosen: Tensor, block: int) -> Iterator[Form]:
    _, heads, n, width = q.shape
    queries, keys, values = (x.view(heads, n // block, block, width) for x in (q, k, v))

    def run(group: slice) -> Tensor:
        def gathered(x: Tensor) -> Tensor:
            return x[group].index_select(1, chosen).view(len(x[group]), n // block, -1, width)

        return attend(queries[group], gathered(keys), gathered(values))

    yield "scaled_dot_product_attention on gathered blocks", partial(run, slice(heads))
    yield (
        "scaled_dot_product_attention on gathered blocks, a head at a time",
        lambda: torch.cat([run(slice(head, head + 1)) for head in range(heads)]),
    )


def heads_attention(inputs: Inputs) -> Iterator[Form]:
    q, k, v = (random_heads(inputs, seed) for seed in (1, 2, 3))
    mask = inputs.parameters["mask"]
    if mask == "window":
        for block in (16, 32, 64, 128):
            run = on_window(q, k, v, inputs.number("reach"), block)
            yield f"scaled_dot_product_attention on the keys near {block} queries", run
    elif mask == "blocks":
        chosen = np.frombuffer(inputs.read("chosen_blocks", **inputs.parameters), np.int32)
        yield from on_blocks(q, k, v, torch.tensor(chosen).long(), inputs.number("block"))
    else:
        yield "scaled_dot_product_attention", partial(attend, q, k, v, is_causal=mask == "causal")


def heads_attention_backward(inputs: Inputs) -> Iterator[Form]:
    """With the causal mask or none."""
    operands = [random_heads(inputs, seed).requires_grad_() for seed in (1, 2, 3)]
    cotangent = random_heads(inputs, 4)

    def run() -> Result:
        with torch.enable_grad():
            y = attend(*operands, is_causal=inputs.parameters["mask"] == "causal")
            gradients = torch.autograd.grad(y, operands, cotangent)
        return partial(torch.cat, [y.detach(), *gradients])

    yield "scaled_dot_product_attention, autograd", run


def gaussian_sum(inputs: Inputs) -> Iterator[Form]:
    n = inputs.number("n")
    x, weights = inputs.random(n, inputs.number("k"), 1), inputs.random(n, 1, 2).flatten()
    out = torch.zeros(n)

    def in_chunks(scratch: Tensor) -> Tensor:
        """With two more columns, one product gives the whole exponent."""
        halves, ones = x.square().sum(1, keepdim=True) / -2, torch.ones(n, 1)
        left, right = torch.hstack([x, halves, ones]), torch.vstack([x.T, ones.T, halves.T])
        for rows, sums in zip(left.split(len(scratch)), out.split(len(scratch)), strict=True):
            torch.mv(torch.mm(rows, right, out=scratch[: len(rows)]).exp_(), weights, out=sums)
        return out

    for rows in (8, 16, 32, 128):
        yield f"mm, exp_ and mv, {rows} rows at a time", partial(in_chunks, torch.zeros(rows, n))
