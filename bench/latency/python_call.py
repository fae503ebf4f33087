"""Prints the seconds that a warm call of a jitted function takes, on arrays of 4 elements.

usage: python_call.py numpy|torch
"""

import importlib
import statistics
import sys
import timeit

import sparsefuse as sf


@sf.jit
def combination(a: sf.Tensor, b: sf.Tensor) -> sf.Tensor:
    return a + 2 * b


def main() -> None:
    library = importlib.import_module(sys.argv[1])
    a, b = library.asarray([1.0, 2.0, 3.0, 4.0]), library.asarray([5.0, 6.0, 7.0, 8.0])
    calls = 1000
    times = timeit.repeat(lambda: combination(a, b), number=calls, repeat=21)
    if combination(a, b).tolist() != (a + 2 * b).tolist():
        sys.exit("the result is wrong")
    print(statistics.median(times) / calls)


if __name__ == "__main__":
    main()
