"""GraphSAGE's layer in PyG, on the device of its weights, for the benchmark and the GPU bundle."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.nn import SAGEConv, SimpleConv

# The features of a layer's sources, its edges, and how many of the sources are its targets.
Layer = Callable[[Tensor, Tensor, int], Tensor]


def sage_conv(own: Tensor, others: Tensor) -> tuple[Layer, list[Tensor]]:
    conv = SAGEConv(*own.shape).to(own.device)
    conv.lin_r.weight.data, conv.lin_l.weight.data = own.T.contiguous(), others.T.contiguous()
    conv.lin_l.bias.data.zero_()
    return lambda x, edges, targets: conv((x, x[:targets]), edges), list(conv.parameters())


def projecting_first(own: Tensor, others: Tensor) -> tuple[Layer, list[Tensor]]:
    """It aggregates narrow rows, and unlike `SAGEConv` takes sparse features."""
    both = torch.cat([own, others], 1).requires_grad_()
    bias = own.new_zeros(own.shape[1]).requires_grad_()
    mean = SimpleConv("mean")

    def layer(x: Tensor, edges: Tensor, targets: int) -> Tensor:
        of_targets, of_sources = (x @ both).chunk(2, 1)
        result: Tensor = mean((of_sources.contiguous(), None), edges, size=(len(x), targets))
        return result + of_targets[:targets] + bias

    return layer, [both, bias]
