"""PyTorch's forms of examples/encoder.hpp, on padded batches of sentences sorted by length."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from pytorch_inputs import Form, Inputs
from pytorch_training import split_arrays
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.mkldnn import to_mkldnn

Map = Callable[[Tensor], Tensor]
# Makes a linear layer from its weight and its bias.
MakeLinear = Callable[[Tensor, Tensor], Map]


def by_blas(weight: Tensor, bias: Tensor) -> Map:
    return partial(functional.linear, weight=weight, bias=bias)


def by_onednn(weight: Tensor, bias: Tensor) -> Map:
    """Unlike MKL, oneDNN is as fast on AMD's processors as on Intel's."""
    linear = nn.Linear(*weight.T.shape)
    linear.load_state_dict({"weight": weight, "bias": bias})
    converted: Map = to_mkldnn(linear.eval())
    return converted


@dataclass
class Layer:
    query_key_value: Map
    mix: Map
    attention_norm: Map
    up: Map
    down: Map
    last_norm: Map


class Encoder:
    def __init__(self, arrays: list[Tensor], make_linear: MakeLinear) -> None:
        """Takes its arrays from the front of those of a `SentenceEncoding`."""
        layers, width, self.heads = map(int, arrays.pop(0))
        epsilon = float(arrays.pop(0))

        def affine() -> tuple[Tensor, Tensor]:
            weight, bias = arrays.pop(0).float(), arrays.pop(0).float()
            return weight.view(len(bias), -1), bias

        def norm() -> Map:
            weight, bias = affine()
            scale = weight.flatten()
            return lambda x: functional.layer_norm(x, (width,), scale, bias, epsilon)

        def linear(parts: int = 1) -> Map:
            weights, biases = zip(*(affine() for _ in range(parts)), strict=True)
            return make_linear(torch.cat(weights), torch.cat(biases))

        self.words, places, token_types = (arrays.pop(0).float().view(-1, width) for _ in range(3))
        self.places = places + token_types[0]
        self.first_norm = norm()
        self.layers = [
            Layer(linear(3), linear(), norm(), linear(), linear(), norm()) for _ in range(layers)
        ]

    def embed(self, ids: Tensor, present: Tensor) -> Tensor:
        count, length = ids.shape
        h = self.first_norm(functional.embedding(ids, self.words).add_(self.places[:length]))
        for layer in self.layers:
            q, k, v = (
                layer.query_key_value(h)
                .view(count, length, 3, self.heads, -1)
                .permute(2, 0, 3, 1, 4)
            )
            attended = functional.scaled_dot_product_attention(q, k, v, present[:, None, None])
            h = layer.attention_norm(layer.mix(attended.transpose(1, 2).flatten(2)).add_(h))
            h = layer.last_norm(layer.down(functional.gelu(layer.up(h))).add_(h))
        return functional.normalize((h * present[..., None]).sum(1))


def sorted_batches(sentences: list[Tensor], size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For each batch: its sentences' numbers, their padded ids, and which of those are present."""
    lengths = torch.tensor([len(sentence) for sentence in sentences])
    batches = []
    for numbers in lengths.argsort().split(size):
        ids = nn.utils.rnn.pad_sequence([sentences[i].long() for i in numbers], batch_first=True)
        batches.append((numbers, ids, torch.arange(ids.shape[1]) < lengths[numbers, None]))
    return batches


def sentence_embeddings(inputs: Inputs) -> Iterator[Form]:
    """Sorting and padding are not timed."""
    numbers = torch.tensor(np.frombuffer(inputs.read("encoder", **inputs.parameters)))

    def run(model: Encoder, batches: list[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
        out = torch.empty(inputs.number("sentences"), model.words.shape[1])
        with torch.inference_mode():
            for rows, ids, present in batches:
                out[rows] = model.embed(ids, present)
        return out

    for name, make_linear in (("linear", by_blas), ("to_mkldnn", by_onednn)):
        arrays = split_arrays(numbers)
        model = Encoder(arrays, make_linear)
        for size in (8, 16):
            yield (
                f"{name}, sorted batches of {size}",
                partial(run, model, sorted_batches(arrays, size)),
            )
