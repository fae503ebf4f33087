"""Writes the files of this folder with NumPy, SciPy, safetensors and GNU tar, for the tests."""

import gzip
import subprocess
import tempfile
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors.numpy
import scipy

HERE = Path(__file__).resolve().parent
MATRIX = np.array([[0, 1.5, 0], [-2, 0, 4]])

np.save(HERE / "matrix.npy", MATRIX)
np.save(HERE / "fortran_big_endian.npy", np.asfortranarray([[1, 2, 3], [4, 5, 6]], ">i2"))
np.savez_compressed(HERE / "two_arrays.npz", zeros=np.zeros(1000), second=[7, 8, 9])
scipy.sparse.save_npz(HERE / "csr.npz", scipy.sparse.csr_array(MATRIX))
scipy.sparse.save_npz(HERE / "csc.npz", scipy.sparse.csc_matrix(MATRIX, dtype="f4"))
scipy.sparse.save_npz(HERE / "coo.npz", scipy.sparse.coo_array(MATRIX), compressed=False)
scipy.sparse.save_npz(HERE / "dia.npz", 2 * scipy.sparse.eye(4, 6, k=1))
COUNTING = np.arange(1, 25).reshape(4, 6)
scipy.sparse.save_npz(HERE / "bsr.npz", scipy.sparse.bsr_array(COUNTING, blocksize=(2, 2)))
blocks = scipy.sparse.bsr_array(COUNTING, blocksize=(2, 3), dtype="f4")
blocks.data = np.asfortranarray(blocks.data)
scipy.sparse.save_npz(HERE / "bsr_fortran.npz", blocks)
TENSORS = {
    "f64": MATRIX,
    "f32": MATRIX.astype("f4"),
    "f16": MATRIX.astype("f2"),
    "layer.0.bf16": MATRIX.astype(ml_dtypes.bfloat16),
    "counting": np.arange(8).reshape(2, 2, 2),
    "flags": np.array([True, False]),
    "empty": np.zeros((0, 3)),
}
safetensors.numpy.save_file(TENSORS, HERE / "tensors.safetensors", {"format": "np"})

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch, "small")
    folder.mkdir()
    scipy.io.mmwrite(folder / "small.mtx", scipy.sparse.coo_array(MATRIX))
    scipy.io.mmwrite(folder / "small_b.mtx", np.ones((2, 1)))
    (HERE / "small.mtx.gz").write_bytes(gzip.compress((folder / "small.mtx").read_bytes(), mtime=0))
    tar = ["tar", "--owner=0", "--group=0", "--mtime=@0", "-C", scratch, "-czf"]
    subprocess.check_call([*tar, HERE / "small.tar.gz", "small/small_b.mtx", "small/small.mtx"])
