"""A training step of one layer of GATv2, which is the same code for PyG's and SparseFuse's."""

from collections.abc import Callable

import torch
from pytorch_inputs import Form, Inputs, Result
from torch import Tensor, nn


def training_form(
    description: str, make: Callable[[int, int, int], nn.Module], inputs: Inputs
) -> Form:
    """`make` takes the features, the channels and the heads.

    Times a step, and compares the output and the gradients of a new layer's first.
    """
    n, source, target = inputs.edges()
    k, heads, edges = inputs.number("k"), inputs.number("heads"), torch.stack([source, target])
    x, wanted = inputs.coarse(n, k, 1).requires_grad_(), inputs.random(n, k, 5)
    weights = {
        "lin_l.weight": inputs.coarse(k, k, 2) / 4,
        "lin_r.weight": inputs.coarse(k, k, 3) / 4,
        "att": inputs.random(1, k, 4).view(1, heads, -1),
        **dict.fromkeys(["lin_l.bias", "lin_r.bias", "bias"], inputs.coarse(1, k, 6)[0]),
    }

    def new_trainer() -> Callable[[], list[Tensor]]:
        layer = make(k, k // heads, heads)
        layer.load_state_dict(weights)
        optimizer = torch.optim.Adam(layer.parameters(), fused=True)

        def step() -> list[Tensor]:
            optimizer.zero_grad()
            x.grad = None
            y = layer(x, edges)
            nn.functional.mse_loss(y, wanted).backward()
            optimizer.step()
            return [y.detach(), x.grad, *(layer.get_parameter(name).grad for name in weights)]

        return step

    timed = new_trainer()

    def run() -> Result:
        timed()
        # At one scale, so that none widens the others' tolerance.
        return lambda: torch.cat([each.flatten() / each.abs().max() for each in new_trainer()()])

    return description, run
