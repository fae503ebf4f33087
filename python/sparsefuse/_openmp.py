"""Has the compiled library share PyTorch's OpenMP runtime, whichever is imported first.

Two runtimes would each keep threads spinning after their work, on the cores that the other needs.
Importing PyTorch offers its runtime to all later libraries. This does only that part of it.
"""

import ctypes
import importlib.util
import sys
from pathlib import Path

# Relative to site-packages: in PyTorch's wheels, in those repaired by auditwheel, and with conda.
_RUNTIMES = ("torch/lib/libgomp*.so*", "torch.libs/libgomp*.so*", "../../libgomp.so.1")


def _load_runtime_of_pytorch() -> None:
    found = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    if found is None or found.origin is None:
        return
    site_packages = Path(found.origin).parents[1]
    for pattern in _RUNTIMES:
        for runtime in site_packages.glob(pattern):
            ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL)
            return


_load_runtime_of_pytorch()
