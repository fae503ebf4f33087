"""Times libraries against each other, each in a process of its own, in alternating rounds.

A worker is started as `PROGRAM OPERATION NAME=VALUE...`. It sets up, and prints one line for each
form in which it can do the operation (none, if it cannot) and an empty line. Then it answers:

    time I      prepares form I, runs it once, and prints the seconds that the run took
    result I    prints a count of bytes, then form I's latest result as that many bytes of doubles

A worker may be the ranks that an MPI launcher starts, of which the first does the talking.
"""

import itertools
import math
import os
import signal
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from workloads import Workload

TIMED_RUNS_PER_ROUND = 3


class BenchError(Exception):
    """A measurement that could not be made."""


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    environment: dict[str, str]
    # They take the place of the workload's.
    parameters: dict[str, int | str] = field(default_factory=dict)
    # The command is an MPI launcher, and its children do the work.
    has_ranks: bool = False


@dataclass(frozen=True)
class Outcome:
    """The form that stands for a contender: a peer's fastest, or the reference's first."""

    contender: str
    form: str
    seconds: float
    # Of all its forms, from the first contender's result. None where nothing was compared.
    difference: float | None
    other_forms: list[tuple[float, str]]
    # The most that a process of it had resident, set-up included.
    peak_bytes: int = 0


def status_of(pid: int, name: str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"\n{name}:")[2].split()[0])


def children_of(parent: int) -> list[int]:
    children = []
    for pid in (int(folder.name) for folder in Path("/proc").glob("[0-9]*")):
        with suppress(OSError):  # it has ended since
            if status_of(pid, "PPid") == parent:
                children.append(pid)
    return children


class Worker:
    """A contender's process. It is stopped while others run, so that no thread of it can spin."""

    def __init__(self, contender: Contender, workload: Workload, cleanup: ExitStack) -> None:
        values = workload.parameters | contender.parameters
        parameters = [f"{name}={value}" for name, value in values.items()]
        self.name = contender.name
        self._process = subprocess.Popen(
            [*contender.command, workload.operation, *parameters],
            env=contender.environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        cleanup.enter_context(self._process)
        # A launcher must live to end its ranks, and to remove what they share.
        cleanup.callback(self._process.terminate if contender.has_ranks else self._process.kill)
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self.forms = list(iter(self._read_line, ""))
        self._pids = children_of(self._process.pid) if contender.has_ranks else [self._process.pid]
        self._signal(signal.SIGSTOP)
        cleanup.callback(self._signal, signal.SIGCONT)
        self.times: list[list[float]] = [[] for _ in self.forms]

    def run_form(self, form: int) -> None:
        with self._awake():
            self._ask("time", form)  # untimed: it wakes the threads and refills the caches
            self.times[form] += (
                float(self._ask("time", form)) for _ in range(TIMED_RUNS_PER_ROUND)
            )

    def result(self, form: int) -> bytes:
        with self._awake():
            return self._replies.read(int(self._ask("result", form)))

    def peak_bytes(self) -> int:
        return max(1024 * status_of(pid, "VmHWM") for pid in self._pids)

    def _signal(self, number: signal.Signals) -> None:
        for pid in self._pids if self._process.poll() is None else []:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    @contextmanager
    def _awake(self) -> Iterator[None]:
        self._signal(signal.SIGCONT)
        yield
        self._signal(signal.SIGSTOP)

    def _ask(self, request: str, form: int) -> str:
        self._requests.write(f"{request} {form}\n".encode())
        self._requests.flush()
        return self._read_line()

    def _read_line(self) -> str:
        line = self._replies.readline()
        if not line:
            raise BenchError(f"the {self.name} worker ended with code {self._process.wait()}")
        return line.decode().strip()


def relative_difference(result: bytes, reference: bytes) -> float:
    import numpy as np  # comes with the peers; SparseFuse alone has nothing to compare with

    if len(result) != len(reference):
        return math.inf
    actual, expected = np.frombuffer(result), np.frombuffer(reference)
    difference = float(np.abs(actual - expected).max() / np.abs(expected).max())
    return math.inf if math.isnan(difference) else difference


def timed_forms(worker: Worker) -> list[tuple[float, str]]:
    return list(zip(map(statistics.median, worker.times), worker.forms, strict=True))


def reference_outcome(worker: Worker) -> Outcome:
    (seconds, form), *other_forms = timed_forms(worker)
    return Outcome(worker.name, form, seconds, None, other_forms, worker.peak_bytes())


def peer_outcome(worker: Worker, reference: Callable[[], bytes]) -> Outcome:
    (seconds, form), *slower_forms = sorted(timed_forms(worker))
    peak_bytes = worker.peak_bytes()  # before its results add to it
    results = map(worker.result, range(len(worker.forms)))
    differences = (relative_difference(result, reference()) for result in results if result)
    difference = max(differences, default=None)
    return Outcome(worker.name, form, seconds, difference, slower_forms, peak_bytes)


def race(workload: Workload, contenders: list[Contender], rounds: int) -> list[Outcome]:
    """One outcome for each contender that can do the workload. The first must, as the reference."""
    with ExitStack() as cleanup:
        workers = [Worker(contender, workload, cleanup) for contender in contenders]
        for worker in workers:
            if not worker.forms and (worker is workers[0] or worker.name in workload.targets):
                raise BenchError(f"the {worker.name} worker has no '{workload.operation}'")
        first, *others = entrants = [worker for worker in workers if worker.forms]
        for _ in range(rounds):
            for worker in entrants:
                for form in range(len(worker.forms)):
                    worker.run_form(form)
        reference = cache(lambda: first.result(0))
        return [reference_outcome(first), *(peer_outcome(worker, reference) for worker in others)]


def peak_bytes_by_form(workload: Workload, contender: Contender) -> list[tuple[int, str]]:
    """Each form runs in a process of its own, whose set-up counts too."""
    peaks = []
    for form in itertools.count():
        with ExitStack() as cleanup:
            worker = Worker(contender, workload, cleanup)
            worker.run_form(form)
            peaks.append((worker.peak_bytes(), worker.forms[form]))
            if form + 1 == len(worker.forms):
                break
    return peaks
