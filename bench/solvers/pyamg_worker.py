"""PyAMG's worker, in the protocol that race.py describes.

usage: pyamg_worker.py multigrid_cg operands=FOLDER system=NAME
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pyamg
from protocol import serve
from solver_system import TOLERANCE, System

# Half the sweeps of its default, and still symmetric.
ONE_WAY = {
    "presmoother": ("gauss_seidel", {"sweep": "forward"}),
    "postsmoother": ("gauss_seidel", {"sweep": "backward"}),
}
HIERARCHIES: dict[str, Callable[..., Any]] = {
    "Ruge-Stuben": pyamg.ruge_stuben_solver,
    "Ruge-Stuben, one-way sweeps": partial(pyamg.ruge_stuben_solver, **ONE_WAY),
    "smoothed aggregation": pyamg.smoothed_aggregation_solver,
}


def main() -> None:
    _, system = System.from_arguments()

    def run(hierarchy: Callable[..., Any]) -> Any:
        return hierarchy(system.a).solve(system.b, tol=TOLERANCE, accel="cg")

    serve([(name, partial(run, make)) for name, make in HIERARCHIES.items()], system.checked)


if __name__ == "__main__":
    main()
