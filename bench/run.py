"""Races SparseFuse against MKL, PyTorch, SciPy, GraphBLAS and others, and compares the results.

Times are medians. A ratio is the peer's time over SparseFuse's, so above 1 SparseFuse is faster.
Each peer is timed in several forms, and its fastest is shown. Run nothing else meanwhile: one busy
process can double a time. The exit code is 1 if results differ; a missed target is only reported.
"""

import argparse
import os
import subprocess
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import chart
from latency import LATENCIES, Latency, Setting
from race import BenchError, Contender, Outcome, peak_bytes_by_form, race
from workloads import (
    BY_NAME,
    ENLARGEMENTS,
    FASTEST_PEER,
    FROM_CPP,
    MEMORY_TARGETS,
    ONE_PROCESS,
    STORED_MASK,
    WORKLOADS,
    YARDSTICKS,
    Workload,
)

HERE = Path(__file__).resolve().parent
NAMES = [workload.name for workload in WORKLOADS] + [
    *LATENCIES,
    "files",
    "lowerings",
    "storage",
    "scaling",
    "memory",
]

# Peers get memory on huge pages that is never handed back, so no timed run pays for page faults.
WARM_ALLOCATOR = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0"
    f":glibc.malloc.trim_threshold={1 << 40}",
    "THP_MEM_ALLOC_ENABLE": "1",
}

# Another checkout's time over this one's: no change may cost more than a tenth.
TARGETS_OF_ALL = {"other checkout": 0.91}

SOLVER_WORKERS = {
    "ARPACK": "solvers/cholmod_worker.py",
    "CHOLMOD": "solvers/cholmod_worker.py",
    "PyAMG": "solvers/pyamg_worker.py",
    "PyTorch": "solvers/krylov_worker.py",
    "SuperLU": "solvers/superlu_worker.py",
}

# Open MPI's settings. Each rank has a hardware thread to itself, as each thread would.
ONE_THREAD_EACH = {
    "OMP_NUM_THREADS": "1",
    "OMPI_MCA_hwloc_base_use_hwthreads_as_cpus": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
}

# Eigen, GraphBLAS and the read and peak loops have no such switch, and keep every instruction.
AVX2_ONLY = {
    "SPARSEFUSE_CPU_ARCH": "x86-64-v3",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "FBGEMM_ENABLE_INSTRUCTIONS": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"run only what has NAME in its name: {', '.join(NAMES)}",
    )
    parser.add_argument("--alone", action="store_true", help="leave the peers out, for tuning")
    parser.add_argument(
        "--against",
        type=Path,
        metavar="CHECKOUT",
        help="also race another checkout of SparseFuse, in which ./dev bench has been run; "
        "comparing results needs NumPy",
    )
    parser.add_argument("--all-forms", action="store_true", help="show peers' slower forms too")
    parser.add_argument("--avx2", action="store_true", help="keep the libraries from using AVX-512")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the ratios: .svg or .png")
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FOLDER",
        help="all-MiniLM-L6-v2 for the workload 'sentences' (default: generated weights)",
    )
    parser.add_argument("--threads", type=int, default=2, help="for each library (default: 2)")
    parser.add_argument("--rounds", type=int, help="for each contender (default: 7, or 3 alone)")
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peers", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    if arguments.rounds is None:
        arguments.rounds = 3 if arguments.alone else 7
    if arguments.threads < 1 or arguments.rounds < 1:
        parser.error("--threads and --rounds must be at least 1")
    if arguments.chart and (arguments.alone or arguments.against):
        parser.error("--chart needs the peers, and no other checkout")
    if arguments.model and not (arguments.model / "model.safetensors").is_file():
        parser.error(f"--model: there is no model.safetensors in {arguments.model}")
    for part in arguments.names:
        if not any(part in name for name in NAMES):
            parser.error(f"nothing is named like '{part}'; there are {', '.join(NAMES)}")
    return arguments


