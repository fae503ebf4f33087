"""Times PyTorch on the inputs that the races left in a folder, and compares with their results.

usage: race_pytorch.py FOLDER
"""

import math
import statistics
import sys
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeAlias

import pytorch_training
import torch
from torch import Tensor

MOST_RELATIVE_DIFFERENCE = {torch.float32: 1e-4, torch.float64: 1e-11}
RUNS_PER_SAMPLE = 10

# A tensor, or a function that gives it later, untimed.
Result: TypeAlias = Tensor | Callable[[], Tensor]
# Each way to write a workload, by description.
Forms = Mapping[str, Callable[[], Result]]


def load(path: Path, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=dtype).cuda()


def sparse_workloads(folder: Path) -> dict[str, Forms]:
    if not (folder / "V").exists():
        return {}
    offsets, cols = (load(folder / name, torch.int32) for name in ("offsets", "cols"))
    n = len(offsets) - 1
    q, k, v = (load(folder / name).view(n, -1) for name in "QKV")
    lengths = offsets.diff().long()
    rows = torch.repeat_interleave(lengths)

    def graph_with(values: Tensor) -> Tensor:
        return torch.sparse_csr_tensor(offsets, cols, values, (n, n))

    s = graph_with(load(folder / "values"))

    def scores(scale: float) -> Tensor:
        return torch.sparse.sampled_addmm(s, q, k.t(), beta=0, alpha=scale).values()

    def by_segment(x: Tensor, reduction: str) -> Tensor:
        return torch.segment_reduce(x, reduction, lengths=lengths, unsafe=True)

    def by_scatter(x: Tensor, reduction: str) -> Tensor:
        name = {"max": "amax", "sum": "sum"}[reduction]
        return x.new_zeros(n).scatter_reduce_(0, rows, x, name, include_self=False)

    # PyTorch has no softmax for CSR.
    def attention(reduce_rows: Callable[[Tensor, str], Tensor]) -> Tensor:
        x = scores(1 / 8)
        weights = (x - reduce_rows(x, "max")[rows]).exp_()
        return graph_with(weights.div_(reduce_rows(weights, "sum")[rows])) @ v

    side = math.isqrt(q.numel())
    square = q.flatten()[: side * side].view(side, side)
    a, r, p = graph_with(s.values().abs()), q[:, 0].abs(), k[:, 0].abs()
    rr = r.dot(r)

    def next_direction() -> Tensor:
        product = a.mv(p)
        next_r = torch.addcmul(r, product, rr / p.dot(product), value=-1)
        return torch.addcmul(next_r, p, next_r.dot(next_r) / rr)

    workloads: dict[str, Forms] = {
        "spmm_relu": {"matmul, add_, relu_": lambda: (s @ v).add_(q[0]).relu_()},
        "dense_chain": {"addcmul, relu_, sum": lambda: torch.addcmul(v, q, k).relu_().sum(1)},
        "symmetrize": {"add": lambda: square + square.T},
        "cg_step": {"mv, dot, addcmul": next_direction},
        "sddmm": {"sampled_addmm": lambda: scores(1)},
        "spmm": {"matmul": lambda: s @ v},
        "attention": {
            "softmax by segment_reduce": lambda: attention(by_segment),
            "softmax by scatter_reduce": lambda: attention(by_scatter),
        },
    }
    if (folder / "attention_backward.milliseconds").exists():
        operands = [q, k, v, load(folder / "G").view(n, -1)]
        forms = pytorch_training.attention_backward_forms(s, operands)
        workloads["attention_backward"] = dict(forms)
    return workloads


def gcn_workloads(folder: Path) -> dict[str, Forms]:
    if not (folder / "gcn_epoch.milliseconds").exists():
        return {}
    model = pytorch_training.Gcn.parse(load(folder / "gcn_epoch.input", torch.float64))
    return {"gcn_epoch": dict(pytorch_training.gcn_epoch_forms(model))}


def factorization_forms(path: Path) -> Forms:
    """For an input named like cholesky-8. Transposes suit PyTorch's column-major routines."""
    operation, n = path.stem.split("-")
    a = load(path, torch.float64).view(-1, int(n), int(n))
    if operation == "cholesky":
        return {
            "cholesky_ex": lambda: torch.linalg.cholesky_ex(a)[0],
            "cholesky_ex, transposed": lambda: torch.linalg.cholesky_ex(a.mT, upper=True)[0].mT,
        }
    return {
        "inv_ex": lambda: torch.linalg.inv_ex(a)[0],
        "inv_ex, transposed": lambda: torch.linalg.inv_ex(a.mT)[0].mT,
    }


def median_milliseconds(run: Callable[[], Result]) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    samples: list[float] = []
    for _ in range(5):
        start.record()
        for _ in range(RUNS_PER_SAMPLE):
            run()
        stop.record()
        stop.synchronize()
        samples.append(start.elapsed_time(stop) / RUNS_PER_SAMPLE)
    return statistics.median(samples)


def race(name: str, forms: Forms, folder: Path, dtype: torch.dtype) -> bool:
    """Returns whether every form agrees with SparseFuse."""
    ours = load(folder / f"{name}.result", dtype)
    our_time = load(folder / f"{name}.milliseconds", torch.float64).item()
    print(f"\n{name}\n  {our_time:8.3f} ms  SparseFuse")
    times, agree = [], True
    for description, run in forms.items():
        result = run()
        theirs = (result if isinstance(result, Tensor) else result()).flatten()
        difference = ((ours - theirs).abs().max() / theirs.abs().max()).item()
        same = bool(difference < MOST_RELATIVE_DIFFERENCE[dtype])
        agree = agree and same
        times.append(median_milliseconds(run))
        verdict = "agree" if same else "DIFFER"
        print(f"  {times[-1]:8.3f} ms  PyTorch {description}; results {verdict} ({difference:.1e})")
    print(f"  {min(times) / our_time:.2f} x PyTorch's best", flush=True)
    return agree


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    warnings.filterwarnings("ignore", message="Sparse CSR tensor support is in beta")
    folder = Path(sys.argv[1])
    print(f"{torch.cuda.get_device_name()}: PyTorch {torch.__version__}")
    in_float = sparse_workloads(folder) | gcn_workloads(folder)
    agreements = [race(name, forms, folder, torch.float32) for name, forms in in_float.items()]
    for result in sorted(folder.glob("*-*.result")):
        forms = factorization_forms(result.with_suffix(".input"))
        agreements.append(race(result.stem, forms, folder, torch.float64))
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
