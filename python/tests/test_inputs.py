"""The arrays that may come in, and the errors for those that may not."""

import pickle
import shutil
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from operands import assert_close, attention, definite, dense, poisson, sparse

import sparsefuse as sf

A, X, S = definite(3), dense(3, 4), sparse(3, 4)
x, s = sf.tensor(X), sf.tensor(S)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_array, scipy.sparse.csr_matrix])
def test_every_sparse_format_reads_alike(form, kind):
    given = kind(S).asformat(form)
    assert_close(sf.tensor(given) * X, S.toarray() * X)
    assert given.format == form


def test_unsorted_and_repeated_entries_are_added_up_in_a_copy():
    arrays = np.array([1.0, 2.0, 4.0]), np.array([2, 0, 2]), np.array([0, 3])
    given = scipy.sparse.csr_array(tuple(each.copy() for each in arrays), (1, 3))
    assert_close(sf.softmax(given), [[1 / (1 + np.exp(3)), 0, 1 / (1 + np.exp(-3))]])
    assert all(map(np.array_equal, (given.data, given.indices, given.indptr), arrays))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64])
def test_an_adjacency_matrix_may_hold_bools_or_integers(dtype):
    links, features = (S != 0).astype(dtype), dense(4, 2, dtype=np.float32)
    found, expected = (sf.tensor(links) @ features).numpy(), links.toarray() @ features
    assert found.dtype == expected.dtype
    assert_close(found, expected, 1e-6)
    assert sf.tensor(X.astype(np.float32)).mask(links).dtype == np.float32


@pytest.mark.parametrize(
    "given",
    [
        X.astype(">f8"),
        np.broadcast_to(X[0], X.shape),
        np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
        np.rec.fromarrays([X.astype("u1"), X])["f1"],
        X.tolist(),
        X > 0,
    ],
)
def test_any_array_of_real_numbers_will_do(given):
    assert_close(x * given, X * np.asarray(given))


def test_large_inputs_are_not_copied():
    a, b = poisson(300), dense(300 * 300, 8)[:, ::2]
    jitted = sf.jit(lambda a, b: (a @ b).sum())
    tracemalloc.start()
    try:
        assert_close(jitted(a, b), a.sum(0) @ b.sum(1), 1e-9)
        tracemalloc.reset_peak()
        jitted(a, b)
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


def malformed(column):
    matrix = S.copy()
    matrix.indices[0] = column
    return matrix


REFUSALS = """
ValueError  | x + X.T                                     | 3x4
ValueError  | x @ x                                       | inner sizes
ValueError  | x @ 2                                       | 1 or more dimensions
ValueError  | sf.tensor(dense(2, 3, 4)) + dense(3, 3, 4)  | cannot be broadcast
ValueError  | x.reshape(5, -1)                            | cannot take the shape
ValueError  | s.reshape(4, 3)                             | .dense()
ValueError  | x[:0].max()                                 | there is none
ValueError  | x[::0]                                      | step
ValueError  | bool(x)                                     | not one number
ValueError  | sf.tensor(dense(1, 1, 1, 1, 1))             | at most 4
ValueError  | sf.tensor([[1], [2, 3]])                    | inhomogeneous
ValueError  | sf.scatter_rows(x, [0, 0, 1], 2, "most")    | 'most' is none of
ValueError  | sf.dropout(x, 2, sf.Rng(0))                 | probability
ValueError  | sf.solve(A, X, tolerance=1e-3)              | direct
ValueError  | sf.solve(A, X, "qr")                        | 'qr' is none of
ValueError  | sf.grad(x, x)                               | one number
ValueError  | sf.grad(x.sum(), s)                         | does not read
ValueError  | sf.jit(lowering="fast")(abs)                | 'fast' is none of
ValueError  | sf.cholesky(-A).numpy()                     | not positive definite
ValueError  | sf.eval(sf.solve(A, X, "cg", max_iterations=1)) | did not converge
IndexError  | x.sum(2)                                    | axis 2
IndexError  | x[3]                                        | out of range
IndexError  | x[[0, 3]]                                   | index 3
IndexError  | x[[-4]]                                     | index -4
IndexError  | x[0, 0, 0]                                  | too many
IndexError  | x[[0], [1]]                                 | only one axis
IndexError  | x[x > 0]                                    | an index is
IndexError  | x[X[:, 0] > 0]                              | an index is
IndexError  | x[True]                                     | no indices
IndexError  | x[1.0]                                      | an index is
IndexError  | sf.scatter_rows(x, [0, -1, 1], 2)           | negative
IndexError  | sf.tensor(malformed(4))                     | 4
IndexError  | sf.tensor(malformed(-1))                    | -1
TypeError   | x + "1"                                     | str
TypeError   | x + None                                    | NoneType
TypeError   | x * 1j                                      | complex
TypeError   | x + X.astype(complex)                       | complex128
TypeError   | x + np.ma.masked_less(X, 0)                 | masked
TypeError   | x // 2                                      | floor
TypeError   | (x > 0) & (x < 1)                           | 1 or 0
TypeError   | ~x                                          | sparse mask
TypeError   | x.mask(X)                                   | must be sparse
TypeError   | x.astype(int)                               | int64
TypeError   | x.astype("nothing")                         | nothing
TypeError   | x.sum(0.5)                                  | whole number
TypeError   | x.sum(0, dtype=np.float32)                  | dtype
TypeError   | x.reshape(4, 3, order="F")                  | order
TypeError   | x.__setitem__(0, 1)                         | in place
TypeError   | np.cumsum(x)                                | numpy.cumsum
TypeError   | np.add(X, x, out=X)                         | numpy.add
TypeError   | sf.tensor(np.arange(3))                     | astype
TypeError   | sf.jit(lambda ids: ids + 1)(np.arange(3))   | astype
TypeError   | sf.jit(lambda x: object())(X)               | returns arrays
TypeError   | sf.take_rows(x, [0.5])                      | integers
TypeError   | sf.cholesky(sf.tensor(A).astype("float16")) | cholesky
TypeError   | sf.factor(sf.tensor(A).astype("float16"))   | float32
MemoryError | (sf.zeros((10**7, 1)) + sf.zeros(10**7)).numpy() | bytes
MemoryError | sf.jit(sf.exp, memory_limit=8)(X)           | limit is 8
OSError     | sf.read_sparse("nowhere.mtx")               | nowhere.mtx
Exception   | x.to("tpu")                                 | tpu
"""


