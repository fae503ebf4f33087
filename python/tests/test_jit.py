"""A function is traced once, and still follows everything that changes."""

import collections
import gc
import pickle
import signal
import threading
import time
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from operands import assert_close, attention, attention_by_numpy, dense, poisson, sparse

import sparsefuse as sf


def counted(function):
    """The jitted function, and a list with an item for each of its traces."""
    traces = []

    def traced(*args, **keywords):
        traces.append(None)
        return function(*args, **keywords)

    return sf.jit(traced), traces


def attention_operands(n, seed=0):
    return *(dense(n, 4, seed=seed + each) for each in range(3)), sparse(n, n, seed, 5 / n)


def test_one_trace_and_one_plan_serve_new_data_sizes_and_patterns():
    jitted, traces = counted(attention)
    jitted(*attention_operands(110))
    plans = sf.stats().plans_built
    for seed, n in enumerate((110, 110, 115, 120)):
        operands = attention_operands(n, seed)
        assert_close(jitted(*operands), attention_by_numpy(*operands))
    assert (len(traces), sf.stats().plans_built) == (1, plans)


def test_one_trace_serves_other_types_and_dimensions():
    jitted, traces = counted(lambda x: x.mean(-1) * 2)
    for x in (dense(3), dense(2, 3, dtype=np.float32), dense(2, 3, 4)):
        assert jitted(x).dtype == x.dtype
        assert_close(jitted(x), x.mean(-1) * 2, 1e-6)
    assert len(traces) == 1


@pytest.mark.parametrize(
    "read",
    [
        lambda x: x.shape[0],
        lambda x: len(x),
        lambda x: x.size,
        lambda x: x.ndim,
        lambda x: x.dtype.itemsize,
        lambda x: sum(1 for _ in x),
        lambda x: (x @ x.T).shape[:1] == (2,),
    ],
)
def test_a_function_that_reads_a_fact_is_traced_for_each_value_of_it(read):
    jitted, traces = counted(lambda x: x * read(x))
    inputs = (dense(2, 3), dense(4, dtype=np.float32))
    for x in inputs * 3:
        assert_close(jitted(x), x * read(x), 1e-6)
    assert len(traces) == 2


def test_the_entries_of_a_pattern_are_such_a_fact():
    jitted = sf.jit(lambda s: s.sum() / s.nnz)
    for seed in range(3):
        assert_close(jitted(sparse(5, 5, seed)), sparse(5, 5, seed).data.mean())


def test_numbers_and_settings_are_followed():
    jitted = sf.jit(lambda x, scale, axis=0: x.sum(axis) / scale)
    x = dense(3, 3)
    for scale in (2, 2.5, np.float32(3), -0.0, 0.0, True):
        with np.errstate(divide="ignore"):
            assert_close(jitted(x, scale), x.sum(0) / scale)
            assert_close(jitted(x, scale=scale, axis=1), x.sum(1) / scale)


def test_one_of_our_functions_is_a_setting():
    jitted, traces = counted(lambda x, activation: activation(x))
    for name in ("tanh", "exp") * 2:
        assert_close(jitted(dense(3), getattr(sf, name)), getattr(np, name)(dense(3)))
    assert len(traces) == 2


SCALE = 2.0


def scaled(x):
    return x * SCALE


def test_what_a_function_reads_beside_its_arguments_is_followed(monkeypatch):
    class Settings:
        power = 2

        @property
        def shift(self):
            return self.hidden

    shift, table, settings, weights = 1.0, {"gain": [1.0]}, Settings(), dense(3)
    settings.hidden = 0.5

    def plain(x):
        return (scaled(x) + shift + settings.shift) ** settings.power * table["gain"][0] * weights

    jitted, traces = counted(plain)
    x = dense(3, seed=1)

    def check(expected_traces):
        for _ in range(2):
            assert_close(jitted(x), plain(x))
        assert len(traces) == expected_traces

    check(1)
    weights *= 2
    check(2)
    weights = dense(3, seed=2)
    check(3)
    shift = 3.0
    check(4)
    table["gain"][0] = 4.0
    check(5)
    settings.hidden = 5.0
    check(6)
    Settings.power = 3
    check(7)
    settings.power = 4
    check(8)
    monkeypatch.setitem(globals(), "SCALE", 7.0)
    check(9)


