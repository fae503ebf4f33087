"""Has the compiled library share PyTorch's OpenMP runtime, whichever is imported first.

Two runtimes would each keep threads spinning after their work, on the cores that the other needs.
PyTorch's wheels bring their own, so that is loaded first, without importing PyTorch.
"""

import ctypes
import importlib.util
import sys
from pathlib import Path


def load_runtime_of_pytorch() -> None:
    found = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    if found is None or found.origin is None:
        return
    for runtime in (Path(found.origin).parent / "lib").glob("libgomp*.so*"):
        ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL)


load_runtime_of_pytorch()
