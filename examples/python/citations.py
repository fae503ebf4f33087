"""Citation graphs such as Cora, read from a folder or generated.

Each node is a paper, with the words that it uses as its features and its topic as its label.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

import sparsefuse as sf


@dataclass(frozen=True)
class Graph:
    edge_index: torch.Tensor  # each link in both directions
    features: torch.Tensor
    labels: torch.Tensor
    train: torch.Tensor
    validation: torch.Tensor
    test: torch.Tensor


def read(folder: Path) -> Graph:
    """../citations.hpp describes its files."""
    links = sf.read_sparse(folder / "adjacency.mtx")
    links = links + links.T
    lists = (
        torch.from_numpy(np.loadtxt(folder / f"{name}.txt", np.int64, ndmin=1))
        for name in ("labels", "train", "val", "test")
    )
    return Graph(
        torch.stack([links.col_indices().torch(), links.row_indices().torch()]),
        sf.read_sparse(folder / "features.mtx", np.float32).dense().torch(),
        *lists,
    )


def generate(nodes: int = 400, words: int = 200, classes: int = 4) -> Graph:
    """Most links stay within a topic, but only some of a paper's words belong to its topic, so a
    model has to use the graph to do well."""
    random = torch.Generator().manual_seed(0)

    def choices(each: int, among: int, on_topic: float) -> torch.Tensor:
        """Pairs of a node and what it chose. Nodes and words take the topics in turn."""
        node = torch.arange(nodes).repeat(each)
        anything = torch.randint(among, node.shape, generator=random)
        is_on_topic = torch.rand(node.shape, generator=random) < on_topic
        of_topic = anything - anything % classes + node % classes
        return torch.stack([node, torch.where(is_on_topic, of_topic, anything)])

    links = choices(3, nodes, 0.8)
    features = torch.zeros(nodes, words).index_put(tuple(choices(10, words, 0.25)), torch.ones(()))
    sets = torch.arange(nodes).tensor_split([nodes // 5, nodes // 2])
    return Graph(
        torch.cat([links, links.flip(0)], 1), features, torch.arange(nodes) % classes, *sets
    )
