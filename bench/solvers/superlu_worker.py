"""The worker of SuperLU, through SciPy, in the protocol that race.py describes.

usage: superlu_worker.py lu_solve operands=FOLDER system=NAME
"""

from functools import partial
from typing import Any

from protocol import serve
from scipy.sparse import linalg
from solver_system import System

SYMMETRIC = {
    "permc_spec": "MMD_AT_PLUS_A",
    "diag_pivot_thresh": 0.01,
    "options": {"SymmetricMode": True},
}
SETTINGS: dict[str, dict[str, Any]] = {
    "COLAMD": {"permc_spec": "COLAMD"},
    "minimum degree of A + A.T": {"permc_spec": "MMD_AT_PLUS_A"},
    "the same, in symmetric mode": SYMMETRIC,
    "the same, with panels of 4": SYMMETRIC | {"panel_size": 4, "relax": 4},
}


def main() -> None:
    _, system = System.from_arguments()
    by_columns = system.a.tocsc()

    def run(settings: dict[str, Any]) -> Any:
        return linalg.splu(by_columns, **settings).solve(system.b)

    serve([(name, partial(run, settings)) for name, settings in SETTINGS.items()], system.checked)


if __name__ == "__main__":
    main()
