"""A step of GraphSAGE on a new pattern, in PyG and in plain PyTorch, for race_pytorch.py."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec

import torch
from pytorch_training import Run, split_arrays
from torch import Tensor
from torch.nn import functional

# From its two weights: a layer, as in pyg_layers.py, and what is to be trained.
MakeLayer = Callable[[Tensor, Tensor], tuple[Callable[[Tensor, Tensor, int], Tensor], list[Tensor]]]


@dataclass
class Sample:
    """A graph's arrays, ready in each form that a rival takes."""

    offsets: Tensor
    cols: Tensor

    def __post_init__(self) -> None:
        self.ones = torch.ones_like(self.cols, dtype=torch.float32)
        self.pairs = torch.stack([self.cols, torch.repeat_interleave(self.offsets.diff())])

    def as_list(self) -> Tensor:
        return self.pairs

    def as_csr(self) -> Tensor:
        n = len(self.offsets) - 1
        return torch.sparse_csr_tensor(self.offsets, self.cols, self.ones, (n, n))


def without_pyg(own: Tensor, others: Tensor) -> tuple[Callable[..., Tensor], list[Tensor]]:
    both = torch.cat([own, others], 1).requires_grad_()
    bias = own.new_zeros(own.shape[1]).requires_grad_()

    def layer(x: Tensor, links: Tensor, _targets: int) -> Tensor:
        of_targets, of_sources = (x @ both).chunk(2, 1)
        degrees = links.crow_indices().diff().clamp_(min=1).unsqueeze(1)
        return of_targets + links @ of_sources.contiguous() / degrees + bias

    return layer, [both, bias]


class Workload:
    def __init__(self, numbers: Tensor) -> None:
        """From the doubles that graphsage_step.cpp saved."""
        settings, features, labels, *rest = split_arrays(numbers)
        hidden, self.rate = int(settings[0]), float(settings[1])
        self.features, self.labels = features.float().view(len(labels), -1), labels.long()
        self.weights = [w.float().view(-1, hidden) for w in rest[:2]]
        self.weights += [w.float().view(hidden, -1) for w in rest[2:4]]
        self.samples = [
            Sample(rest[at].long(), rest[at + 1].long()) for at in range(4, len(rest), 2)
        ]

    def trainer(
        self, make: MakeLayer, edges_of: Callable[[Sample], Tensor]
    ) -> Callable[[], Tensor]:
        """A new model's steps on all the samples, which give their losses with no wait."""
        weights = [w.clone() for w in self.weights]
        (first, of_first), (second, of_second) = make(*weights[:2]), make(*weights[2:])
        optimizer = torch.optim.Adam(of_first + of_second, lr=self.rate, fused=True)

        def step(sample: Sample) -> Tensor:
            edges, n = edges_of(sample), len(self.labels)
            optimizer.zero_grad()
            logits = second(first(self.features, edges, n).relu(), edges, n)
            loss = functional.cross_entropy(logits, self.labels)
            loss.backward()
            optimizer.step()
            return loss.detach()

        return lambda: torch.stack([step(sample) for sample in self.samples])

    def form(self, make: MakeLayer, edges_of: Callable[[Sample], Tensor]) -> Run:
        """Times a step on each sample, and compares the losses of a new model's."""
        new_trainer = partial(self.trainer, make, edges_of)
        timed = new_trainer()

        def run() -> Callable[[], Tensor]:
            timed()
            return lambda: new_trainer()()

        return run

    def forms(self) -> Iterator[tuple[str, Run]]:
        yield "with no PyG, edges as CSR, fused Adam", self.form(without_pyg, Sample.as_csr)
        if find_spec("torch_geometric") is None:
            print("PyG is not installed, so plain PyTorch is GraphSAGE's only rival")
            return
        from pyg_layers import projecting_first, sage_conv

        for make in (sage_conv, projecting_first):
            for name, edges_of in (("a list", Sample.as_list), ("CSR", Sample.as_csr)):
                description = f"with PyG, {make.__name__}, edges as {name}, fused Adam"
                yield description, self.form(make, edges_of)