def contenders(build: Path, peers: Path | None, environment: dict[str, str]) -> list[Contender]:
    ours = [
        Contender("SparseFuse", [str(build / "sparsefuse")], environment),
        Contender("read time", [str(build / "read_time")], environment),
        Contender("peak rate", [str(build / "peak_rate")], environment),
    ]
    if peers is None:
        return ours
    for_peers = environment | WARM_ALLOCATOR | {"GRAPHBLAS_CACHE_PATH": str(build / "grb-kernels")}
    pytorch = [peers / "bin/python", HERE / "workers/pytorch.py", build / "print_input"]
    return [
        *ours,
        Contender("MKL", [str(build / "mkl")], for_peers),
        Contender("PyTorch", list(map(str, pytorch)), for_peers),
        Contender("GraphBLAS", [str(build / "graphblas")], for_peers),
        Contender("Eigen", [str(build / "eigen")], for_peers),
        Contender("LAPACK", [str(build / "lapack")], for_peers),
    ]


def package_path(build: Path) -> dict[str, str]:
    """Where Python finds the package that was built, and its examples."""
    return {"PYTHONPATH": f"{build.parent / 'python'}{os.pathsep}{HERE.parent / 'examples/python'}"}


def distributed_contenders(
    workload: Workload, build: Path, ranks: int, environment: dict[str, str]
) -> list[Contender]:
    def on_ranks(name: str, program: Path, more: dict[str, str]) -> Contender:
        command = ["mpiexec", "-n", str(ranks), str(program)]
        return Contender(name, command, environment | ONE_THREAD_EACH | more, has_ranks=True)

    ours, petsc = build / "sparsefuse_mpi", build / "petsc"
    field = [
        on_ranks("SparseFuse", ours, {}),
        Contender(ONE_PROCESS, [str(ours), "alone"], environment),
    ]
    if "PETSc" in workload.targets and petsc.exists():
        field.append(on_ranks("PETSc", petsc, WARM_ALLOCATOR))
    elif "PETSc" in workload.targets:
        print("  PETSc is left out; './dev bench mpi' installs it", flush=True)
    return field


def contenders_for(
    workload: Workload, arguments: argparse.Namespace, environment: dict[str, str]
) -> list[Contender]:
    build, peers = arguments.build, None if arguments.alone else arguments.peers
    for_python = environment | WARM_ALLOCATOR | {"PYTHONPATH": str(HERE / "workers")}

    def in_python(name: str, script: str, *more: Path) -> list[Contender]:
        command = [peers / "bin/python", HERE / script, *more] if peers else []
        return [Contender(name, list(map(str, command)), for_python)] if peers else []

    if workload.is_distributed:
        return distributed_contenders(workload, build, arguments.threads, environment)
    if workload.is_everyday:
        return [
            Contender("SparseFuse", [str(build / "sparsefuse_everyday")], environment),
            *in_python("SciPy", "everyday/scipy_worker.py"),
            *in_python("PyTorch", "everyday/pytorch_worker.py"),
        ]
    if workload.is_solver:
        return [
            Contender("SparseFuse", [str(build / "sparsefuse_solvers")], environment),
            *(peer for name in workload.targets for peer in in_python(name, SOLVER_WORKERS[name])),
        ]
    if workload.is_from_python:
        (package,) = in_python("SparseFuse", "workers/python_package.py", build / "print_input")
        ours = replace(package, environment=for_python | package_path(build))
        if FROM_CPP in workload.targets:  # and both have the usual allocator
            return [
                replace(ours, environment=environment | package_path(build)),
                Contender(FROM_CPP, [str(build / "sparsefuse")], environment),
            ]
        return [ours, *in_python("PyG", "workers/pyg.py", build / "print_input")]
    field = contenders(build, peers, environment)
    if STORED_MASK in workload.targets and peers:  # comparing results needs their NumPy
        field.insert(1, replace(field[0], name=STORED_MASK, parameters={"given": "stored"}))
    if "PyG" in workload.targets:
        field += in_python("PyG", "workers/pyg.py", build / "print_input")
    if "SciPy" in workload.targets:
        field += in_python("SciPy", "workers/scipy_searches.py", build / "print_input")
    if arguments.against:
        other = arguments.against / "build/release/bench/sparsefuse"
        field.append(Contender("other checkout", [str(other)], environment))
    return field


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s "
    return f"{seconds * 1e3:.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.2f} us"


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_row(who: str, time: str, ratio: str, target: str, result: str, how: str) -> None:
    print(f"  {who:24}{time:>10}{ratio:>7}  {target:19}{result:16}{how}".rstrip(), flush=True)


