"""The Python side of the protocol that race.py describes."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Result = TypeVar("Result")


def serve(
    forms: Sequence[tuple[str, Callable[[], Result]]],
    to_numbers: Callable[[Result], NDArray[np.float64]],
) -> None:
    """Each form has a description, and a function that does the work and returns its result."""
    print("".join(f"{description}\n" for description, _ in forms), flush=True)
    results: dict[int, Result] = {}
    for line in sys.stdin:
        request, index = line.split()[0], int(line.split()[1])
        if request == "time":
            results.pop(index, None)  # frees its memory for this run to reuse
            start = time.perf_counter()
            results[index] = forms[index][1]()
            print(time.perf_counter() - start, flush=True)
        else:
            raw = to_numbers(results[index]).tobytes()
            print(len(raw), flush=True)
            sys.stdout.buffer.write(raw)
            sys.stdout.buffer.flush()
