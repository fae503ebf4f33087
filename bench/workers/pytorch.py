"""PyTorch's worker, in the protocol that race.py describes.

usage: pytorch.py PRINT_INPUT OPERATION [NAME=VALUE...]
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import pytorch_training
import torch
from protocol import serve
from pytorch_decompositions import eigh, qr, svd
from pytorch_encoder import sentence_embeddings
from pytorch_graphs import edge_features, embedding_steps, max_aggregation
from pytorch_inputs import Form, Inputs, to_numbers
from pytorch_tiles import gaussian_sum, heads_attention, heads_attention_backward
from torch import Tensor


def sddmm(inputs: Inputs) -> Iterator[Form]:
    for width, s in inputs.graphs().items():
        q, k = (inputs.random(s.shape[0], inputs.number("k"), seed) for seed in (1, 2))
        sample = partial(torch.sparse.sampled_addmm, s, q, k.t(), beta=0)
        yield f"sampled_addmm, {width}", sample
        scores = s.clone()
        sample_in_place = partial(torch.sparse.sampled_addmm, scores, q, k.t(), beta=0, out=scores)
        yield f"sampled_addmm in place, {width}", sample_in_place


def spmm(inputs: Inputs) -> Iterator[Form]:
    for width, s in inputs.graphs().items():
        x = inputs.random(s.shape[0], inputs.number("k"), 1)
        for name, route in pytorch_training.routes(s).items():
            yield f"{name}, {width}", partial(route(s, x.shape[1]), x)


def spmm_relu(inputs: Inputs) -> Iterator[Form]:
    bias = inputs.random(1, inputs.number("k"), 2)

    def layer(product: Callable[[], Tensor]) -> Tensor:
        return product().add_(bias).relu_()

    for description, product in spmm(inputs):
        yield description, partial(layer, product)


def attention(inputs: Inputs) -> Iterator[Form]:
    def attend(s: Tensor, rows: Tensor, multiply: pytorch_training.Product) -> Tensor:
        """Overwrites the values of `s`: only its pattern is an input."""
        torch.sparse.sampled_addmm(s, q, k.t(), beta=0, alpha=1 / 8, out=s)
        weights = s.values()
        largest = torch.segment_reduce(weights, "max", offsets=s.crow_indices(), unsafe=True)
        weights.sub_(largest.index_select(0, rows)).exp_()
        weights.div_(s.mv(ones).index_select(0, rows))
        return multiply(v)

    graphs = inputs.graphs()
    n = graphs["int32"].shape[0]
    q, k, v = (inputs.random(n, inputs.number("k"), seed) for seed in (1, 2, 3))
    ones = torch.ones(n)  # a product with it sums rows faster than segment_reduce
    for width, s in graphs.items():
        rows = torch.repeat_interleave(s.crow_indices().diff())
        for name, route in pytorch_training.routes(s).items():
            description = f"sampled_addmm, segment_reduce, mv, {name}, {width}"
            yield description, partial(attend, s, rows, route(s, v.shape[1]))


def attention_backward(inputs: Inputs) -> Iterator[Form]:
    s = inputs.graphs()["int32"]
    operands = [inputs.random(s.shape[0], inputs.number("k"), seed) for seed in (1, 2, 3, 4)]
    return pytorch_training.attention_backward_forms(s, operands)


def gcn_epoch(inputs: Inputs) -> Iterator[Form]:
    return pytorch_training.gcn_epoch_forms(inputs.gcn())


def dense_chain(inputs: Inputs) -> Iterator[Form]:
    shape = inputs.number("rows"), inputs.number("cols")
    a, b, c = (inputs.random(*shape, seed) for seed in (1, 2, 3))
    out = torch.zeros(shape)
    yield "addcmul, relu_, sum", lambda: torch.addcmul(c, a, b, out=out).relu_().sum(1)


def symmetrize(inputs: Inputs) -> Iterator[Form]:
    a = inputs.random(inputs.number("n"), inputs.number("n"), 1)
    out = torch.zeros_like(a)
    yield "add", lambda: torch.add(a, a.T, out=out)
    yield "copy_ of the transpose, add_", lambda: out.copy_(a.T).add_(a)


def cholesky(inputs: Inputs) -> Iterator[Form]:
    a = inputs.batch("positive_definite")
    out = torch.zeros_like(a).mT, torch.zeros(len(a), dtype=torch.int32)
    yield "cholesky_ex", lambda: torch.linalg.cholesky_ex(a)[0]
    yield (
        "cholesky_ex of the transpose, into a reused result",
        lambda: torch.linalg.cholesky_ex(a.mT, upper=True, out=out)[0].mT,
    )


def inverse(inputs: Inputs) -> Iterator[Form]:
    """PyTorch works by columns, so the transpose saves it from reordering."""
    a = inputs.batch("needing_pivots")
    out = torch.zeros_like(a).mT, torch.zeros(len(a), dtype=torch.int32)
    yield "inv_ex", lambda: torch.linalg.inv_ex(a)[0]
    yield (
        "inv_ex of the transpose, into a reused result",
        lambda: torch.linalg.inv_ex(a.mT, out=out)[0].mT,
    )


OPERATIONS = {
    f.__name__: f
    for f in (
        sddmm,
        spmm,
        spmm_relu,
        attention,
        attention_backward,
        gcn_epoch,
        dense_chain,
        symmetrize,
        qr,
        eigh,
        svd,
        cholesky,
        inverse,
        max_aggregation,
        edge_features,
        embedding_steps,
        heads_attention,
        heads_attention_backward,
        gaussian_sum,
        sentence_embeddings,
    )
}


def main() -> None:
    warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
    torch.set_grad_enabled(False)
    operation, inputs = Inputs.from_arguments()
    serve(list(OPERATIONS[operation](inputs)) if operation in OPERATIONS else [], to_numbers)


if __name__ == "__main__":
    main()
