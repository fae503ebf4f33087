"""Four of PyG's layers, with its default settings and its names for their weights.

`edge_index` has a row of sources and a row of targets, in any order and with repeats. Arrays such
as `h[source]` have a row for each edge, but are never stored, in either pass.
"""

import math
from typing import Any

import torch
from torch import nn

import sparsefuse as sf


def with_self_loops(edge_index: torch.Tensor, nodes: int) -> torch.Tensor:
    """Exactly one for each node."""
    others = edge_index[:, edge_index[0] != edge_index[1]]
    return torch.cat([others, torch.arange(nodes, device=others.device).expand(2, -1)], dim=1)


class GCNConv(nn.Module):  # type: ignore[misc]
    """Kipf and Welling, ICLR 2017."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin = nn.Linear(inputs, outputs, bias=False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> Any:
        return self.propagate(self.lin(x), with_self_loops(edge_index, len(x))) + self.bias

    @staticmethod
    @sf.jit
    def propagate(h: sf.Tensor, edge_index: sf.Indices) -> sf.Tensor:
        source, target = edge_index
        degree = sf.scatter_rows(sf.ones_like(h[source, :1]), target, len(h))
        return sf.scatter_rows((h / sf.sqrt(degree))[source], target, len(h)) / sf.sqrt(degree)


class SAGEConv(nn.Module):  # type: ignore[misc]
    """Hamilton et al., NeurIPS 2017."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.lin_l = nn.Linear(inputs, outputs)
        self.lin_r = nn.Linear(inputs, outputs, bias=False)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> Any:
        return self.propagate(x, self.lin_l.weight, self.lin_l.bias, edge_index) + self.lin_r(x)

    @staticmethod
    @sf.jit
    def propagate(
        x: sf.Tensor, weight: sf.Tensor, bias: sf.Tensor, edge_index: sf.Indices
    ) -> sf.Tensor:
        source, target = edge_index
        return sf.scatter_rows(x[source] @ weight.T, target, len(x), reduce="mean") + bias


class GATv2Conv(nn.Module):  # type: ignore[misc]
    """Brody et al., ICLR 2022."""

    def __init__(self, inputs: int, channels: int, heads: int = 1) -> None:
        super().__init__()
        self.lin_l = nn.Linear(inputs, heads * channels)
        self.lin_r = nn.Linear(inputs, heads * channels)
        self.att = nn.Parameter(torch.randn(1, heads, channels) / math.sqrt(channels))
        self.bias = nn.Parameter(torch.zeros(heads * channels))

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> Any:
        return self.propagate(x, dict(self.named_parameters()), with_self_loops(edge_index, len(x)))

    @staticmethod
    @sf.jit
    def propagate(x: sf.Tensor, w: dict[str, sf.Tensor], edge_index: sf.Indices) -> sf.Tensor:
        source, target = edge_index
        by_heads = (len(x), *w["att"].shape[1:])
        left = (x @ w["lin_l.weight"].T + w["lin_l.bias"]).reshape(by_heads)
        right = (x @ w["lin_r.weight"].T + w["lin_r.bias"]).reshape(by_heads)
        score = (sf.leaky_relu(left[source] + right[target], 0.2) * w["att"]).sum(-1)
        alpha = sf.segment_softmax(score, target)
        out = sf.scatter_rows(alpha[..., None] * left[source], target, len(x), axis=0)
        return out.reshape(len(x), -1) + w["bias"]


class TransformerConv(nn.Module):  # type: ignore[misc]
    """Shi et al., IJCAI 2021."""

    def __init__(self, inputs: int, channels: int, heads: int = 1) -> None:
        super().__init__()
        self.by_heads = nn.Unflatten(1, (heads, channels))
        self.lin_query = nn.Linear(inputs, heads * channels)
        self.lin_key = nn.Linear(inputs, heads * channels)
        self.lin_value = nn.Linear(inputs, heads * channels)
        self.lin_skip = nn.Linear(inputs, heads * channels)

    def forward(self, x: torch.Tensor, edge_index: torch.Tensor) -> Any:
        q, k, v = (self.by_heads(lin(x)) for lin in (self.lin_query, self.lin_key, self.lin_value))
        return self.propagate(q, k, v, edge_index).flatten(1) + self.lin_skip(x)

    @staticmethod
    @sf.jit
    def propagate(q: sf.Tensor, k: sf.Tensor, v: sf.Tensor, edge_index: sf.Indices) -> sf.Tensor:
        source, target = edge_index
        score = (q[target] * k[source]).sum(-1) / math.sqrt(q.shape[-1])
        alpha = sf.segment_softmax(score, target)
        return sf.scatter_rows(alpha[..., None] * v[source], target, len(q), axis=0)
