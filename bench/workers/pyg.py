"""PyG's worker, in the protocol that race.py describes.

usage: pyg.py PRINT_INPUT OPERATION [NAME=VALUE...]
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import torch
from gatv2_step import training_form
from protocol import serve
from pyg_layers import Layer, projecting_first, sage_conv
from pytorch_inputs import Form, Inputs, Result, to_numbers
from pytorch_training import csr, split_arrays
from torch import Tensor
from torch.nn import functional
from torch_geometric.nn import GATv2Conv


@dataclass
class Batch:
    features: Tensor
    hops: list[tuple[Tensor, int]]
    labels: Tensor


def parse_batch(arrays: list[Tensor], width: int, sparse_x: bool, sparse_edges: bool) -> Batch:
    seeds, near, nodes = map(int, arrays[0])

    def matrix(first: int, shape: tuple[int, int]) -> Tensor:
        rows, cols, values = arrays[first : first + 3]
        return csr(rows.long(), cols.long(), values.float(), shape)

    def hop(first: int, targets: int, sources: int) -> tuple[Tensor, int]:
        edges = matrix(first, (targets, sources))
        edges.values().fill_(1)
        return edges if sparse_edges else edges.to_sparse_coo().indices().flip(0), targets

    x = matrix(1, (nodes, width))
    hops = [hop(4, near, nodes), hop(7, seeds, near)]
    return Batch(x if sparse_x else x.to_dense(), hops, arrays[10].long())


class Trainer:
    def __init__(
        self,
        make: Callable[[Tensor, Tensor], tuple[Layer, list[Tensor]]],
        weights: list[Tensor],
        rate: float,
    ) -> None:
        self.first, of_first = make(weights[0].clone(), weights[1].clone())
        self.second, of_second = make(weights[2].clone(), weights[3].clone())
        self.optimizer = torch.optim.Adam(of_first + of_second, lr=rate, fused=True)

    def step(self, batch: Batch) -> float:
        self.optimizer.zero_grad()
        hidden = self.first(batch.features, *batch.hops[0]).relu()
        loss = functional.cross_entropy(self.second(hidden, *batch.hops[1]), batch.labels)
        loss.backward()
        self.optimizer.step()
        return float(loss.detach())


Losses = Callable[[], list[float]]


def epoch(new_trainer: Callable[[], Trainer], batches: list[Batch]) -> Callable[[], Losses]:
    """Times an epoch, and compares the losses of a new model's first."""
    timed = new_trainer()

    def run() -> Losses:
        for batch in batches:
            timed.step(batch)
        return lambda: list(map(new_trainer().step, batches))

    return run


def graphsage_forms(numbers: Tensor) -> list[tuple[str, Callable[[], Losses]]]:
    arrays_in_batch = 11
    settings, *arrays = split_arrays(numbers)
    hidden, rate = int(settings[0]), float(settings[1])
    weights = [w.float().view(-1, hidden) for w in arrays[:2]]
    weights += [w.float().view(hidden, -1) for w in arrays[2:4]]
    forms = []
    models = [(sage_conv, False), (projecting_first, False), (projecting_first, True)]
    for (make, sparse_x), sparse_edges in product(models, (False, True)):
        batches = [
            parse_batch(arrays[at : at + arrays_in_batch], len(weights[0]), sparse_x, sparse_edges)
            for at in range(4, len(arrays), arrays_in_batch)
        ]
        features = "CSR" if sparse_x else "dense"
        edges = "CSR" if sparse_edges else "a list"
        description = f"{make.__name__}, {features} features, edges as {edges}, fused Adam"
        forms.append((description, epoch(partial(Trainer, make, weights, rate), batches)))
    return forms


def gatv2_forms(inputs: Inputs) -> Iterator[Form]:
    n, source, target = inputs.edges()
    k, heads, edges = inputs.number("k"), inputs.number("heads"), torch.stack([source, target])
    x, g = inputs.coarse(n, k, 1).requires_grad_(), inputs.random(n, k, 5)
    conv = GATv2Conv(k, k // heads, heads, add_self_loops=False, bias=False)
    weights = conv.lin_r.weight, conv.lin_l.weight, conv.att
    conv.lin_r.weight.data = (inputs.coarse(k, k, 2) / 4).T.contiguous()
    conv.lin_l.weight.data = (inputs.coarse(k, k, 3) / 4).T.contiguous()
    conv.att.data = inputs.random(1, k, 4).view_as(conv.att)

    def with_gradients(layer: Callable[[Tensor, Tensor], Tensor]) -> Result:
        y = layer(x, edges)
        dx, d_targets, d_sources, da = torch.autograd.grad(y, [x, *weights], g)
        of_weights = [d_targets.T, d_sources.T, da.view(1, k)]
        return lambda: torch.cat([y.detach(), dx, torch.cat(of_weights) / n**0.5])

    yield "GATv2Conv", partial(with_gradients, conv)
    compiled = torch.compile(conv, options={"compile_threads": 1})  # no processes that outlive it
    yield "GATv2Conv, compiled", partial(with_gradients, compiled)


def main() -> None:
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    operation, inputs = Inputs.from_arguments()
    if operation == "gatv2":
        serve(list(gatv2_forms(inputs)), to_numbers)
    elif operation == "gatv2_step":
        serve([training_form("GATv2Conv, with torch.optim", GATv2Conv, inputs)], to_numbers)
    else:
        numbers = torch.tensor(np.frombuffer(inputs.read("graphsage")))
        serve(graphsage_forms(numbers), lambda losses: np.array(losses()))


if __name__ == "__main__":
    main()
