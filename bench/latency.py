"""How long SparseFuse makes people wait: compiling, planning, and evaluating next to nothing.

To add a measurement, add a function here and name it in LATENCIES.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from race import BenchError

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Latency:
    what: str
    seconds: float
    limit: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Setting:
    probe: Path
    environment: dict[str, str]
    peers: Path | None
    repeats: int

    def run_probe(self, *arguments: str, **environment: str) -> tuple[float, int]:
        """The seconds that a new process reports, and how many kernels it compiled."""
        command = [str(self.probe), *arguments]
        output = subprocess.check_output(command, env=self.environment | environment, text=True)
        seconds, kernels = output.split()
        return float(seconds), int(kernels)

    def median_probe(self, *arguments: str) -> float:
        return statistics.median(self.run_probe(*arguments)[0] for _ in range(self.repeats))


def first_compile(setting: Setting) -> Iterator[Latency]:
    data = os.environ.get("SPARSEFUSE_TEST_DATA")
    graph = [str(Path(data, "graphs", "wiki-Vote-undirected.mtx"))] if data else []
    note = "on wiki-Vote" if data else "on a generated graph of about wiki-Vote's size"
    cold: list[float] = []
    warm: list[float] = []
    for _ in range(setting.repeats):
        with tempfile.TemporaryDirectory() as cache:
            for times, should_compile in ((cold, True), (warm, False)):
                seconds, kernels = setting.run_probe("compile", *graph, SPARSEFUSE_CACHE_DIR=cache)
                if (kernels > 0) != should_compile:
                    state = "cold" if should_compile else "warm"
                    raise BenchError(f"{kernels} kernels were compiled with a {state} cache")
                times.append(seconds)
    yield Latency("attention, cold cache", statistics.median(cold), 0.6, note)
    yield Latency("attention, warm cache", statistics.median(warm), 20e-3, note)


def first_training_step(setting: Setting) -> Iterator[Latency]:
    runs = []
    for _ in range(setting.repeats):
        with tempfile.TemporaryDirectory() as cache:
            runs.append(setting.run_probe("compile-gat", SPARSEFUSE_CACHE_DIR=cache))
    seconds, kernels = statistics.median_low(runs)
    yield Latency("a GAT step, cold cache", seconds, None, f"{kernels} kernels")


def mini_batches(setting: Setting) -> Iterator[Latency]:
    compiling, running = (setting.median_probe("batches", part) for part in ("compile", "run"))
    yield Latency("GraphSAGE epoch, run", running)
    yield Latency("its calls of compile", compiling, running / 4)


def tiny_eval(setting: Setting) -> Iterator[Latency]:
    yield Latency("a + 2 * b, 4 elements", setting.median_probe("eval"), 5e-6)


def python_call(setting: Setting) -> Iterator[Latency]:
    if not setting.peers:
        return
    command = [str(setting.peers / "bin/python"), str(HERE / "latency/python_call.py")]
    for library, module, limit in (("NumPy", "numpy", 30e-6), ("PyTorch", "torch", 30e-6)):
        seconds = statistics.median(
            float(subprocess.check_output([*command, module], env=setting.environment))
            for _ in range(setting.repeats)
        )
        yield Latency("a + 2 * b, 4 elements", seconds, limit, f"sf.jit, on {library}")


def planning(setting: Setting) -> Iterator[Latency]:
    small, large = (setting.median_probe("plan", nodes) for nodes in ("1000", "10000"))
    yield Latency("1,000 nodes", small)
    yield Latency("10,000 nodes", large, 10, f"{large / small:.1f} times as long")


def seconds_to_build(source: str, include: Path) -> float:
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-DNDEBUG", f"-I{include}"]
    with tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        subprocess.run([*command, "-c", HERE / "latency" / source], cwd=scratch, check=True)
        return time.perf_counter() - start


def build_time(setting: Setting) -> Iterator[Latency]:
    ours, eigen = [], []
    for _ in range(setting.repeats):
        ours.append(seconds_to_build("readme_example.cpp", HERE.parent / "include"))
        if setting.peers:
            eigen.append(seconds_to_build("eigen_product.cpp", setting.peers / "include/eigen3"))
    limit = statistics.median(eigen) if eigen else None
    yield Latency("the README's example", statistics.median(ours), limit, "at -O2")
    if limit:
        yield Latency("an Eigen sparse product", limit, None, "at -O2")


LATENCIES: dict[str, Callable[[Setting], Iterator[Latency]]] = {
    "latency-compile": first_compile,
    "latency-gat": first_training_step,
    "latency-batches": mini_batches,
    "latency-eval": tiny_eval,
    "latency-python-call": python_call,
    "latency-plan": planning,
    "latency-build": build_time,
}
