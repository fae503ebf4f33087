"""The workloads with gradients in PyTorch, on any device, for the benchmark and the GPU bundle."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

# Does the work that is timed, and returns a function that gives the result to compare.
Run = Callable[[], Callable[[], Tensor]]
# A CSR matrix times the argument. It sees later changes to the matrix's values.
Product = Callable[[Tensor], Tensor]
# Makes the product of a CSR matrix with so many dense columns.
Route = Callable[[Tensor, int], Product]

WIDTHS = {"int32": torch.int32, "int64": torch.int64}


def by_addmm(s: Tensor, k: int) -> Product:
    out = torch.zeros(s.shape[0], k, device=s.device)
    return lambda x: torch.addmm(out, s, x, beta=0, out=out)


def by_sparse_mm(s: Tensor, _k: int) -> Product:
    return lambda x: torch.sparse.mm(s, x, "sum")


def by_embedding_bag(s: Tensor, _k: int) -> Product:
    cols, offsets, values = s.col_indices(), s.crow_indices(), s.values()
    return lambda x: functional.embedding_bag(
        cols, x, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )


def routes(like: Tensor) -> dict[str, Route]:
    """On a CPU: MKL's kernel, FBGEMM's for embeddings, and PyTorch's own."""
    anywhere: dict[str, Route] = {"addmm": by_addmm, "embedding_bag": by_embedding_bag}
    return anywhere if like.is_cuda else anywhere | {"sparse.mm": by_sparse_mm}


def csr(rows: Tensor, cols: Tensor, values: Tensor, shape: tuple[int, int]) -> Tensor:
    """From entries in order of rows, with the index width of `cols`."""
    offsets = functional.pad(torch.bincount(rows, minlength=shape[0]).cumsum(0), (1, 0))
    return torch.sparse_csr_tensor(offsets.to(cols.dtype), cols, values, shape)


def split_arrays(numbers: Tensor) -> list[Tensor]:
    """The arrays of a `Serialized`, in workloads/serialized.hpp."""
    arrays = []
    while len(numbers):
        end = 1 + int(numbers[0])
        arrays.append(numbers[1:end])
        numbers = numbers[end:]
    return arrays


class Mirrored:
    """A copy of a CSR matrix, and its transpose in CSR too, whose pattern is found only once."""

    def __init__(self, s: Tensor, width: torch.dtype) -> None:
        m, n = s.shape
        self.rows = torch.repeat_interleave(s.crow_indices().diff()).to(width)
        cols = s.col_indices().to(width)
        order = cols.argsort(stable=True)
        self.matrix = csr(self.rows, cols, s.values().clone(), (m, n))
        self.transpose = csr(cols[order], self.rows[order], s.values()[order], (n, m))
        self.values = self.matrix.values()
        self._order, self._transposed_values = order.to(width), self.transpose.values()

    def update_transpose(self) -> None:
        torch.index_select(self.values, 0, self._order, out=self._transposed_values)


def attention_with_gradients(
    s: Tensor, operands: list[Tensor], width: torch.dtype, route: Route, scatter: bool
) -> Run:
    """Y = softmax((Q K^T / 8).mask(S)) V and, for the cotangent G, dQ, dK and dV."""
    q, k, v, g = operands
    n, features = q.shape
    p, ds = Mirrored(s, width), Mirrored(s, width)  # the weights, and the scores' gradient
    p_times, pt_times, ds_times, dst_times = (
        route(matrix, features) for matrix in (p.matrix, p.transpose, ds.matrix, ds.transpose)
    )
    offsets, long_rows, spread = p.matrix.crow_indices(), p.rows.long(), torch.zeros_like(p.values)
    ones = q.new_ones(n)  # a product with it sums rows twice as fast as segment_reduce

    def row_max(x: Tensor) -> Tensor:
        if scatter:
            return x.new_zeros(n).scatter_reduce_(0, long_rows, x, "amax", include_self=False)
        return torch.segment_reduce(x, "max", offsets=offsets, unsafe=True)

    def at_entries(by_row: Tensor) -> Tensor:
        return torch.index_select(by_row, 0, p.rows, out=spread)

    def run() -> Callable[[], Tensor]:
        torch.sparse.sampled_addmm(p.matrix, q, k.t(), beta=0, alpha=1 / 8, out=p.matrix)
        p.values.sub_(at_entries(row_max(p.values))).exp_()
        p.values.div_(at_entries(p.matrix.mv(ones)))
        y = p_times(v)

        torch.sparse.sampled_addmm(ds.matrix, g, v.t(), beta=0, alpha=1 / 8, out=ds.matrix)
        ds.values.mul_(p.values)
        ds.values.addcmul_(p.values, at_entries(ds.matrix.mv(ones)), value=-1)
        p.update_transpose()
        ds.update_transpose()
        return partial(torch.cat, [y, ds_times(k), dst_times(q), pt_times(g)])

    return run


def attention_backward_forms(s: Tensor, operands: list[Tensor]) -> Iterator[tuple[str, Run]]:
    """On the CPU a scatter is serial, so only a GPU tries that way to find row maxima."""
    reductions = ["segment_reduce", "scatter_reduce"] if s.is_cuda else ["segment_reduce"]
    for reduction, (name, route), width in product(reductions, routes(s).items(), WIDTHS):
        scatter = reduction == "scatter_reduce"
        yield (
            f"by hand: sampled_addmm, {reduction}, mv, {name}, {width}",
            attention_with_gradients(s, operands, WIDTHS[width], route, scatter),
        )


