"""Loads the compiled library so that its threads get along with those of PyTorch and NumPy.

Idle threads spin for a while, on the cores that another library's threads may need next.
"""

import contextlib
import ctypes
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# Relative to site-packages: in PyTorch's wheels, in those repaired by auditwheel, and with conda.
_RUNTIMES = ("torch/lib/libgomp*.so*", "torch.libs/libgomp*.so*", "../../libgomp.so.1")
# About 0.1 ms, which bridges the gap between two calls. The default is a hundred times as long.
_SPINS = "4000"


def _load_runtime_of_pytorch() -> None:
    """Importing PyTorch offers its runtime to all later libraries. This does only that part."""
    found = None if "torch" in sys.modules else importlib.util.find_spec("torch")
    if found is None or found.origin is None:
        return
    site_packages = Path(found.origin).parents[1]
    for pattern in _RUNTIMES:
        for runtime in site_packages.glob(pattern):
            ctypes.CDLL(str(runtime), ctypes.RTLD_GLOBAL)
            return


@contextlib.contextmanager
def _spinning_briefly() -> Iterator[None]:
    """NumPy's BLAS has threads of its own. GCC's runtime reads this setting as it loads."""
    if "GOMP_SPINCOUNT" in os.environ or "OMP_WAIT_POLICY" in os.environ:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = _SPINS
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]


with _spinning_briefly():
    _load_runtime_of_pytorch()
    importlib.import_module("._core", __package__)
