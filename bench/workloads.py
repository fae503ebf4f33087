"""What is raced, and what SparseFuse aims for.

To add a workload, add a row here. If its operation is new, add a function of that name to
workers/sparsefuse.cpp and to each peer's worker that can do it; the others sit it out.
The folders everyday, solvers and mpi have workers of their own, for the workloads of those names.
Inputs and expressions that the GPU programs use too are in the folder workloads.
"""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Workload:
    name: str
    operation: str
    parameters: dict[str, int | str]
    # The least that a peer's time over SparseFuse's should be.
    targets: dict[str, float] = field(default_factory=dict)
    # The largest difference between two results, relative to the largest element.
    tolerance: float = 2e-5
    # It has the workers and the operands of the folder everyday, and needs the peers.
    is_everyday: bool = False
    # The same for the folder solvers. Its targets name its peers.
    is_solver: bool = False
    # SparseFuse runs it from its Python package, in the peers' interpreter.
    is_from_python: bool = False
    # It has the workers of the folder mpi, with a rank in place of each thread.
    is_distributed: bool = False
    # The most that a rank's peak memory over one process's should be, on 2 ranks.
    memory_share: float | None = None

    @property
    def needs_peers(self) -> bool:
        return self.is_everyday or self.is_solver or self.is_from_python or self.is_distributed


FASTEST_PEER = "the fastest peer"
# SparseFuse itself, with a `Sparse` in place of `band`.
STORED_MASK = "a stored mask"
# SparseFuse itself, beside its Python package.
FROM_CPP = "the same from C++"
# SparseFuse itself, with threads in place of ranks.
ONE_PROCESS = "one process"
# The contenders that are not other libraries.
YARDSTICKS = ("read time", "peak rate", STORED_MASK, FROM_CPP, ONE_PROCESS)

RMAT: dict[str, int | str] = {"graph": "rmat", "size": 17, "k": 64}
STENCIL: dict[str, int | str] = {"graph": "stencil", "size": 640, "k": 64}
RMAT_FACTOR: dict[str, int | str] = {"graph": "rmat", "size": 14}
STENCIL_FACTOR: dict[str, int | str] = {"graph": "stencil", "size": 1000}
EDGES: dict[str, int | str] = {"graph": "rmat", "size": 15, "k": 64}
SEARCHED: dict[str, int | str] = {"graph": "rmat", "size": 18}
TABLE: dict[str, int | str] = {"rows": 1 << 20, "k": 64, "pairs": 4096, "steps": 16, "cycle": 256}
HEADS: dict[str, int | str] = {"heads": 8, "n": 2048, "k": 64, "given": "stored"}
CAUSAL = HEADS | {"mask": "causal"}
WINDOW: dict[str, int | str] = HEADS | {"mask": "window", "reach": 128}
BLOCKS: dict[str, int | str] = HEADS | {"mask": "blocks", "block": 64, "chosen": 6}
# In the folder that SPARSEFUSE_TEST_DATA names. Without it, they are left out.
REAL_GRAPHS = {
    "wiki-Vote": "graphs/wiki-Vote-undirected.mtx",
    "as20": "graphs/as20graph.txt",
    "bcsstk13": "matrices/bcsstk13.mtx",
}
# The number of matrices for each order.
SMALL_BATCHES = {4: 100_000, 6: 100_000, 8: 100_000, 12: 60_000, 16: 40_000, 32: 20_000}


def factorizations(operation: str, targets_when_small: dict[str, float]) -> list[Workload]:
    """Large matrices go to LAPACK, so there the aim is only to add little to it."""

    def workload(n: int, count: int, targets: dict[str, float]) -> Workload:
        return Workload(f"{operation}-{n}", operation, {"n": n, "count": count}, targets, 1e-12)

    small = [workload(n, count, targets_when_small) for n, count in SMALL_BATCHES.items()]
    return [*small, workload(256, 48, {"LAPACK": 0.9})]


def decomposition(operation: str, n: int, count: int, bits: int, least: float) -> Workload:
    """Q is only as certain as the worst matrix of the batch is well conditioned."""
    tolerance = 2e-5 if bits == 32 else 1e-9 if operation == "qr" else 1e-12
    parameters: dict[str, int | str] = {"n": n, "count": count, "bits": bits}
    return Workload(f"{operation}-{n}", operation, parameters, {"PyTorch": least}, tolerance)