def report_race(workload: Workload, outcomes: list[Outcome], all_forms: bool) -> bool:
    """Returns whether the results agree."""
    ours, *peers = outcomes
    print_row(ours.contender, duration(ours.seconds), "", "", "", ours.form)
    for seconds, form in ours.other_forms:
        print_row("", duration(seconds), f"{seconds / ours.seconds:.2f}", "", "", form)
    all_agree = True
    targets = TARGETS_OF_ALL | workload.targets
    libraries = [peer for peer in peers if peer.contender not in (*YARDSTICKS, *TARGETS_OF_ALL)]
    if libraries and FASTEST_PEER in targets:
        targets[min(libraries, key=lambda peer: peer.seconds).contender] = targets[FASTEST_PEER]
    for peer in peers:
        ratio = peer.seconds / ours.seconds
        least = targets.get(peer.contender)
        target = f">= {least} {verdict(ratio >= least)}" if least else ""
        result = ""
        if peer.difference is not None:
            agrees = peer.difference <= workload.tolerance
            all_agree &= agrees
            result = "agrees" if agrees else f"DIFFERS {peer.difference:.0e}"
        print_row(peer.contender, duration(peer.seconds), f"{ratio:.2f}", target, result, peer.form)
        for seconds, form in peer.other_forms if all_forms else []:
            print_row("", duration(seconds), f"{seconds / ours.seconds:.2f}", "", "", form)
    return all_agree


def report_memory_share(workload: Workload, outcomes: list[Outcome], ranks: int) -> None:
    rank, whole = (outcome.peak_bytes for outcome in outcomes[:2])
    most = workload.memory_share if ranks == 2 else None
    target = f"<= {most} {verdict(rank / whole <= most)}" if most else ""
    of_what = f"of one process's {whole / 1e6:.0f} MB"
    print_row(
        "memory of a rank", f"{rank / 1e6:.0f} MB", f"{rank / whole:.2f}", target, "", of_what
    )


def report_latency(latency: Latency) -> None:
    limit = latency.limit
    target = f"< {duration(limit).strip()} {verdict(latency.seconds < limit)}" if limit else ""
    print_row(latency.what, duration(latency.seconds), "", target, "", latency.note)


@cache
def everyday_operands(build: Path) -> str:
    folder = build / "everyday_operands"
    folder.mkdir(exist_ok=True)
    subprocess.run([sys.executable, HERE / "everyday/operands.py", folder], check=True)
    return str(folder)


@cache
def solver_inputs(build: Path, system: str) -> dict[str, int | str]:
    folder = build / "solver_operands"
    folder.mkdir(exist_ok=True)
    subprocess.run(
        [sys.executable, HERE / "solvers/solver_operands.py", folder, system], check=True
    )
    return {"operands": str(folder), "cholmod": str(build / "libcholmod_calls.so")}


def with_inputs(workload: Workload, build: Path, model: Path | None) -> Workload | None:
    """Stores a real graph in the form that all workers read. None if it is not there."""
    if workload.is_everyday:
        return replace(
            workload, parameters=workload.parameters | {"operands": everyday_operands(build)}
        )
    if workload.is_solver:
        inputs = solver_inputs(build, str(workload.parameters["system"]))
        return replace(workload, parameters=workload.parameters | inputs)
    if "model" in workload.parameters and model:
        return replace(workload, parameters=workload.parameters | {"model": str(model)})
    if "file" not in workload.parameters:
        return workload
    data = os.environ.get("SPARSEFUSE_TEST_DATA")
    if not data:
        return None
    source = Path(data, str(workload.parameters["file"]))
    stored = build / f"{source.stem}.csr"
    stored.write_bytes(subprocess.check_output([build / "print_input", "file", f"path={source}"]))
    return replace(workload, parameters=workload.parameters | {"graph": str(stored)})


