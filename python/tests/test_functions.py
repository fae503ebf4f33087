"""Each function gives what NumPy or SciPy does."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.special
from operands import assert_close, attention, attention_by_numpy, definite, dense, poisson, sparse

import sparsefuse as sf

X, Y, B, V = dense(4, 6), dense(4, 6, seed=1), dense(3, 4, 6), dense(6)
S, D = sparse(4, 6), sparse(4, 6).toarray()
STORED = D != 0
A, RIGHT = definite(4), dense(4, 2)
BATCH = np.stack([definite(4, seed) for seed in range(3)])
CENTRED = B - B.mean(2, keepdims=True)
IDS = np.array([2, 0, 2, 3])

OF_EACH_ELEMENT = {
    **{name: getattr(np, name) for name in ("abs", "sign", "floor", "square", "sqrt", "log1p")},
    **{name: getattr(np, name) for name in ("expm1", "sin", "tan", "asin", "atan", "tanh")},
    **{name: getattr(np, name) for name in ("exp", "log", "cos", "acos")},
    "erf": scipy.special.erf,
    "relu": lambda x: np.maximum(x, 0),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "gelu": lambda x: x * scipy.special.ndtr(x),
    "silu": lambda x: x * scipy.special.expit(x),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": scipy.special.expit,
    "log_sigmoid": scipy.special.log_expit,
    "softplus": lambda x: np.logaddexp(0, x),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", OF_EACH_ELEMENT)
def test_function_of_each_element(name):
    expected = OF_EACH_ELEMENT[name]
    assert_close(getattr(sf, name)(B), expected(B))
    assert_close(getattr(sf, name)(S), expected(D))
    assert getattr(sf, name)(S).is_sparse == (expected(np.float64(0)) == 0)


def scattered(reduce):
    groups = [X[i == IDS] for i in range(5)]
    return np.array([reduce(group, axis=0) if len(group) else np.zeros(6) for group in groups])


def assembled():
    total = np.zeros((5, 5))
    for element, dofs in zip(B[:2, :2, :2], IDS.reshape(2, 2), strict=True):
        np.add.at(total, np.ix_(dofs, dofs), element)
    return total


def softmax_of_stored(axis):
    weights = np.exp(D) * STORED
    return weights / np.maximum(weights.sum(axis, keepdims=True), 1e-300)


def product_of(factors):
    first, second = factors
    return first @ second


# Each row: what is written, and then what it must give.
CASES = """
sf.hadamard(S, V)                          | D * V
sf.maximum(X, V) + sf.minimum(S, 0.5)      | np.maximum(X, V) + np.minimum(D, 0.5)
sf.pow(abs(X), Y) + sf.atan2(X, Y)         | abs(X) ** Y + np.arctan2(X, Y)
sf.equal(S, 0)                             | 1.0 * ~STORED
sf.where(X > 0, S, -1)                     | np.where(X > 0, D, -1)
sf.where(np.full(6, 1e-300), X.astype("f4"), 0) | X.astype("f4")
sf.clamp(X, -1, Y) + sf.clip(X, None, 0)   | np.clip(X, -1, Y) + np.minimum(X, 0)
sf.tensor(X) * IDS[:, None]                | X * IDS[:, None]
sf.sum(B, (0, 2)) + sf.mean(S, 1)          | B.sum((0, 2)) + D.mean(1)
sf.max(S, 1)                               | D.max(1, where=STORED, initial=-np.inf)
sf.min(S, 0)                               | D.min(0, where=STORED, initial=np.inf)
sf.norm(B)                                 | np.linalg.norm(B)
sf.logsumexp(S, 1)                         | np.log((np.exp(D) * STORED).sum(1))
sf.row_sum(B) + sf.row_mean(B)             | B.sum(2) + B.mean(2)
sf.row_max(X) * sf.row_min(X)              | X.max(1) * X.min(1)
sf.row_norm(S, keepdims=True)              | np.linalg.norm(D, axis=1, keepdims=True)
sf.row_logsumexp(X)                        | scipy.special.logsumexp(X, 1)
sf.col_sum(S) + sf.col_mean(X)             | D.sum(0) + X.mean(0)
sf.col_max(B) * sf.col_min(B)              | B.max(1) * B.min(1)
sf.batch_sum(sf.tensor(B).mask(S))         | B.sum(0) * STORED
sf.tensor(B).mask(S).max(0)                | B.max(0) * STORED
sf.tensor(B).mask(S)[::-2]                 | B[::-2] * STORED
sf.tensor(B).mask(S).values()              | B[:, STORED]
sf.tensor(S).with_values(B[:, STORED])     | B * STORED
sf.tensor(S).with_values(X[STORED])        | X * STORED
sf.tensor(V).mask(S)                       | V * STORED
sf.tensor(S).mask(~sf.band(4, 6, 0, 1))    | D - np.triu(np.tril(D, 1))
sf.dot(S, X)                               | (D * X).sum()
sf.trace(BATCH)                            | np.linalg.trace(BATCH)
sf.softmax(S) + sf.softmax(S, 0)           | softmax_of_stored(1) + softmax_of_stored(0)
sf.log_softmax(V)                          | scipy.special.log_softmax(V)
sf.layer_norm(B, 0.1)                      | CENTRED / np.sqrt(B.var(2) + 0.1)[..., None]
sf.cross_entropy(X, IDS)                   | -scipy.special.log_softmax(X, 1)[range(4), IDS].mean()
sf.prune(sf.relu(X)).values()              | X[X > 0]
sf.row_topk(X, 2)                          | X * (X >= np.sort(X)[:, -2:-1])
sf.row_argmax(X)                           | X.argmax(1)
sf.tensor(S).row_indices()                 | STORED.nonzero()[0]
sf.tensor(S).col_indices()[::2]            | S.indices[::2]
sf.tensor(S).row_offsets()                 | S.indptr
sf.product(X, Y.T, sf.min_plus)            | (X[:, None] + Y).min(2)
sf.product(S, V, reduce="max")             | (D * V).max(1, where=STORED, initial=-np.inf)
sf.kron(S, RIGHT)                          | np.kron(D, RIGHT)
sf.kron(V, V)                              | np.kron(V, V)
sf.as_written(sf.detach(X))                | X
sf.tril(S, 1) + sf.triu(B, -1)             | np.tril(D, 1) + np.triu(B, -1)
sf.diag(V) + sf.identity(6)                | np.diag(V + 1)
sf.diag(S) + sf.diagonal(B)                | np.diag(D) + np.linalg.diagonal(B)
sf.ones_like(S)                            | 1.0 * STORED
sf.block_diagonal([1, 2])                  | scipy.linalg.block_diag(1, np.ones((2, 2)))
sf.take_rows(S, IDS)                       | D[IDS]
sf.take_cols(B, [-1, 0])                   | B[..., [-1, 0]]
sf.scatter_rows(X, IDS, 5)                 | scattered(np.sum)
sf.scatter_rows(X, IDS, 5, reduce="max")   | scattered(np.max)
sf.segment_softmax(X, IDS)                 | np.exp(X) / ((IDS[:, None] == IDS) @ np.exp(X))
sf.assemble(B[:2, :2, :2], IDS, 5)         | assembled()
sf.assemble(B[:2, :2, :2], IDS, IDS, 5, 5) | assembled()
sf.reshape(B, 6, -1) + sf.reshape(B, (6, 12)) | 2 * B.reshape(6, 12)
sf.transpose(sf.swapaxes(B, 0, 1))         | B.swapaxes(0, 1).T
sf.squeeze(B[:1], 0)                       | B[0]
sf.hstack(S, S) + sf.concatenate([X, S], 1) | np.hstack([D + X, 2 * D])
sf.vstack([V, V]) + sf.stack([V, V])       | 2 * np.array([V, V])
sf.repeat(B, 2)                            | np.repeat(B, 2, axis=0)
sf.unflatten(sf.flatten(B), 2, 12)         | B.reshape(3, 2, 12)
sf.split_cols(X, 3)                        | X.reshape(4, 3, 2).swapaxes(0, 1)
sf.concat_cols(B)                          | np.hstack(B)
sf.split_heads(X, 2, 3)                    | X.reshape(2, 2, 3, 2).swapaxes(1, 2).reshape(6, 2, 2)
sf.merge_heads(B, 3)                       | np.hstack(B)
sf.zeros((2, 3)) + sf.ones(3) + sf.full((), 2) | np.full((2, 3), 3)
sf.cholesky(BATCH)                         | np.linalg.cholesky(BATCH)
sf.cholesky_solve(sf.cholesky(A, "upper"), RIGHT, "upper") | np.linalg.solve(A, RIGHT)
sf.solve_triangular(A, RIGHT[:, 0])        | np.linalg.solve(np.tril(A), RIGHT[:, 0])
sf.solve(BATCH, RIGHT[:, 0])               | np.linalg.solve(BATCH, RIGHT[:, 0])
sf.solve(sf.factor(BATCH), RIGHT)          | np.linalg.solve(BATCH, RIGHT)
sf.inverse(BATCH)                          | np.linalg.inv(BATCH)
sf.det(BATCH)                              | np.linalg.det(BATCH)
sf.logdet(A) + sf.logdet(sf.factor(A, "cholesky")) | 2 * np.linalg.slogdet(A)[1]
sf.lstsq(X.T, V)                           | np.linalg.lstsq(X.T, V)[0]
product_of(sf.qr(B))                       | B
sf.eigh(BATCH)[0]                          | np.linalg.eigvalsh(BATCH)
abs(sf.eigh(A)[1])                         | abs(np.linalg.eigh(A)[1])
sf.svd(B)[1]                               | np.linalg.svdvals(B)
sf.svd(X)[0] * sf.svd(X)[1] @ sf.svd(X)[2].T | X
S @ sf.tensor(Y.T) + X @ sf.tensor(S).T    | D @ Y.T + X @ D.T
"""


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("case", CASES.strip().splitlines(), ids=lambda case: case[:40].strip())
def test_case(case):
    written, expected = case.split(" | ")
    lazy = eval(written)
    assert isinstance(lazy, (sf.Tensor, sf.Indices))
    assert lazy.shape == np.shape(eval(expected))
    assert_close(lazy, eval(expected))


def test_every_function_of_the_headers_has_its_name_here():
    headers = Path(__file__).parents[2] / "include" / "dsl"
    text = "".join(
        path.read_text() for path in headers.rglob("*.hpp") if path.parent.name != "detail"
    )
    text = re.sub(r"namespace detail \{.*?\}  // namespace detail", "", text, flags=re.DOTALL)
    names = set(re.findall(r"^(?!inline constexpr)\w[\w:<>, ]* (\w+)\(", text, re.MULTILINE))
    names |= set(
        re.findall(
            r"^DSL_PUBLIC_FUNCTION\((\w+)",
            (headers / "detail/functions.def").read_text(),
            re.MULTILINE,
        )
    )
    # `jit` takes the place of plans, and Python has its own ways to share and print arrays.
    of_cpp_alone = {
        "assign",
        "compile",
        "run",
        "cpu",
        "cuda",
        "default_device",
        "to_string",
        "view",
    }
    of_cpp_alone |= {"from_dlpack", "to_dlpack", "to_dlpack_versioned", "to_eigen", "from_eigen"}
    of_cpp_alone |= {"distribute", "local", "all_gather", "read_sparse_rows", "read_dense_rows"}
    of_cpp_alone |= {"partition_of"}
    names = {name for name in names - of_cpp_alone if name.islower()}
    assert len(names) > 100
    assert sorted(names - set(sf.__all__)) == []


def test_everything_public_says_what_it_is():
    members = [getattr(sf, name) for name in sf.__all__]
    for kind in filter(inspect.isclass, list(members)):
        members += [each for name, each in vars(kind).items() if not name.startswith("_")]
    described = (each for each in members if callable(each) or isinstance(each, property))
    assert [each for each in described if not each.__doc__] == []


def test_attention_takes_four_dimensions():
    q, k, v = (dense(2, 5, 3, 4, seed=seed).swapaxes(1, 2) for seed in range(3))
    mask = sparse(5, 5)
    assert_close(
        sf.jit(attention)(q, k[:, :1], v[:1], mask), attention_by_numpy(q, k[:, :1], v[:1], mask)
    )


@pytest.mark.parametrize("method", ["lu", "cholesky", "cg", "bicgstab", "gmres"])
def test_each_method_solves_a_sparse_system(method):
    matrix, b = poisson(6), dense(36)
    settings = (
        {} if method in ("lu", "cholesky") else {"tolerance": 1e-12, "preconditioner": "jacobi"}
    )
    assert_close(
        sf.solve(matrix, b, method=method, **settings), np.linalg.solve(matrix.toarray(), b), 1e-9
    )


def test_an_iteration_takes_a_guess_a_preconditioner_and_a_handle():
    matrix, b, done = poisson(6), dense(36), sf.Convergence()
    exact = np.linalg.solve(matrix.toarray(), b)
    sf.solve(matrix, b, "cg", guess=exact, convergence=done).numpy()
    assert (done.converged, done.iterations) == (True, 0)
    prepared = sf.precondition(matrix, "incomplete")
    sf.solve(
        matrix, b, "gmres", preconditioner=prepared, max_iterations=2, convergence=done
    ).numpy()
    assert (done.converged, done.iterations) == (False, 2)
    assert 1e-8 < done.residual < 0.5


def test_a_factor_outlives_its_matrix_and_takes_new_values():
    matrix, b = poisson(4), dense(16)
    expected = np.linalg.solve(matrix.toarray(), b)
    factor = sf.factor(matrix, method="cholesky")
    step = sf.jit(lambda b: sf.solve(factor, b))
    matrix.data[:], matrix.indices[:] = 0, 0
    assert_close(step(b), expected)
    factor.update(2 * poisson(4))
    assert_close(step(b), expected / 2)


def test_an_info_takes_the_codes():
    info = sf.Info()
    factors = sf.cholesky(np.stack([A, -A]), info=info).numpy()
    assert info.codes == [0, 1]
    assert np.isnan(factors[1]).all()


def test_eigsh_finds_the_ends_of_the_spectrum():
    matrix = poisson(7)
    values, vectors = sf.eigsh(matrix, 3, "smallest")
    assert_close(values, np.linalg.eigvalsh(matrix.toarray())[:3], 1e-7)
    assert_close(matrix @ vectors, (vectors * values).numpy(), 1e-6)


def test_gradients_are_lazy_and_have_their_operands_shapes():
    s, v = sf.tensor(S), sf.tensor(V)
    of_s, of_v = sf.grad(((s @ v) ** 2).sum(), s, v)
    assert_close(of_s.scipy(), 2 * np.outer(D @ V, V) * STORED)
    assert_close(of_v, 2 * D.T @ D @ V)
    assert_close(sf.vjp(sf.exp(X) + X, Y, [X])[0], (np.exp(X) + 1) * Y)
    assert_close(
        sf.jit(lambda x: sf.grad(sf.grad((x[1:] ** 3).sum(), x).sum(), x))(V),
        6 * V * (np.arange(6) > 0),
    )


def test_random_numbers_have_their_distributions():
    uniform, normal = sf.random((200, 100), 1).numpy(), sf.randn(20000, 1, "float32").numpy()
    assert abs(uniform.std() - 3**-0.5) < 0.02 and abs(uniform).max() <= 1
    assert abs(normal.std() - 1) < 0.03 and normal.dtype == np.float32


def test_dropout_draws_a_mask_for_each_run():
    def masks(rng):
        drop = sf.jit(lambda x: sf.dropout(x, 0.25, rng))
        return np.array([drop(np.ones(4000)) for _ in range(3)])

    drawn = masks(sf.Rng(1))
    assert set(drawn.flat) == {0, 4 / 3}
    assert abs((drawn == 0).mean() - 0.25) < 0.03
    assert len(np.unique(drawn, axis=0)) == 3
    assert (drawn == masks(sf.Rng(1))).all()


def test_sixteen_bits_are_storage():
    half = X.astype(np.float16)
    result = (sf.tensor(half) @ half.T).numpy()
    assert result.dtype == np.float16
    assert_close(result, half.astype(float) @ half.T.astype(float), 1e-3)
    assert (sf.tensor(half) + X.astype(np.float32)).dtype == np.float32
    assert sf.tensor([1 + 2**-10]).astype("bfloat16").numpy()[0] == 1


def test_files_go_both_ways(tmp_path):
    sf.write(tmp_path / "s.mtx", 2 * sf.tensor(S))
    assert_close(sf.read_sparse(tmp_path / "s.mtx"), 2 * D)
    sf.write(tmp_path / "b.npy", B)
    assert_close(np.load(tmp_path / "b.npy"), B)
    np.savez(tmp_path / "all.npz", x=X, b=B, ids=IDS)
    assert_close(sf.read_dense(tmp_path / "all.npz", "x", np.float32), X, 1e-6)
    assert_close(sf.read_batch(tmp_path / "all.npz", "b"), B)
    assert_close(sf.read_indices(tmp_path / "all.npz", "ids"), IDS)
    (tmp_path / "edges.txt").write_text("1 2\n")
    assert_close(
        sf.read_edge_list(tmp_path / "edges.txt", first_id=1, undirected=True), 1 - np.eye(2)
    )
