"""A jitted function is one node of autograd. Finite differences say what its gradients must be."""

import gc
import weakref

import numpy as np
import pytest
from operands import assert_close, attention, definite, dense, poisson, sparse

import sparsefuse as sf

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore:Sparse CSR tensor support")


def variable(*shape, seed=0):
    return torch.tensor(dense(*shape, seed=seed), requires_grad=True)


def csr(matrix, requires_grad=False):
    return torch.tensor(matrix.toarray()).to_sparse_csr().requires_grad_(requires_grad)


def library(function):
    return sf.jit(function, lowering="library")


MASK, IDS = sparse(4, 4), torch.tensor([3, 0, 0, -2])

FUNCTIONS = {
    "attention": lambda a, b: attention(a, b, a * b, MASK),
    "broadcast": lambda a, b: sf.tanh(a[:, None] * b[0]).mean((0, -1)),
    "parts": lambda a, b: a[IDS, ::2] * b[1:2, 1:] + a[0, 0],
    "several": lambda a, b: (a * b, a.sum(), sf.exp(b).T),
    "one_unread": lambda a, b: a**3 + 0 * sf.detach(b).sum(),
    "sparse_result": lambda a, b: (a @ b.T).mask(MASK).values() ** 2,
    "solve": lambda a, b: sf.solve(a @ a.T + definite(4), b, method="cholesky"),
    "four_dimensions": lambda a, b: a.reshape(2, 2, 1, 3).transpose(1, 0, 3, 2) * b[:, 0],
    "largest": lambda a, b: (a.mask(sf.row_topk(a, 2)) * b).dense(),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_first_and_second_gradients(name):
    jitted, inputs = library(FUNCTIONS[name]), (variable(4, 3), variable(4, 3, seed=1))
    assert torch.autograd.gradcheck(jitted, inputs)
    assert torch.autograd.gradgradcheck(jitted, inputs, fast_mode=True)


def test_a_call_is_one_node_whose_backward_pass_is_one_plan():
    q, k, v = (variable(7, 5, seed=seed) for seed in range(3))
    result = sf.jit(attention)(q, k, v, csr(sparse(7, 7)))
    parents = [node.variable for node, _ in result.grad_fn.next_functions if node]
    assert list(map(id, parents)) == [id(q), id(k), id(v)]
    plans = sf.stats().plans_built
    result.sum().backward()
    assert sf.stats().plans_built == plans + 1


@pytest.mark.parametrize("layout", ["sparse_csr", "sparse_coo"])
def test_a_sparse_operand_has_a_gradient_on_its_pattern(layout):
    s = torch.tensor(MASK.toarray()).to_sparse(layout=getattr(torch, layout)).requires_grad_()
    x = variable(4, 2)
    (library(lambda s, x: s @ x)(s, x) ** 2).sum().backward()
    product = MASK @ dense(4, 2)
    assert s.grad.layout == s.layout
    assert_close(s.grad.to_dense().numpy(), 2 * product @ dense(4, 2).T * (MASK.toarray() != 0))
    assert_close(x.grad.numpy(), 2 * MASK.T @ product)


def test_a_sparse_result_passes_gradients_on():
    sampled, applied = library(lambda a: (a @ a.T).mask(MASK)), library(lambda s, x: s @ x)
    assert sampled(variable(4, 2)).layout == torch.sparse_csr
    assert torch.autograd.gradcheck(lambda a: applied(sampled(a), a), variable(4, 2))
    assert torch.autograd.gradcheck(lambda a: sampled(a).to_dense(), variable(4, 2))
    assert torch.autograd.gradcheck(lambda a: sampled(a).values(), variable(4, 2))


def test_an_iterative_solve_has_a_gradient():
    jitted = library(lambda k, b: sf.solve(sf.diag(k * k) + poisson(2), b, "cg", tolerance=1e-13))
    assert torch.autograd.gradcheck(jitted, (variable(4), variable(4, seed=1)))


def test_parameters_that_are_not_arguments_get_gradients():
    layer = torch.nn.Linear(3, 2, dtype=torch.float64)
    x = torch.tensor(dense(5, 3))
    by_pytorch = sf.jit(lambda x: x @ layer.weight.T + layer.bias)
    by_us = sf.jit(lambda x: x @ sf.tensor(layer.weight).T + layer.bias)
    for jitted in (by_pytorch, by_us) * 2:
        with torch.no_grad():
            layer.weight += 1
        found = torch.autograd.grad(jitted(x).square().sum(), layer.parameters())
        expected = torch.autograd.grad(layer(x).square().sum(), layer.parameters())
        torch.testing.assert_close(found, expected)


def test_a_lazy_expression_joins_autograd():
    assert torch.autograd.gradcheck(lambda a: (sf.tensor(a) @ sf.exp(a).T).torch(), variable(2, 3))


def test_the_backward_pass_has_its_forward_pass_s_dropout_mask():
    rng, x = sf.Rng(3), torch.ones(200, requires_grad=True)
    jitted = library(lambda x, rng: sf.dropout(x, 0.5, rng) + 4 * sf.dropout(x, 0.5, rng))
    results = [jitted(x, rng) for _ in range(3)]
    assert not torch.equal(results[1], results[2])
    for result in results:
        assert set(result.tolist()) == {0, 2, 8, 10}
        assert torch.equal(torch.autograd.grad(result.sum(), x)[0], result)


CHANGES = [
    "x.detach().mul_(2)",
    "x.data.mul_(2)",
    "x.data = 2 * x.data",
    "array[0] = 5",
    "matrix.data[0] = 5",
    "values.mul_(2)",
    "ids[0] = 1",
    "factor.update(2 * definite(4))",
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_before_the_backward_pass_is_an_error(change):
    x, array, matrix, ids = variable(4), dense(4), MASK.copy(), IDS.clone()
    values, factor = torch.tensor(MASK.data), sf.factor(definite(4))
    s = torch.sparse_csr_tensor(MASK.indptr, MASK.indices, values, (4, 4))
    jitted = library(lambda x, s, ids: sf.solve(factor, s @ (matrix @ (x * x * array)))[ids])
    loss = jitted(x, s, ids).sum()
    exec(change, globals(), locals())
    with pytest.raises(sf.GradientError, match="changed in place"):
        loss.backward()


def test_a_result_may_be_changed_in_place():
    x = variable(3)
    sf.jit(sf.exp)(x).mul_(2).sum().backward()
    assert_close(x.grad.numpy(), 2 * np.exp(dense(3)))


def test_a_gradient_is_never_silently_partial():
    x = variable(2, 2)
    with pytest.raises(sf.Error, match="evaluated"):
        library(lambda x: sf.prune(x).sum())(x).backward()
    with pytest.raises(sf.Error, match="evaluated"):
        library(lambda x: sf.solve(sf.factor(x), x).sum())(x).backward()
    with pytest.raises(sf.GradientError, match="lost"):
        library(lambda x: x + np.asarray(x))(x)
    with pytest.raises(sf.GradientError, match="lost"):
        library(lambda x: x / float(x.sum()))(x)


def test_inputs_are_let_go_by_the_backward_pass():
    jitted = sf.jit(lambda x: x * x)
    gc.disable()
    try:
        between = variable(3) + 1
        watched, loss = weakref.ref(between), jitted(between).sum()
        del between
        loss.backward()
        assert watched() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_each_type_comes_back_as_it_went(dtype):
    x = torch.tensor([[1.0, 2.0], [3.0, 4.0]], dtype=getattr(torch, dtype), requires_grad=True)
    result = sf.jit(lambda x, kept: (x @ x.T / 2) * kept)(x, torch.tensor([True, False]))
    torch.testing.assert_close(result, torch.tensor([[2.5, 0], [5.5, 0]], dtype=x.dtype))
    result.sum().backward()
    torch.testing.assert_close(x.grad, torch.tensor([[2.5, 4], [0.5, 1]], dtype=x.dtype))


def test_no_gradient_is_kept_where_none_is_wanted():
    jitted = sf.jit(lambda x: (2 * x, sf.row_argmax(x)))
    assert jitted(variable(2, 2))[1].dtype == torch.int64
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert not jitted(variable(2, 2))[0].requires_grad


def test_no_grad_inside_a_function_holds_whatever_the_first_call_s_mode():
    @library
    def scaled(x):
        with torch.no_grad():
            total = x.sum()
        return x * total

    x = variable(3)
    with torch.no_grad():
        scaled(x)
    scaled(x).sum().backward()
    assert_close(x.grad.numpy(), np.full(3, dense(3).sum()))


def test_a_gradient_within_no_grad_is_an_error_and_not_0():
    with pytest.raises(sf.GradientError, match="no_grad"):
        library(torch.no_grad()(lambda x: sf.grad((x * x).sum(), x)))(variable(3))


def test_pytorch_s_tensor_may_be_indexed_by_an_argument():
    table, ids = variable(3, 3), torch.tensor([2, 0])
    rows, columns = library(lambda ids: (table[ids], table[:, ids]))(ids)
    torch.testing.assert_close((rows, columns), (table[ids], table[:, ids]))
    assert_close(torch.autograd.grad(rows.sum(), table)[0].numpy(), [[1] * 3, [0] * 3, [1] * 3])


@pytest.mark.parametrize("operator", ["+", "-", "*", "/", "**", "@", "<", "=="])
def test_pytorch_s_tensor_may_be_on_the_left(operator):
    left, right = torch.full((2, 2), 2.0), torch.tensor([[1.0, 2.0], [3.0, 4.0]])
    function = eval(f"lambda right: left {operator} right", {"left": left})
    torch.testing.assert_close(library(function)(right), function(right).float())


def test_pytorch_s_functions_refuse_a_lazy_array():
    with pytest.raises(sf.TypeError, match="relu"):
        library(torch.relu)(variable(2))


def test_a_tangent_is_not_dropped():
    forward = torch.autograd.forward_ad
    with forward.dual_level():
        assert library(sf.exp)(torch.zeros(1)).item() == 1
        with pytest.raises(sf.GradientError, match="forward-mode"):
            library(sf.exp)(forward.make_dual(torch.ones(2), torch.ones(2)))


@pytest.mark.parametrize(
    "then", [lambda y: torch.nn.functional.embedding(IDS[:3], y, sparse=True), torch.sgn]
)
def test_a_cotangent_may_be_sparse_or_have_no_memory(then):
    x = variable(4, 3)
    (found,) = torch.autograd.grad(then(library(sf.exp)(x)).sum(), x)
    (expected,) = torch.autograd.grad(then(x.exp()).sum(), x)
    assert_close(found.numpy(), torch.zeros(4, 3).double().add(expected).numpy())


def test_a_malformed_sparse_tensor_is_an_error():
    values, unchecked = torch.ones(2), {"size": (2, 2), "check_invariants": False}
    for malformed in (
        torch.sparse_coo_tensor([[0, 10**7], [0, 1]], values, **unchecked),
        torch.sparse_coo_tensor([[0, -1], [0, 1]], values, **unchecked),
        torch.sparse_csc_tensor([0, 10**7, 2], [0, 1], values, **unchecked),
    ):
        with pytest.raises(sf.IndexError):
            sf.tensor(malformed)


def test_a_scheduler_s_rate_is_followed():
    optimizer = torch.optim.SGD([variable(1)], lr=1)
    scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    jitted = library(lambda x: x * scheduler.get_last_lr()[0])
    for rate in (1, 0.5, 0.25):
        assert jitted(torch.ones(1)).item() == rate
        optimizer.step()
        scheduler.step()


@pytest.mark.skipif(not (torch.cuda.is_available() and sf.cuda_available()), reason="needs a GPU")
def test_on_a_gpu_it_uses_the_current_stream():
    on_cpu = [*(variable(64, 8, seed=seed) for seed in range(3)), csr(sparse(64, 64))]
    jitted = sf.jit(attention)
    expected = torch.autograd.grad(jitted(*on_cpu).square().sum(), on_cpu[:3])
    with torch.cuda.stream(torch.cuda.Stream()):
        on_gpu = [each.cuda() for each in on_cpu]
        torch.cuda._sleep(10**8)  # so that work on another stream would come too soon
        on_gpu[0] = on_gpu[0] * 1
        found = torch.autograd.grad(jitted(*on_gpu).square().sum(), on_cpu[:3])
    torch.testing.assert_close(found, expected)
