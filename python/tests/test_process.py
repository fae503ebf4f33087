"""Sharing a process with NumPy, SciPy and PyTorch. Each test starts a process of its own."""

import importlib.util
import os
import subprocess
import sys
import textwrap

import pytest

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
in_both_orders = pytest.mark.parametrize(
    "imports", ["import torch, sparsefuse", "import sparsefuse, torch"]
)

# Both are large enough for every thread.
WORK = """
import os
import numpy as np
import sparsefuse as sf

x = np.random.default_rng(0).standard_normal((400, 400))
row_sums = sf.jit(lambda x: sf.exp(x).sum(axis=1))
residual = sf.jit(lambda x: x @ sf.solve(x, x.T) - x.T)

def use_kernel_and_blas(*_):
    np.testing.assert_allclose(row_sums(x), np.exp(x).sum(axis=1))
    assert abs(residual(x)).max() < 1e-8
    return os.getpid()
"""


def run(*scripts):
    """Returns what they print. A crash, a hang or a word on stderr fails."""
    finished = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", "\n".join(map(textwrap.dedent, scripts))],
        env={**os.environ, "OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout.split()


def test_numpy_alone_imports_neither_torch_nor_scipy():
    imported = run(WORK, "use_kernel_and_blas(); import sys; print(*sys.modules)")
    assert "sparsefuse" in imported
    assert not {"torch", "scipy"} & set(imported)


@pytest.mark.parametrize(
    ("settings", "spins"),
    [({}, 4000), ({"GOMP_SPINCOUNT": "77"}, 77), ({"OMP_WAIT_POLICY": "passive"}, 0)],
)
def test_idle_threads_spin_briefly_unless_the_user_chooses(settings, spins):
    script = "import os, sparsefuse; print(os.environ.get('GOMP_SPINCOUNT', ''), end='')"
    inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    finished = subprocess.run(
        [sys.executable, "-c", script],
        env={**inherited, **settings, "OMP_DISPLAY_ENV": "verbose"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert finished.stdout == settings.get("GOMP_SPINCOUNT", "")
    if "GOMP_SPINCOUNT" not in finished.stderr:
        pytest.skip("the OpenMP runtime is not GCC's")
    assert f"GOMP_SPINCOUNT = '{spins}'" in finished.stderr


@needs_torch
@in_both_orders
def test_pytorch_has_the_same_threads(imports):
    script = """
    def threads():
        return set(os.listdir("/proc/self/task"))

    torch.set_num_threads(3)
    assert sf.num_threads() == 3
    row_sums(x[:2])
    before = threads()
    row_sums(np.tile(x, (10, 1)))
    team = threads() - before
    assert len(team) == 2
    torch.ones(2**20).exp()
    assert threads() - before == team

    use_kernel_and_blas()
    assert len(threads() - before) <= 2
    assert torch.get_num_threads() == 3
    """
    run(imports, WORK, script)


def test_numpy_and_scipy_keep_their_own_blas():
    script = """
    import hashlib, numpy, scipy.linalg
    a = numpy.random.default_rng(0).standard_normal((300, 300))
    for result in a @ a, numpy.linalg.inv(a), scipy.linalg.lu_factor(a)[0]:
        print(hashlib.sha1(result.tobytes()).hexdigest())
    """
    assert run("import sparsefuse", WORK, "use_kernel_and_blas()", script) == run(script)


@needs_torch
@in_both_orders
def test_every_blas_is_right_in_turn_and_in_forked_workers(imports):
    script = """
    import scipy.linalg

    for _ in range(2):
        use_kernel_and_blas()
        t = torch.from_numpy(x)
        assert (t @ torch.linalg.solve(t, t.T) - t.T).abs().max() < 1e-8
        assert abs(x @ scipy.linalg.solve(x, x.T) - x.T).max() < 1e-8

    loader = torch.utils.data.DataLoader(
        range(2), num_workers=2, collate_fn=use_kernel_and_blas, multiprocessing_context="fork"
    )
    assert len({use_kernel_and_blas(), *loader}) == 3
    """
    run(imports, WORK, script)


def test_a_fork_works_while_another_thread_computes():
    script = """
    import multiprocessing, threading

    forked = threading.Event()

    def compute():
        while not forked.is_set():
            residual(x)
            sf.solve(sf.tensor(x) @ x.T, x[0], "cg", convergence=sf.Convergence()).numpy()

    use_kernel_and_blas()
    threading.Thread(target=compute).start()
    try:
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(target=use_kernel_and_blas)
            child.start()
            child.join()
            assert child.exitcode == 0
    finally:
        forked.set()
    """
    run(WORK, script)


def test_a_handler_at_exit_can_compute():
    script = "import atexit; atexit.register(lambda: print(use_kernel_and_blas() > 0))"
    assert run(script, WORK, "use_kernel_and_blas()") == ["True"]


@pytest.mark.parametrize(
    "call",
    [
        "row_sums(x)",
        "residual(x)",
        "sf.solve(x, x[0], 'cg', max_iterations=10**9, convergence=sf.Convergence()).numpy()",
    ],
    ids=["kernel", "blas", "long_solve"],
)
def test_exit_is_clean_while_a_daemon_thread_computes(call):
    script = f"""
    import threading, time

    def compute():
        while True:
            {call}

    use_kernel_and_blas()
    threading.Thread(target=compute, daemon=True).start()
    time.sleep(0.5)
    """
    run(WORK, script)
