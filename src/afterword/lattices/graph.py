"""Arcs between numbered nodes, and the scores of the paths through them.

Node 0 starts every path and the last node ends it. Arcs lead to higher nodes, and are sorted by their target.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, kernel

Values: TypeAlias = NDArray[np.float64]

NO_WORD = 0
MAX_CELLS = 100_000_000  # of a table of nodes by words

ARC = np.dtype(
    [
        *((name, "<i8") for name in ("source", "target", "word")),
        *((name, "<f8") for name in ("acoustic", "lm", "bias")),  # of which `bias` is weighted already
    ]
)


def sweeps(arcs: Records, scores: Values, nodes: int, add_up: bool = False) -> tuple[Values, Values]:
    """Return each node's best path from the start and to the end, or with `add_up` the sum of all."""
    ahead, behind = np.full((2, nodes), -np.inf)
    ahead[0] = behind[-1] = 0
    _sweep(arcs, scores, add_up, ahead, behind)
    return ahead, behind


def within(arcs: Records, scores: Values, times: Values, margin: float) -> tuple[Records, Values]:
    """Keep the arcs on whole paths within `margin` of the best, and the times of their nodes."""
    ahead, behind = sweeps(arcs, scores, len(times))
    through = ahead[arcs["source"]] + scores + behind[arcs["target"]]
    kept = arcs[(through >= ahead[-1] - margin - 1e-6) & (through > -np.inf)]
    used = np.zeros(len(times), np.bool_)
    used[kept["source"]] = used[kept["target"]] = True
    numbers = used.cumsum() - 1
    kept["source"], kept["target"] = numbers[kept["source"]], numbers[kept["target"]]
    return kept, times[used]


def best_path(arcs: Records, scores: Values, nodes: int) -> list[int]:
    ahead, _ = sweeps(arcs, scores, nodes)
    into = np.zeros(nodes, np.int64)
    winners = np.flatnonzero(ahead[arcs["source"]] + scores == ahead[arcs["target"]])[::-1]
    into[arcs["target"][winners]] = winners
    path, node, sources = [], nodes - 1, arcs["source"]
    while node:
        path.append(int(into[node]))
        node = sources[path[-1]]
    return path[::-1]


@kernel("the lattice tools")
def _sweep(arcs: Records, scores: Values, add_up: bool, ahead: Values, behind: Values) -> None:
    for i in range(len(arcs)):
        j = len(arcs) - 1 - i
        for totals, old, new, score in (
            (ahead, arcs[i].source, arcs[i].target, scores[i]),
            (behind, arcs[j].target, arcs[j].source, scores[j]),
        ):
            path = totals[old] + score
            totals[new] = np.logaddexp(totals[new], path) if add_up else max(totals[new], path)
