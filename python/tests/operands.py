"""Operands and plain NumPy for the tests."""

import numpy as np
import scipy.sparse

import sparsefuse as sf


def dense(*shape, seed=0, dtype=np.float64):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def sparse(rows, cols, seed=0, density=0.4, dtype=np.float64):
    kept = np.random.default_rng([seed, 1]).random((rows, cols)) < density
    return scipy.sparse.csr_array(dense(rows, cols, seed=seed, dtype=dtype) * kept)


def definite(n, seed=0):
    root = dense(n, n, seed=seed)
    return root @ root.T + n * np.eye(n)


def poisson(n):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))
    return scipy.sparse.csr_array(scipy.sparse.kronsum(line, line))


def attention(q, k, v, s):
    return sf.softmax((q @ k.mT / 8).mask(s)) @ v


def attention_by_numpy(q, k, v, s):
    weights = np.exp(q @ k.mT / 8) * (s.toarray() != 0)
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v


def assert_close(found, expected, tolerance=1e-11):
    found = found.numpy() if isinstance(found, (sf.Tensor, sf.Indices)) else found
    found = found.toarray() if scipy.sparse.issparse(found) else found
    assert np.shape(found) == np.shape(expected)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