def on_real_graphs(name: str, usual: Workload) -> list[Workload]:
    """They fit in the cache, and there the aim is to be no slower than any peer."""
    return [
        replace(
            usual,
            name=f"{name}-{graph}",
            parameters=usual.parameters | {"file": file},
            targets={FASTEST_PEER: 1.0},
        )
        for graph, file in REAL_GRAPHS.items()
    ]


def at_other_shapes(name: str, usual: Workload) -> list[Workload]:
    """A gain must not depend on the usual width or graphs."""
    widths = [
        replace(usual, name=f"{name}-k{k}", parameters=RMAT | {"k": k}) for k in (16, 40, 256)
    ]
    return widths + on_real_graphs(name, usual)


def stored_and_as_band(name: str, parameters: dict[str, int | str], least: float) -> list[Workload]:
    """The mask that stores nothing must be no slower."""
    stored = Workload(name, "heads_attention", parameters, {"PyTorch": least})
    band = replace(
        stored,
        name=f"{name}-band",
        parameters=parameters | {"given": "band"},
        targets=stored.targets | {STORED_MASK: 1.0},
    )
    return [stored, band]


WORKLOADS = [
    # (Q * K.t()).mask(S)
    Workload("sddmm-rmat", "sddmm", RMAT, {"PyTorch": 2.3}),
    Workload("sddmm-stencil", "sddmm", STENCIL),
    # S * X
    Workload("spmm-rmat", "spmm", RMAT, {"MKL": 1.15}),
    Workload("spmm-stencil", "spmm", STENCIL, {"MKL": 0.9}),
    # relu(S * X + bias)
    Workload("relu-rmat", "spmm_relu", RMAT),
    Workload("relu-stencil", "spmm_relu", STENCIL),
    # softmax((Q * K.t() / 8).mask(S)) * V
    Workload("attention-rmat", "attention", RMAT, {"PyTorch": 2.5}),
    Workload("attention-stencil", "attention", STENCIL, {"PyTorch": 2.5}),
    # The same and, for a given cotangent, its gradients for Q, K and V. All four are compared.
    Workload("backward-rmat", "attention_backward", RMAT, {"PyTorch": 2.5}),
    Workload("backward-stencil", "attention_backward", STENCIL, {"PyTorch": 2.5}),
    # Forward with dropout, backward and Adam for examples/gcn.hpp. See workloads/gcn_epoch.hpp.
    Workload("gcn-epoch", "gcn_epoch", {}, {"PyTorch": 3.0}),
    # An epoch of examples/graphsage.hpp, sampling aside. See workloads/graphsage_epoch.hpp.
    Workload("graphsage-epoch", "graphsage_epoch", {}, {"PyG": 2.0}, tolerance=1e-3),
    # A layer of examples/gatv2.hpp, and its gradients. The next ones' formulas are also in
    # workers/graph_operations.cpp.
    Workload("graphs-gatv2", "gatv2", EDGES | {"heads": 4}, {"PyG": 4.0}),
    Workload("graphs-max", "max_aggregation", EDGES, {"PyTorch": 1.5}),
    Workload("graphs-edge-features", "edge_features", EDGES, {"PyTorch": 1.5}),
    Workload("graphs-embeddings", "embedding_steps", TABLE, {"PyTorch": 1.5}),
    Workload("graphs-levels", "levels", SEARCHED, {"SciPy": 1.2, "GraphBLAS": 1.2}, 0),
    Workload("graphs-distances", "shortest_paths", SEARCHED, {"SciPy": 1.5, "GraphBLAS": 1.5}, 0),
    # Attention on a batch of heads. These formulas are in workers/tile_operations.cpp.
    Workload("tiles-dense", "heads_attention", HEADS | {"mask": "none"}, {"PyTorch": 1.2}),
    *stored_and_as_band("tiles-causal", CAUSAL, 1.3),
    *stored_and_as_band("tiles-window", WINDOW, 1.5),
    Workload("tiles-blocks", "heads_attention", BLOCKS, {"PyTorch": 1.4}),
    Workload("tiles-training", "heads_attention_backward", CAUSAL, {"PyTorch": 1.2}),
    Workload("tiles-gaussian", "gaussian_sum", {"n": 16384, "k": 3}, {"PyTorch": 4.0}),
    # The model of examples/encoder.hpp, from the folder that --model names or else generated.
    Workload("sentences", "sentence_embeddings", {"sentences": 256, "model": ""}, {"PyTorch": 1.5}),
    # One step of conjugate gradients, in double. All take as many, and then compare x.
    Workload("cg", "cg_step", {"size": 1000}, {"MKL": 1.3}, tolerance=1e-9),
    # A * A in double with sorted rows, from operands that the library has not seen before.
    Workload("spgemm-rmat", "spgemm", RMAT_FACTOR, {"GraphBLAS": 2.5, "MKL": 2.5}, 1e-12),
    Workload("spgemm-stencil", "spgemm", STENCIL_FACTOR, {"GraphBLAS": 1.2, "MKL": 1.2}, 1e-12),
    # The same into a result whose pattern is known, so that only values are computed.
    Workload("spgemm-reused-rmat", "spgemm_reused", RMAT_FACTOR, {"MKL": 2.0}, 1e-12),
    Workload("spgemm-reused-stencil", "spgemm_reused", STENCIL_FACTOR, {"MKL": 2.0}, 1e-12),
    # sum((L * L.t()).mask(L)), from a new L: the strict lower triangle of the undirected graph.
    Workload("triangles", "triangles", {"graph": "rmat", "size": 17}, {"GraphBLAS": 4.0}, 0),
    # row_sum(relu(hadamard(A, B) + C))
    Workload("chain", "dense_chain", {"rows": 65536, "cols": 1024}, {"read time": 0.8}),
    # A + A.t()
    Workload("symmetrize", "symmetrize", {"n": 4096}),
    # All the results of qr(A, info), eigh(A, info) and svd(A, info), of a row-major batch.
    decomposition("eigh", 3, 200_000, 32, 25.0),
    decomposition("svd", 3, 100_000, 32, 25.0),
    decomposition("qr", 8, 50_000, 64, 4.0),
    decomposition("eigh", 16, 10_000, 64, 3.0),
    # At the other shapes, the aim is to be no slower.
    decomposition("svd", 16, 5_000, 64, 1.0),
    *(decomposition(operation, 32, 2_000, 64, 1.0) for operation in ("qr", "eigh", "svd")),
    # cholesky(A, info) and inverse(A, info) of a row-major batch in double, into a separate result.
    *factorizations("cholesky", {"MKL": 2.2}),
    *factorizations("inverse", {"MKL": 4.0, "Eigen": 4.0, "PyTorch": 4.0}),
]
BY_NAME = {workload.name: workload for workload in WORKLOADS}
for name in ("sddmm", "spmm", "attention", "backward"):
    WORKLOADS += at_other_shapes(name, BY_NAME[f"{name}-rmat"])