def report_scaling(ours: list[Contender], rounds: int) -> None:
    """Growth over that of the work, so 1 is in step. The read time's shows the cache's part."""
    for name, parameters, work in ENLARGEMENTS:
        usual = replace(BY_NAME[name], targets={})
        small, large = (
            race(replace(usual, parameters=usual.parameters | size), ours, rounds)
            for size in ({}, parameters)
        )
        time, *read_time = (b.seconds / a.seconds / work for a, b in zip(small, large, strict=True))
        print(
            f"  {name:22}{work:5} x the work; for each unit of it, {time:.2f} x the time "
            + "".join(f"(read time {growth:.2f} x) " for growth in read_time)
            + f"and {large[0].peak_bytes / small[0].peak_bytes / work:.2f} x the memory",
            flush=True,
        )


def memory_by_form(
    workload: Workload, tiny: dict[str, int | str], who: Contender
) -> list[tuple[int, str]]:
    """Less what the same form needs for a tiny job, such as its libraries."""
    returning_memory = {k: v for k, v in who.environment.items() if k not in WARM_ALLOCATOR}
    usual, idle = (
        peak_bytes_by_form(
            replace(workload, parameters=workload.parameters | size),
            replace(who, environment=returning_memory),
        )
        for size in ({}, tiny)
    )
    return [(a - b, form) for (a, form), (b, _) in zip(usual, idle, strict=True)]


def report_memory(arguments: argparse.Namespace, environment: dict[str, str]) -> None:
    for name, tiny, peer, least in MEMORY_TARGETS:
        field = {c.name: c for c in contenders_for(BY_NAME[name], arguments, environment)}
        ours, _ = memory_by_form(BY_NAME[name], tiny, field["SparseFuse"])[0]
        print_row(name, f"{ours / 1e6:.0f} MB", "", "", "", "")
        for theirs, form in memory_by_form(BY_NAME[name], tiny, field[peer]):
            target = f">= {least} {verdict(theirs / ours >= least)}"
            print_row(peer, f"{theirs / 1e6:.0f} MB", f"{theirs / ours:.2f}", target, "", form)


def main() -> int:
    arguments = parse_arguments()
    chosen = {name for name in NAMES for part in arguments.names or [""] if part in name}
    peers = None if arguments.alone else arguments.peers
    threads = str(arguments.threads)
    environment = os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads}
    environment |= AVX2_ONLY if arguments.avx2 else {}
    with_package = environment | package_path(arguments.build)
    setting = Setting(arguments.build / "latency", with_package, peers, arguments.rounds)

    print(f"{threads} threads; the load average is {os.getloadavg()[0]:.1f}\n")
    print_row("", "median", "ratio", "target", "result", "form")
    all_agree = True
    races = {}
    for listed in WORKLOADS:
        if listed.name not in chosen or (listed.needs_peers and not peers):
            continue
        if workload := with_inputs(listed, arguments.build, arguments.model):
            print(workload.name, flush=True)
            field = contenders_for(workload, arguments, environment)
            races[workload.name] = race(workload, field, arguments.rounds)
            all_agree &= report_race(workload, races[workload.name], arguments.all_forms)
            if workload.is_distributed:
                report_memory_share(workload, races[workload.name], arguments.threads)
    if arguments.chart:
        chart.draw(arguments.chart, races)
    for name, measure in LATENCIES.items():
        if name in chosen:
            print(name, flush=True)
            for latency in measure(setting):
                report_latency(latency)
    if "files" in chosen and peers:
        print("files", flush=True)
        scipy_race = [sys.executable, HERE / "files/race_scipy.py", arguments.build / "read_file"]
        subprocess.run(
            [*map(str, scipy_race), f"--rounds={arguments.rounds}"], env=environment, check=True
        )
    for program in ("lowerings", "storage"):
        if program in chosen:
            print(program, flush=True)
            subprocess.run([arguments.build / program], env=environment, check=True)
    if "scaling" in chosen:
        print("scaling", flush=True)
        report_scaling(contenders(arguments.build, None, environment), min(arguments.rounds, 3))
    if "memory" in chosen and peers:
        print("memory", flush=True)
        report_memory(arguments, environment)
    return 0 if all_agree else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
