"""Times PyTorch on the inputs that the races left in a folder, and compares with their results.

usage: race_pytorch.py FOLDER
"""

import math
import statistics
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

import pytorch_training
import race_graphsage
import torch
from torch import Tensor

RUNS_PER_SAMPLE = 10

# A tensor, or a function that gives it later, untimed.
Result: TypeAlias = Tensor | Callable[[], Tensor]
# Each way to write a workload, by description.
Forms = Mapping[str, Callable[[], Result]]


@dataclass
class Race:
    forms: Forms
    dtype: torch.dtype = torch.float32
    most_relative_difference: float = 1e-4
    target: float | None = None  # the speed-up that is wanted on an H100
    runs_per_sample: int = RUNS_PER_SAMPLE
    steps_per_run: int = 1


def load(path: Path, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.frombuffer(bytearray(path.read_bytes()), dtype=dtype).cuda()


def sparse_races(folder: Path) -> Iterator[tuple[str, Race]]:
    if not (folder / "V").exists():
        return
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
    yield from ((name, Race(each)) for name, each in workloads.items())


def saved_numbers(folder: Path, pattern: str) -> Iterator[tuple[str, Tensor]]:
    """The input of each race that SparseFuse has finished."""
    for path in sorted(folder.glob(f"{pattern}.milliseconds")):
        yield path.stem, load(path.with_suffix(".input"), torch.float64)


def training_races(folder: Path) -> Iterator[tuple[str, Race]]:
    for name, numbers in saved_numbers(folder, "gcn_epoch"):
        forms = pytorch_training.gcn_epoch_forms(pytorch_training.Gcn.parse(numbers))
        yield name, Race(dict(forms), target=2)
    for name, numbers in saved_numbers(folder, "graphsage_step"):
        workload = race_graphsage.Workload(numbers)
        steps = len(workload.samples)
        yield name, Race(dict(workload.forms()), target=2, runs_per_sample=1, steps_per_run=steps)


def as_a_graph(
    trainer: pytorch_training.Trainer, model: pytorch_training.Gcn, weights: list[Tensor], p: float
) -> Callable[[], Tensor]:
    epoch, graph = trainer(model, weights, p), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = epoch()

    def replay(_owner_of_the_tensors: object = epoch) -> Tensor:
        graph.replay()
        return loss

    return replay


def captured_races(folder: Path) -> Iterator[tuple[str, Race]]:
    """These come last, since a capture that fails can spoil what follows."""
    by_hand = partial(pytorch_training.by_hand, torch.int32, pytorch_training.by_addmm)
    for name, numbers in saved_numbers(folder, "gcn_epoch"):
        model = pytorch_training.Gcn.parse(numbers)
        try:
            run = pytorch_training.gcn_epoch(model, partial(as_a_graph, by_hand))
        except RuntimeError as refusal:
            print(f"\n{name} as a CUDA graph is left out: {refusal}")
            return
        yield name, Race({"by hand, as a CUDA graph": run}, target=2)


def conjugate_gradients(a: Tensor, b: Tensor, tolerance: float, steps_per_test: int) -> Tensor:
    """Its scalars stay on the GPU, and only a test waits."""
    x, r, p = torch.zeros_like(b), b.clone(), b.clone()
    rr = r.dot(r)
    goal = tolerance**2 * rr.item()
    while rr.item() > goal:
        for _ in range(steps_per_test):
            q = a.mv(p)
            alpha, last_rr = rr / p.dot(q), rr
            x.addcmul_(p, alpha)
            rr = r.addcmul_(q, alpha, value=-1).dot(r)
            torch.addcmul(r, p, rr / last_rr, out=p)
    return x


def cg_races(folder: Path) -> Iterator[tuple[str, Race]]:
    for name, numbers in saved_numbers(folder, "cg_*"):
        tolerance, offsets, cols, values, b = pytorch_training.split_arrays(numbers)
        a = torch.sparse_csr_tensor(offsets.int(), cols.int(), values.clone(), (len(b), len(b)))
        solve = partial(conjugate_gradients, a, b.clone(), tolerance.item())
        forms = {
            f"mv, dot, addcmul, a test every {steps}": partial(solve, steps) for steps in (1, 16)
        }
        yield name, Race(forms, torch.float64, 1e-6, target=1.3, runs_per_sample=1)


def factorization_forms(name: str, numbers: Tensor) -> Forms:
    """For a name like cholesky-8. Transposes suit PyTorch's column-major routines."""
    operation, n = name.split("-")
    a = numbers.view(-1, int(n), int(n))
    if operation == "cholesky":
        return {
            "cholesky_ex": lambda: torch.linalg.cholesky_ex(a)[0],
            "cholesky_ex, transposed": lambda: torch.linalg.cholesky_ex(a.mT, upper=True)[0].mT,
        }
    return {
        "inv_ex": lambda: torch.linalg.inv_ex(a)[0],
        "inv_ex, transposed": lambda: torch.linalg.inv_ex(a.mT)[0].mT,
    }


def factorization_races(folder: Path) -> Iterator[tuple[str, Race]]:
    for name, numbers in saved_numbers(folder, "*-*"):
        yield name, Race(factorization_forms(name, numbers), torch.float64, 1e-11)


def median_milliseconds(run: Callable[[], Result], runs_per_sample: int = RUNS_PER_SAMPLE) -> float:
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    samples: list[float] = []
    for _ in range(5):
        start.record()
        for _ in range(runs_per_sample):
            run()
        stop.record()
        stop.synchronize()
        samples.append(start.elapsed_time(stop) / runs_per_sample)
    return statistics.median(samples)


def run_race(name: str, race: Race, folder: Path) -> bool:
    """Returns whether every form agrees with SparseFuse."""
    ours = load(folder / f"{name}.result", race.dtype)
    our_time = load(folder / f"{name}.milliseconds", torch.float64).item()
    print(f"\n{name}\n  {our_time:8.3f} ms  SparseFuse")
    times, agree = [], True
    for description, run in race.forms.items():
        result = run()
        theirs = (result if isinstance(result, Tensor) else result()).flatten()
        difference = ((ours - theirs).abs().max() / theirs.abs().max()).item()
        same = bool(difference < race.most_relative_difference)
        agree = agree and same
        times.append(median_milliseconds(run, race.runs_per_sample) / race.steps_per_run)
        verdict = "agree" if same else "DIFFER"
        print(f"  {times[-1]:8.3f} ms  PyTorch {description}; results {verdict} ({difference:.1e})")
    ratio, against_target = min(times) / our_time, ""
    if race.target is not None:
        outcome = "met" if ratio >= race.target else "MISSED"
        against_target = f"; the H100 target of {race.target:.1f} x is {outcome}"
    print(f"  {ratio:.2f} x PyTorch's best{against_target}", flush=True)
    return agree


def all_agree(races: Iterator[tuple[str, Race]], folder: Path) -> bool:
    """An error ends these races, but not those of other kinds."""
    try:
        agreements = [run_race(name, race, folder) for name, race in races]
    except Exception:
        traceback.print_exc()
        return False
    return all(agreements)


def main() -> int:
    if len(sys.argv) != 2:
        print(__doc__, file=sys.stderr)
        return 2
    warnings.filterwarnings("ignore", message="Sparse CSR tensor support is in beta")
    folder = Path(sys.argv[1])
    print(f"{torch.cuda.get_device_name()}: PyTorch {torch.__version__}")
    kinds = [training_races, cg_races, sparse_races, factorization_races, captured_races]
    agreements = [all_agree(races(folder), folder) for races in kinds]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main())