WORKLOADS += on_real_graphs("spgemm", BY_NAME["spgemm-rmat"])
WORKLOADS += on_real_graphs("triangles", BY_NAME["triangles"])


def from_python(
    name: str, operation: str, parameters: dict[str, int | str], peer: str, least: float
) -> Workload:
    return Workload(f"python-{name}", operation, parameters, {peer: least}, is_from_python=True)


# workers/python_package.py and workers/gatv2_step.py have their code.
WORKLOADS += [
    from_python("attention-rmat", "attention", RMAT, FROM_CPP, 0.91),
    from_python("attention-stencil", "attention", STENCIL, FROM_CPP, 0.91),
    from_python("gatv2", "gatv2_step", EDGES | {"heads": 4}, "PyG", 3.0),
]


def everyday(
    operation: str, graph: str = "pruned", target: float = 1.0, name: str = ""
) -> Workload:
    """The target is against whichever peer is fastest. A dense workload ignores its graph."""
    name = f"everyday-{name or operation.replace('_', '-')}"
    return Workload(name, operation, {"graph": graph}, {FASTEST_PEER: target}, is_everyday=True)


# everyday/sparsefuse.cpp has their formulas.
WORKLOADS += [
    everyday("transposed_spmv", "rmat"),
    everyday("transpose", "rmat", 1.3),
    everyday("symmetric_part", "rmat", 1.5),
    everyday("shift", "mesh", 1.5),
    everyday("from_coo", "mesh", 2),
    everyday("assemble", "mesh", 2),
    everyday("block_matrix", "mesh", 2),
    everyday("dense_by_sparse", "pruned", 2),
    everyday("thin_layer", target=1.5),
    everyday("gram", target=1.5),
    everyday("spmv", "rmat", 1.1, "spmv-rmat"),
    everyday("spmv", "elasticity", 1.2, "spmv-elasticity"),
    everyday("spmv", "mesh", name="spmv-mesh"),
    *(everyday(name, "rmat") for name in ("mutual", "column_sums", "transposed_spmm", "threshold")),
    *(everyday(name, "rmat") for name in ("pagerank_step", "lower_triangle", "submatrix")),
    *(everyday(name, "mesh") for name in ("normalize", "laplacian", "row_stochastic", "residual")),
    *(everyday(name, "mesh") for name in ("normal_matrix", "main_diagonal")),
    *map(everyday, ("densify", "perceptron", "layer_norm", "standardize", "covariance")),
    *map(everyday, ("log_shares", "unit_rows", "distances", "logistic_gradient")),
]