@pytest.mark.parametrize(
    ("reading", "change"),
    [
        ("history[-1]", "history.append(2)"),
        ("sum(vars(settings).values())", "settings.other = 2"),
        ("getattr(settings, name)", "settings.gain = 2"),
        ("look_up(name)", "table[name] = 2"),
        ("chained[name]", "table[name] = 2"),
        ("proxy[name]", "table[name] = 2"),
        ("wrapped[name]", "wrapped[name] = 2"),
    ],
)
def test_what_a_function_reads_through_a_library_is_followed(reading, change):
    table = {"gain": 1}
    variables = {
        "name": "gain",
        "table": table,
        "history": collections.deque([1]),
        "settings": types.SimpleNamespace(**table),
        "look_up": table.get,
        "chained": collections.ChainMap(table),
        "proxy": types.MappingProxyType(table),
        "wrapped": collections.UserDict(table),
    }
    jitted, traces = counted(eval(f"lambda x: x * {reading}", variables))
    for _ in range(2):
        assert_close(jitted(np.ones(1)), [1])
    assert len(traces) == 1
    exec(change, variables)
    assert_close(jitted(np.ones(1)), [eval(reading, variables)])
    assert eval(reading, variables) != 1


def test_what_cannot_be_replayed_runs_each_time():
    weights = dense(3, 3)
    layer = types.SimpleNamespace(scale=2.0)
    functions = [
        lambda x, _: x @ (weights + 1),
        lambda x, _: x * weights.sum(),
        lambda x, _: x @ weights * weights.max(),
        lambda x, _: x if x.sum() > 0 else -x,
        lambda x, of: x * of.scale,
    ]
    for function in functions:
        jitted = sf.jit(function)
        for sign in (1, -1, 1):
            weights += 1
            layer.scale += 1
            x, second = sign * np.ones(3), layer if function is functions[-1] else None
            assert_close(jitted(x, second), function(x, second))


def test_operations_that_run_at_once_run_in_each_call():
    jitted, traces = counted(lambda x: (x.mask(sf.row_topk(x, 1)) + sf.ones(3), sf.row_argmax(x)))
    for seed in range(3):
        x = dense(4, 3, seed=seed)
        largest, columns = jitted(x)
        assert_close(largest, x * (x == x.max(1, keepdims=True)) + 1)
        assert_close(columns, x.argmax(1))
    assert len(traces) == 1


def test_a_gradient_through_numpy_s_own_product_is_refused():
    a = dense(3, 3)
    with pytest.raises(sf.GradientError, match="lost"):
        sf.jit(lambda x: sf.grad((a.dot(x) * x).sum(), x))(dense(3))


def test_arguments_may_share_memory_or_not():
    jitted = sf.jit(lambda a, b: a @ b.T - a + sf.grad((a * a * b).sum(), a))
    x, y = dense(4, 4), dense(4, 4, seed=1)
    for a, b in ((x, x), (x, y), (x, x.T), (x[:3, :3], x[1:, 1:]), (y, y)):
        assert_close(jitted(a, b), a @ b.T - a + 2 * a * b)


def changes_in_place():
    def values(s):
        s.data *= 2

    def columns(s):
        s.indices[:] = s.shape[1] - 1 - s.indices

    def offsets(s):
        s.data[::2] = 0
        s.eliminate_zeros()

    def arrays(s):
        s.setdiag(1)

    def shape(s):
        s.resize(6, 6)
        s.resize(8, 8)

    return [values, columns, offsets, arrays, shape]


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("change", changes_in_place())
def test_a_matrix_that_is_changed_in_place_is_followed(change):
    s, x = sparse(8, 8), dense(8, 2)

    def formula(s, x):
        return (s + s.T) @ x

    jitted, lazy = sf.jit(formula), formula(sf.tensor(s), x)
    jitted(s, x), lazy.numpy()
    change(s)
    assert_close(jitted(s, x), formula(s.toarray(), x))
    assert_close(lazy, formula(s.toarray(), x))


def test_what_is_written_after_such_a_change_sees_the_new_pattern():
    s = sparse(8, 8)
    lazy = 2 * sf.tensor(s)
    s.data[::2] = 0
    s.eliminate_zeros()
    assert lazy.values().shape == lazy.col_indices().shape == (s.nnz,)
    assert_close(lazy.with_values(s.data), s.toarray())


def test_the_values_of_a_dropout_have_its_mask():
    dropped = sf.dropout(sparse(8, 8).tocoo(), 0.5, sf.Rng(1))
    matrix, values = sf.eval(dropped, dropped.values())
    assert_close(values, matrix.data)


