"""Uses an installed package, in an environment that has nothing but what pip brought with it."""

import argparse
import importlib.metadata
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

# What every manylinux system has, of the libraries that the package links.
MANYLINUX = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z)\.so")


def loaded_libraries() -> set[Path]:
    maps = Path("/proc/self/maps").read_text()
    return {Path(name) for name in re.findall(r"/\S+\.so[.\d]*$", maps, re.MULTILINE)}


def check_contents(version: str) -> None:
    import sparsefuse as sf

    installed = importlib.metadata.distribution("sparsefuse")
    assert sf.__version__ == installed.version == version
    assert [each for each in installed.requires or () if "extra" not in each] == ["numpy>=2"]
    files = {str(file) for file in installed.files or ()}
    assert {"sparsefuse/py.typed", "sparsefuse/_core.pyi"} <= files
    expected = r"sparsefuse(-.*\.dist-info/.*|\.libs/.*|/(__pycache__/)?[^/]*\.(py[ci]?|typed|so))"
    strays = [file for file in files if not re.fullmatch(expected, file)]
    assert not strays, strays


def check_results(has_compiler: bool) -> None:
    """A fused kernel, BLAS, LAPACK, AMD and an archive: each needs another library."""
    import sparsefuse as sf

    n = 2000
    x = np.random.default_rng(0).standard_normal((n, 64))
    band = np.triu(np.tril(np.ones((n, n)), 20), -20)
    s = sf.prune(band)

    attention = sf.jit(lambda x, s: sf.softmax((x @ x.T / 8).mask(s)) @ x)
    weights = np.exp(x @ x.T / 8) * band
    expected = weights / weights.sum(1, keepdims=True) @ x
    np.testing.assert_allclose(np.asarray(attention(x, s)), expected, atol=1e-11)
    assert (sf.stats().kernels_compiled > 0) == has_compiler

    gram = sf.tensor(x).T @ x
    np.testing.assert_allclose(x.T @ x @ sf.solve(gram, x[0]).numpy(), x[0], atol=1e-11)
    definite = band + 50 * np.eye(n)
    solution = sf.solve(sf.prune(definite), x[:, 0], method="cholesky")
    np.testing.assert_allclose(definite @ solution.numpy(), x[:, 0], atol=1e-11)

    with tempfile.TemporaryDirectory() as folder:
        sf.write(f"{folder}/band.npz", s)
        np.testing.assert_array_equal(sf.read_sparse(f"{folder}/band.npz").dense().numpy(), band)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("version")
    parser.add_argument("--self-contained", action="store_true")
    given = parser.parse_args()

    before = loaded_libraries()
    check_contents(given.version)
    added = loaded_libraries() - before
    assert not any("libsparsefuse" in library.name for library in added)
    if given.self_contained:
        assert not any(map(shutil.which, ["c++", "g++", "clang++"]))
        assert any("openblas" in library.name for library in added)
        for library in added:
            is_pythons = "lib-dynload" in library.parts
            assert is_pythons or library.is_relative_to(sys.prefix) or MANYLINUX.match(library.name)
    check_results(has_compiler=not given.self_contained)


if __name__ == "__main__":
    main()