def solver(
    name: str, operation: str, system: str, targets: dict[str, float], tolerance: float, **more: int
) -> Workload:
    parameters: dict[str, int | str] = {"system": system, **more}
    return Workload(f"solvers-{name}", operation, parameters, targets, tolerance, is_solver=True)


# solvers/solver_operands.py has their systems. Iterative solutions agree only as far as a residual
# of 1e-8 fixes them.
WORKLOADS += [
    solver("cholesky-2d", "cholesky_solve", "poisson-400x400", {"CHOLMOD": 1.0}, 1e-10, planar=1),
    solver("cholesky-3d", "cholesky_solve", "poisson-32x32x32", {"CHOLMOD": 0.9}, 1e-10),
    solver("triangles", "cholesky_solve", "triangles-60000", {"CHOLMOD": 1.0}, 1e-10, planar=1),
    solver("tetrahedra", "cholesky_solve", "tetrahedra-25000", {"CHOLMOD": 0.9}, 1e-10),
    solver("elasticity", "cholesky_solve", "elasticity-20x20x20", {"CHOLMOD": 0.9}, 1e-10),
    solver("update", "update_and_solve", "poisson-32x32x32", {"CHOLMOD": 1.0}, 1e-10),
    solver("lu", "lu_solve", "convection-280x280", {"SuperLU": 1.0}, 1e-10),
    solver("jacobi", "jacobi_cg", "triangles-60000", {"PyTorch": 1.5}, 1e-6),
    solver("multigrid", "multigrid_cg", "poisson-500x500", {"PyAMG": 2.0}, 1e-6),
    solver("gmres", "gmres", "convection-40x40x40", {"PyTorch": 1.3}, 1e-6, restart=30),
    solver(
        "eigsh", "smallest_eigenvalues", "triangles-40000", {"ARPACK": 1.0}, 1e-5, k=8, planar=1
    ),
]


def distributed(
    name: str, operation: str, parameters: dict[str, int | str], tolerance: float, *peers: str
) -> Workload:
    targets = {ONE_PROCESS: 0.8} | dict.fromkeys(peers, 1.0)
    workload = Workload(f"mpi-{name}", operation, parameters, targets, tolerance)
    return replace(workload, is_distributed=True, memory_share=0.6)


PAPERS: dict[str, int | str] = {"nodes": 1 << 19, "k": 64}
# mpi/sparsefuse.cpp has their code.
WORKLOADS += [
    distributed("cg", "jacobi_cg", {"size": 2000, "iterations": 40}, 1e-10, "PETSc"),
    distributed("gcn", "gcn_step", PAPERS | {"percent_far": 1}, 1e-4),
    # Each rank needs nearly all of the other's rows, and so room for them.
    replace(
        distributed("gcn-scattered", "gcn_step", PAPERS | {"percent_far": 100}, 1e-4),
        memory_share=None,
    ),
]

# A workload, the parameters that enlarge it, and how many times the work that is.
ENLARGEMENTS: list[tuple[str, dict[str, int | str], float]] = [
    ("sddmm-rmat", {"size": 21}, 16.7),
    ("spmm-rmat", {"size": 21}, 16.7),
    ("attention-rmat", {"size": 21}, 16.7),
    ("attention-stencil", {"size": 2024}, 10),
    ("backward-rmat", {"size": 20}, 8.3),
    ("backward-stencil", {"size": 2024}, 10),
    ("graphs-gatv2", {"size": 19}, 17.0),
    ("graphs-max", {"size": 19}, 17.0),
    ("graphs-edge-features", {"size": 19}, 17.0),
    ("cg", {"size": 3162}, 10),
    ("spgemm-rmat", {"size": 16}, 7.6),
    ("spgemm-stencil", {"size": 3162}, 10),
    ("triangles", {"size": 19}, 7.4),
    ("cholesky-16", {"count": 400_000}, 10),
    ("inverse-16", {"count": 400_000}, 10),
]

# A workload, the parameters that leave next to nothing of it, a peer, and the least that the peer's
# peak memory over SparseFuse's should be.
MEMORY_TARGETS: list[tuple[str, dict[str, int | str], str, float]] = [
    ("graphs-gatv2", {"size": 6}, "PyG", 5.0),
]