def test_copies_of_inputs_last_as_long_as_they_are_read():
    # They are large enough for freed memory to go back to the system.
    n = 5_000_000
    columns = sf.jit(lambda kept: sf.row_argmax(kept[None]), lowering="library")
    assert_close(columns(np.arange(n) == 7), [7])
    s = sparse(300, 300)
    expected, s.indices = s.indices, np.repeat(s.indices, 2)[::2]
    assert_close(sf.jit(lambda s: s.col_indices())(s), expected)


def test_indices_that_are_changed_in_place_are_followed():
    @sf.jit
    def messages(x, edges):
        source, target = edges
        return sf.scatter_rows(x[source], target, 3)

    x, edges = dense(3, 2), np.array([[0, 1, -1], [2, 2, 0]])
    assert_close(messages(x, edges), np.array([x[2], [0, 0], x[0] + x[1]]))
    edges[:, 0] = 1
    assert_close(messages(x, edges), np.array([x[2], x[1], x[1]]))
    x = dense(4, 2)
    assert_close(messages(x, edges), np.array([x[3], x[1], x[1]]))


def test_each_result_is_its_own():
    jitted = sf.jit(lambda x, s: {"same": (x, x), "sparse": [s, 2 * s], "setting": None})
    x, s = dense(3), sparse(3, 3)
    first = jitted(x, s)
    for array in (*first["same"], first["sparse"][0].data, first["sparse"][1].indices):
        array[:] = 0
    second = jitted(x, s)
    assert not np.shares_memory(*second["same"])
    assert_close(second["same"][0], dense(3))
    assert_close(second["sparse"][1], 2 * sparse(3, 3).toarray())
    assert second["setting"] is None


def test_results_are_of_the_kinds_that_came_in():
    twice = sf.jit(lambda a: 2 * a)
    assert type(twice(sparse(2, 2))) is scipy.sparse.csr_array
    assert type(twice(scipy.sparse.coo_matrix(np.eye(2)))) is scipy.sparse.csr_matrix
    assert type(twice(np.array(1, np.float32))) is np.float32
    assert type(twice(sf.tensor([1, 2]))) is sf.Tensor
    assert_close(sf.jit(lambda a, x: twice(a) @ x)(sf.identity(2), np.ones(2)), [2, 2])


def test_inputs_are_let_go_after_a_call_and_kept_by_an_expression():
    operands = attention_operands(10)
    expected = attention_by_numpy(*operands)
    watched = [weakref.ref(each) for each in (*operands, operands[3].data, operands[3].indices)]
    jitted = sf.jit(attention)
    gc.disable()
    try:
        jitted(*operands), jitted(*operands), jitted.explain(*operands)
        lazy = attention(*map(sf.tensor, operands))
        del operands
        assert all(each() is not None for each in watched)
        assert_close(lazy, expected)
        del lazy
        assert all(each() is None for each in watched)
    finally:
        gc.enable()


def test_a_method_may_be_jitted_and_a_function_pickled():
    class Layer:
        scale = 2

        @sf.jit
        def forward(self, x):
            return x * self.scale

    layer = Layer()
    for layer.scale in (2, 3):
        assert_close(layer.forward(np.ones(2)), [layer.scale] * 2)
    assert "x * 3" in str(layer.forward.explain(np.ones(2)))
    assert pickle.loads(pickle.dumps(doubled)) is doubled
    assert (doubled.__name__, doubled.__doc__) == ("doubled", "Twice as much.")


@sf.jit
def doubled(x):
    """Twice as much."""
    return 2 * x


def test_threads_share_a_function():
    jitted, traces = counted(attention)

    def work(seed):
        operands = attention_operands(20 + seed % 5, seed)
        assert_close(jitted(*operands), attention_by_numpy(*operands))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))
    assert len(traces) == 1


@sf.jit(lowering="library")
def endless_solve(a, b):
    return sf.solve(a, b, "gmres", restart=1, tolerance=0, max_iterations=10**9)


def test_other_threads_run_during_a_solve_and_ctrl_c_ends_it():
    a, b = poisson(300), dense(300 * 300)
    solving = threading.Event()

    def interrupt():
        solving.wait()
        time.sleep(0.5)  # after which it needs the interpreter's lock
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            solving.set()
            endless_solve(a, b)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert raised.traceback[-1].name == "run"
    assert_close(sf.solve(poisson(2), np.ones(4), "cg"), np.full(4, 0.5))
