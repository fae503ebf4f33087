"""SciPy's worker for the searches, in the protocol that race.py describes.

usage: scipy_searches.py PRINT_INPUT OPERATION NAME=VALUE...
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from inputs import RawInputs
from numpy.typing import NDArray
from protocol import serve
from scipy import sparse
from scipy.sparse import csgraph


def levels_from(order_and_parents: Any) -> NDArray[np.float64]:
    """SciPy gives no levels, and is not charged for working them out."""
    order, parents = order_and_parents
    levels = np.full(len(parents), -1.0)
    levels[order[0]] = 0
    for node in order[1:]:
        levels[node] = levels[parents[node]] + 1
    return levels


def with_unreached_marked(distances: Any) -> NDArray[np.float64]:
    return np.where(np.isinf(distances), -1.0, distances)


def main() -> None:
    operation, inputs = RawInputs.from_arguments()
    offsets, cols, lengths = inputs.csr("search_graph")
    a = sparse.csr_array(
        (lengths.astype(np.float64), cols.copy(), offsets.copy()), shape=(len(offsets) - 1,) * 2
    )
    searches: dict[str, tuple[str, Callable[[], Any], Callable[[Any], NDArray[np.float64]]]] = {
        "levels": ("breadth_first_order", lambda: csgraph.breadth_first_order(a, 0), levels_from),
        "shortest_paths": (
            "dijkstra",
            lambda: csgraph.dijkstra(a, indices=0),
            with_unreached_marked,
        ),
    }
    description, search, to_numbers = searches[operation]
    serve([(description, search)], to_numbers)


if __name__ == "__main__":
    main()
