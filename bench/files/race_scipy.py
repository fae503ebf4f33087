"""Races read_sparse against SciPy's mmread and tocsr, on Matrix Market files that SciPy wrote.

Each read is timed inside a new process, from a file in the page cache. The two alternate, and the
best time of each is reported.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy


def read_with_scipy(path: str) -> None:
    """Prints what read_file.cpp does."""
    mmread = scipy.io.mmread  # loads the module, as the next line does its compiled part
    scipy.io.mminfo(path)
    start = time.perf_counter()
    matrix = mmread(path, spmatrix=False).tocsr()
    seconds = time.perf_counter() - start
    entries = matrix.tocoo()
    print(seconds, matrix.nnz, np.abs(entries.data) @ (entries.row + 2.0 * entries.col))


def write_inputs(path: Path, count: int) -> Iterator[str]:
    """Writes each input to `path` in turn, and yields its description."""
    size = count // 10
    random = np.random.default_rng(1)
    rows, cols = np.divmod(random.choice(size * size, count, replace=False), size)
    values = random.uniform(-1, 1, count)
    shuffled = scipy.sparse.coo_array((values, (rows, cols)), shape=(size, size))
    by_columns = shuffled.tocsc()
    for description, matrix, options in (
        ("real, by rows", shuffled.tocsr(), {}),
        ("real, by columns", by_columns, {}),
        ("real, shuffled", shuffled, {}),
        ("pattern, by columns", by_columns, {"field": "pattern"}),
    ):
        scipy.io.mmwrite(path, matrix, **options)
        yield description


def race(commands: list[list[str]], rounds: int) -> list[float]:
    """The best time of each command. They must agree on what they read."""
    results = np.array(
        [
            [[float(word) for word in subprocess.check_output(each).split()] for each in commands]
            for _ in range(rounds)
        ]
    )
    if not np.allclose(results[:, :, 1:], results[0, 0, 1:], rtol=1e-9, atol=0):
        sys.exit(f"the readers disagree:\n{results}")
    return [float(seconds) for seconds in results[:, :, 0].min(axis=0)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", nargs="?", default="build/release/bench/read_file")
    parser.add_argument("--entries", type=int, default=10_000_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scipy-reads", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.scipy_reads:
        read_with_scipy(arguments.scipy_reads)
        return

    print(f"| File | MB | SciPy {scipy.__version__}, s | SparseFuse, s | Ratio |")
    print("| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.mtx")
        peer = [sys.executable, __file__, "--scipy-reads", str(path)]
        for description in write_inputs(path, arguments.entries):
            theirs, ours = race([peer, [arguments.program, str(path)]], arguments.rounds)
            figures = f"{theirs:.2f} | {ours:.2f} | {theirs / ours:.1f}x"
            print(f"| {description} | {path.stat().st_size / 1e6:.0f} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
