"""Trains the layers of layers.py to tell the topics of papers from their words and citations."""

import argparse
from collections.abc import Callable
from pathlib import Path

import citations
import torch
from layers import GATv2Conv, GCNConv, SAGEConv, TransformerConv
from torch import nn
from torch.nn import functional

# Two layers, for so many features and classes.
MODELS: dict[str, Callable[[int, int], list[nn.Module]]] = {
    "gcn": lambda n, classes: [GCNConv(n, 16), GCNConv(16, classes)],
    "sage": lambda n, classes: [SAGEConv(n, 16), SAGEConv(16, classes)],
    "gatv2": lambda n, classes: [GATv2Conv(n, 8, heads=4), GATv2Conv(32, classes)],
    "transformer": lambda n, classes: [
        TransformerConv(n, 8, heads=4),
        TransformerConv(32, classes),
    ],
}


def train(name: str, graph: citations.Graph, epochs: int = 100) -> float:
    """The accuracy on the test nodes, in the epoch that did best on the validation nodes."""
    torch.manual_seed(0)
    model = nn.ModuleList(MODELS[name](graph.features.shape[1], int(graph.labels.max()) + 1))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-3)

    def logits(is_training: bool) -> torch.Tensor:
        hidden = model[0](graph.features, graph.edge_index).relu()
        return model[1](functional.dropout(hidden, 0.5, is_training), graph.edge_index)

    accuracies = []
    for _ in range(epochs):
        optimizer.zero_grad()
        functional.cross_entropy(logits(True)[graph.train], graph.labels[graph.train]).backward()
        optimizer.step()
        with torch.no_grad():
            is_right = (logits(False).argmax(1) == graph.labels).double()
        accuracies.append([float(is_right[of].mean()) for of in (graph.validation, graph.test)])
    return max(accuracies, key=lambda pair: pair[0])[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="such as Cora's (default: generated)")
    parser.add_argument("--model", choices=MODELS, help="(default: each)")
    arguments = parser.parse_args()
    try:
        graph = citations.read(arguments.folder) if arguments.folder else citations.generate()
    except (OSError, ValueError) as error:
        parser.error(str(error))
    for name in [arguments.model] if arguments.model else MODELS:
        print(f"{name}: {train(name, graph):.1%} of the test nodes are right", flush=True)


if __name__ == "__main__":
    main()