@pytest.mark.parametrize("row", REFUSALS.strip().splitlines(), ids=lambda row: row[14:54].strip())
def test_an_error_is_ours_and_also_pythons(row):
    expected, text, cause = (part.strip() for part in row.split(" | "))
    with pytest.raises(eval(expected)) as raised:
        eval(text)
    assert isinstance(raised.value, sf.Error)
    assert cause in str(raised.value)


def test_errors_name_arguments_and_carry_their_numbers():
    with pytest.raises(sf.ShapeError, match="left is 3x4 and right is 3x4"):
        sf.jit(lambda left, right: left @ right)(X, X)
    with pytest.raises(sf.FactorizationError) as raised:
        sf.cholesky(np.stack([np.eye(2), np.diag([1.0, -1.0])])).numpy()
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.index, error.infos) == (1, [0, 2])


def test_a_long_chain_is_written_run_and_freed():
    total = x
    for _ in range(3000):
        total = total + 1
    assert_close(sf.eval(total, lowering="library"), X + 3000, 1e-9)


def test_things_print_as_what_they_are():
    assert repr(s) == "<sparsefuse.Tensor: sparse float64 of shape (3, 4)>"
    assert repr(x @ x.T) == "<sparsefuse.Tensor: dense float64 of shape (3, 3), lazy: matmul>"


def test_a_plan_is_text_data_and_a_drawing():
    q = dense(3, 2)
    report = sf.jit(attention, lowering="jit").explain(q, q, q, sparse(3, 3))
    assert [step.name for step in report.steps] == ["sddmm+softmax+spmm"]
    assert "softmax((q * " in str(report)
    page = sf.explain(x.named("<b>") + 1)._repr_html_()
    assert "&lt;b&gt;" in page and "<b>" not in page
    assert ("<svg" in page) == (shutil.which("dot") is not None)


@pytest.mark.parametrize(
    "text",
    [
        "x * kept[:, None]",
        "x * kept.reshape(3, 1)",
        "edges.T @ x",
        "edges[:2] @ x",
        "x / ids[0][:, None]",
        "x[ids.T]",
        "x[ids.reshape(3, -1)]",
        "x[ids.flatten()[: ids.max()]]",
        "x[ids.min() : ids[0, 0]]",
        "ids[0][ids]",
        "ids[:, ids[1] ]",
        "ids[1, None, [-1, 0]]",
        "np.ones(3) * ids.astype(float)",
        "np.hstack(x)",
        "np.vstack(x[:, None])",
    ],
)
def test_bools_and_integers_are_rearranged_as_in_numpy(text):
    function = eval(f"lambda x, kept, edges, ids: {text}")
    x, kept, ids = X.astype(np.float32), np.array([1, 0, 1], bool), np.array([[2, 1, 1], [1, 2, 2]])
    edges = sparse(3, 3) != 0
    expected = function(x, kept, edges.toarray(), ids)
    found = sf.jit(function, lowering="library")(x, kept, edges, ids)
    assert found.dtype == expected.dtype
    assert_close(found, expected, 1e-6)


def test_integers_are_checked_where_they_index_integers():
    with pytest.raises(sf.IndexError, match="out of range"):
        sf.Indices([1, 2])[[0, 2]]
    with pytest.raises(sf.TypeError, match="astype"):
        np.sqrt(sf.Indices([1, 2]))


@pytest.mark.parametrize("form", ["csr", "coo", "dia"])
def test_a_product_with_scipy_s_array_on_the_left_stays_lazy(form):
    loss = (S.asformat(form) * x).sum() + (x * x).sum()
    assert_close(sf.grad(loss, x), S.toarray() + 2 * X)


def test_an_input_that_is_copied_is_still_one_variable():
    listed, crossed = S.tocoo(), dense(2, 3, 2, 2).swapaxes(0, 1)
    assert_close(sf.grad(sf.hadamard(listed, listed).sum(), listed), 2 * S.toarray())
    assert_close(sf.grad(sf.hadamard(crossed, crossed).sum(), crossed), 2 * crossed)


@pytest.mark.parametrize(("place", "offset"), [(0, 1), (1, -5), (1, 10**6), (-1, 10**6)])
def test_the_offsets_of_a_csc_matrix_are_checked(place, offset):
    malformed = S.tocsc()
    malformed.indptr[place] = offset
    with pytest.raises(sf.IndexError, match="offset"):
        sf.tensor(malformed)