@dataclass
class Gcn:
    """The settings, the data and the initial weights."""

    dropout: float
    learning_rate: float
    weight_decay: float
    compared_epochs: int
    a: Tensor
    x: Tensor
    train: Tensor
    train_labels: Tensor
    weights: list[Tensor]

    @staticmethod
    def parse(numbers: Tensor) -> "Gcn":
        """From the doubles of `GcnEpoch::serialized`."""
        settings, labels, train, w1, w2, *entries = split_arrays(numbers)
        hidden, dropout, learning_rate, weight_decay, epochs = settings.tolist()
        weights = [w1.float().view(-1, int(hidden)), w2.float().view(int(hidden), -1)]
        a, x = (
            csr(rows.long(), cols.long(), values.float(), (len(labels), columns))
            for (rows, cols, values), columns in (
                (entries[:3], len(labels)),
                (entries[3:], len(weights[0])),
            )
        )
        nodes = train.long()
        truth = labels.long()[nodes]
        return Gcn(dropout, learning_rate, weight_decay, int(epochs), a, x, nodes, truth, weights)


# For a model, the weights to update and a probability of dropout: an epoch that returns its loss.
Trainer = Callable[[Gcn, list[Tensor], float], Callable[[], Tensor]]


def with_autograd(model: Gcn, weights: list[Tensor], p: float) -> Callable[[], Tensor]:
    """As a user would write it. Adam's own weight decay is the gradient of the penalty."""
    w1, w2 = (w.requires_grad_() for w in weights)
    groups = [{"params": [w1], "weight_decay": model.weight_decay}, {"params": [w2]}]
    optimizer = torch.optim.Adam(groups, lr=model.learning_rate, fused=True)
    a, x = (Mirrored(s, torch.int32).matrix for s in (model.a, model.x))

    def epoch() -> Tensor:
        x.values().copy_(functional.dropout(model.x.values(), p))
        optimizer.zero_grad()
        with torch.enable_grad():
            logits = a @ (functional.dropout((a @ (x @ w1)).relu(), p) @ w2)
            loss = functional.cross_entropy(logits[model.train], model.train_labels)
            loss.backward()
        optimizer.step()
        return loss

    return epoch


def draw_mask(out: Tensor, p: float) -> Tensor:
    """Zeros with probability p, a multiple of 1/256, and else ones. On the CPU, cutting random
    words into bytes is several times as fast as `bernoulli_`."""
    if out.is_cuda:
        return out.bernoulli_(1 - p)
    words = torch.empty(out.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
    return torch.ge(words.view(torch.uint8)[: out.numel()].view_as(out), round(256 * p), out=out)


def by_hand(
    width: torch.dtype, route: Route, model: Gcn, weights: list[Tensor], p: float
) -> Callable[[], Tensor]:
    """With no autograd, no optimizer object and no conversion between formats."""
    w1, w2 = weights
    n, (hidden, classes) = model.a.shape[0], w2.shape
    x, features = Mirrored(model.x, width), model.x.values() / (1 - p)
    a = Mirrored(model.a, width).matrix  # it is symmetric, so it serves both passes
    x_times, xt_times = route(x.matrix, hidden), route(x.transpose, hidden)
    a_times_hidden, a_times_classes = route(a, hidden), route(a, classes)
    one_hot = functional.one_hot(model.train_labels, classes).float()
    keep, d_logits = w1.new_zeros(n, hidden), w1.new_zeros(n, classes)
    means, squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
    step = w1.new_zeros(())

    def epoch() -> Tensor:
        draw_mask(x.values, p).mul_(features)
        draw_mask(keep, p).div_(1 - p)
        h = a_times_hidden(x_times(w1)).relu_() * keep
        log_shares = a_times_classes(h @ w2).index_select(0, model.train).log_softmax(1)
        loss = functional.nll_loss(log_shares, model.train_labels)

        errors = log_shares.exp_().sub_(one_hot).div_(len(one_hot))
        d_hw2 = a_times_classes(d_logits.index_copy_(0, model.train, errors))
        dw2 = h.t() @ d_hw2
        dh = (d_hw2 @ w2.t()).mul_(keep).mul_(h.sign_())
        x.update_transpose()
        dw1 = xt_times(a_times_hidden(dh)).add_(w1, alpha=model.weight_decay)

        torch._fused_adam_(
            *(weights, [dw1, dw2], means, squares, [], [step.add_(1), step]),
            lr=model.learning_rate,
            beta1=0.9,
            beta2=0.999,
            weight_decay=0,
            eps=1e-8,
            amsgrad=False,
            maximize=False,
        )
        return loss

    return epoch


def gcn_epoch(model: Gcn, trainer: Trainer) -> Run:
    """Times an epoch with dropout, and compares the logits after some epochs without."""
    timed_epoch = trainer(model, [w.clone() for w in model.weights], model.dropout)

    def result() -> Tensor:
        weights = [w.clone() for w in model.weights]
        epoch = trainer(model, weights, 0)
        for _ in range(model.compared_epochs):
            epoch()
        w1, w2 = (w.detach() for w in weights)
        return model.a @ ((model.a @ (model.x @ w1)).relu() @ w2)

    def run() -> Callable[[], Tensor]:
        timed_epoch()
        return result

    return run


def gcn_epoch_forms(model: Gcn) -> Iterator[tuple[str, Run]]:
    yield "autograd on CSR, fused Adam", gcn_epoch(model, with_autograd)
    for (name, route), width in product(routes(model.a).items(), WIDTHS):
        trainer = partial(by_hand, WIDTHS[width], route)
        yield f"by hand: {name}, {width}, fused Adam", gcn_epoch(model, trainer)
