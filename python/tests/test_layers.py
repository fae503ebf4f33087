"""The layers of examples/python give what PyG's give, store no messages, and learn."""

import importlib
import os
from pathlib import Path

import numpy as np
import pytest

import sparsefuse as sf

EXAMPLES = Path(__file__).resolve().parents[2] / "examples/python"
SETTINGS = {
    "GCNConv": {},
    "SAGEConv": {},
    "GATv2Conv": {"heads": 3},
    "TransformerConv": {"heads": 3},
}

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    return module


@pytest.fixture
def example(torch, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def untidy_edges(torch, nodes, count):
    """In no order, with repeats and loops. The last node has none."""
    edges = torch.randint(nodes - 1, (2, count))
    return torch.cat([edges, edges[:, :3], torch.tensor([[0, 0, 1], [0, 0, 1]])], dim=1)


@pytest.mark.parametrize(
    ("name", "settings", "nodes"),
    [(name, settings, 9) for name, settings in SETTINGS.items()]
    + [("GATv2Conv", {}, 9), ("TransformerConv", {}, 9)]
    + [("GATv2Conv", {"heads": 4}, 2000)],  # which is enough for generated kernels
)
def test_outputs_and_gradients_are_pyg_s(torch, example, name, settings, nodes):
    theirs = getattr(pytest.importorskip("torch_geometric.nn"), name)(5, 4, **settings).double()
    for weight in theirs.parameters():
        weight.data += torch.randn_like(weight) / 4  # some start at 0
    ours = getattr(example("layers"), name)(5, 4, **settings).double()
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(nodes, 5, dtype=torch.float64, requires_grad=True)
    edges = untidy_edges(torch, nodes, 4 * nodes)

    def results(layer):
        y = layer(x, edges)
        variables = {"x": x, **dict(layer.named_parameters())}
        gradients = torch.autograd.grad(y.sin().sum(), list(variables.values()))
        return {"y": y, **dict(zip(variables, gradients, strict=True))}

    torch.testing.assert_close(results(ours), results(theirs), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", SETTINGS)
def test_gradients_are_those_of_finite_differences(torch, example, name):
    layer = getattr(example("layers"), name)(3, 2, **SETTINGS[name]).double()
    weights, edges = dict(layer.named_parameters()), untidy_edges(torch, 5, 8)

    def apply(x, *values):
        return torch.func.functional_call(
            layer, dict(zip(weights, values, strict=True)), (x, edges)
        )

    x = torch.randn(5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(apply, (x, *weights.values()))


def test_a_graph_may_have_no_edges(torch, example):
    layer, x = example("layers").TransformerConv(3, 2, heads=2), torch.randn(4, 3)
    assert torch.equal(layer(x, torch.zeros(2, 0, dtype=torch.int64)), layer.lin_skip(x))


@pytest.mark.parametrize("name", ["gcn", "sage", "gatv2", "transformer"])
def test_training_on_cora(example, name):
    """Without the links, a model gets under 60% right."""
    if not (data := os.environ.get("SPARSEFUSE_TEST_DATA")):
        pytest.skip("SPARSEFUSE_TEST_DATA is not set")
    cora = example("citations").read(Path(data, "cora"))
    assert example("train").train(name, cora, epochs=15) > 0.72


def test_training_on_the_generated_graph(example):
    assert example("train").train("gcn", example("citations").generate(), epochs=30) > 0.85


# Layers as users write them, on `h` of (nodes, heads, channels). `F` is sparsefuse, or `InNumPy`.


def attending(F, score, values, target, n):
    return F.scatter_rows(F.segment_softmax(score, target)[..., None] * values, target, n, axis=0)


def gatv2(F, h, att, source, target):
    score = (F.leaky_relu(h[source] + h[target], 0.2) * att).sum(-1)
    return attending(F, score, h[source], target, len(h))


def gat(F, h, att, source, target):
    own = (h * att).sum(-1)
    return attending(F, F.leaky_relu(own[source] - own[target], 0.2), h[source], target, len(h))


def split_after_gathering(F, h, att, source, target):
    flat = h.reshape(len(h), -1)
    mixed = F.tanh(flat[source] - flat[target]).reshape(-1, *att.shape)
    return attending(F, mixed @ att[0] / 4, mixed, target, len(h)).mean(1)


def with_kept_axes(F, h, att, source, target):
    score = (h[target] * h[source] * att[None]).mean(-1, keepdims=True)
    alpha = F.segment_softmax(score, target, axis=0)
    return F.scatter_rows(F.where(alpha > 0, alpha, 0) * h[source], target, len(h), axis=0)


def largest(F, h, att, source, target):
    return F.scatter_rows(h[source] * att - h[target], target, len(h), "max", axis=0)


def with_edge_features(F, h, att, source, target):
    embedding = h[:3].reshape(3, -1)
    features = np.linspace(-1, 1, 3 * len(source)).reshape(-1, 3)
    keys = h[source] + (features @ embedding).reshape(-1, *att.shape)
    return attending(F, (keys * att).sum(-1), keys, target, len(h))


SPELLINGS = [gatv2, gat, split_after_gathering, with_kept_axes, largest, with_edge_features]


class InNumPy:
    tanh, where = np.tanh, np.where

    @staticmethod
    def leaky_relu(a, slope):
        return np.maximum(a, slope * a)

    @staticmethod
    def scatter_rows(a, ids, n, reduce="sum", axis=0):
        return np.stack([getattr(a.compress(ids == i, axis), reduce)(axis) for i in range(n)], axis)

    @staticmethod
    def segment_softmax(a, ids, axis=0):
        return np.exp(a) / InNumPy.scatter_rows(np.exp(a), ids, ids.max() + 1, axis=axis).take(
            ids, axis
        )


def operands(nodes, heads, channels, edges):
    random = np.random.default_rng(0)
    h, att = random.normal(size=(nodes, heads, channels)), random.normal(size=(heads, channels))
    return h, att, random.integers(nodes, size=edges), random.permutation(edges) % nodes


@pytest.mark.parametrize("layer", SPELLINGS)
@pytest.mark.parametrize(("heads", "channels"), [(3, 4), (1, 4), (3, 1), (6, 6)])
def test_messages_with_heads_mean_what_they_do_in_numpy(layer, heads, channels):
    given = operands(6, heads, channels, 20)
    found = sf.jit(lambda *arrays: layer(sf, *arrays))(*given)
    np.testing.assert_allclose(found, layer(InNumPy, *given), rtol=0, atol=1e-13, strict=True)


@pytest.mark.parametrize("layer", SPELLINGS)
@pytest.mark.parametrize("heads", [1, 4])
def test_messages_with_heads_are_not_stored(layer, heads):
    edges, features = 100_000, 64
    h, att, source, target = operands(500, heads, features // heads, edges)
    h, att = sf.tensor(h), sf.tensor(att)
    y = layer(sf, h, att, source, target)
    report = sf.explain(y, *sf.grad((y**2).sum(), h, att))
    assert report.peak_bytes < edges * features * 8 / 2, report


def test_a_forgotten_axis_is_pointed_out():
    with pytest.raises(sf.ShapeError, match="axis=0"):
        sf.scatter_rows(np.ones((5, 2, 3)), [0, 1, 0, 1, 0], 2)


@pytest.mark.parametrize("axis", [0, 1, 2, -4, -1])
def test_scatters_and_segments_go_along_any_axis(axis):
    a = np.random.default_rng(0).normal(size=(4, 5, 6, 7))
    ids = np.arange(a.shape[axis]) % 3
    for name, more in (("scatter_rows", (3, "max")), ("segment_softmax", ())):
        found = getattr(sf, name)(a, ids, *more, axis=axis).numpy()
        expected = getattr(InNumPy, name)(a, ids, *more, axis=axis)
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-14, strict=True)
