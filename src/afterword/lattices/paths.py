"""Searching a lattice: for its best different texts, and for the text nearest to a reference."""

import heapq
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, kernel
from afterword.errors import InputError
from afterword.lattices.graph import MAX_CELLS, NO_WORD, Values, sweeps

Chain: TypeAlias = tuple[int, Any] | None  # an arc, and the chain before it
Reached: TypeAlias = dict[int, tuple[float, Chain]]  # by node: the best way to get there with one text

_CELL = np.dtype([(name, "<i4") for name in ("errors", "arc", "column")])


def distinct_paths(arcs: Records, scores: Values, nodes: int) -> Iterator[list[int]]:
    """Yield the best path of each text, best first. It is A* over beginnings of texts, so none repeats."""
    behind = sweeps(arcs, scores, nodes)[1].tolist()
    leaving: list[list[tuple[int, int, int, float]]] = [[] for _ in range(nodes)]
    columns = (arcs[name].tolist() for name in ("source", "target", "word"))
    for arc, (source, target, word, score) in enumerate(zip(*columns, scores.tolist(), strict=True)):
        leaving[source].append((arc, target, word, score))
    newest = itertools.count(0, -1)  # of equals the last pushed goes first, so the search runs to the end
    waiting: list[tuple[float, int, Reached]] = [(0.0, 0, {0: (0.0, None)})]
    while waiting:
        reached = heapq.heappop(waiting)[2]
        if nodes in reached:
            yield _unchained(reached[nodes][1])
            continue
        by_word: dict[int, Reached] = {NO_WORD: reached}
        due = sorted(reached)
        while due:
            node = heapq.heappop(due)
            total, chain = reached[node]
            for arc, target, word, score in leaving[node]:
                after = by_word.setdefault(word, {})
                if word == NO_WORD and target not in after:
                    heapq.heappush(due, target)
                if target not in after or total + score > after[target][0]:
                    after[target] = total + score, (arc, chain)
        del by_word[NO_WORD]
        for after in by_word.values():
            hope = max(total + behind[node] for node, (total, _) in after.items())
            heapq.heappush(waiting, (-round(hope, 7), next(newest), after))
        if ended := reached.get(nodes - 1):
            heapq.heappush(waiting, (-round(ended[0], 7), next(newest), {nodes: ended}))


def _unchained(chain: Chain) -> list[int]:
    path = []
    while chain:
        arc, chain = chain
        path.append(arc)
    return path[::-1]


def nearest_path(
    arcs: Records, nodes: int, units: Sequence[Sequence[str]], reference: Sequence[str]
) -> list[int]:
    """Return a path with the fewest errors. `units` holds each of the lattice's words as it is scored."""
    if nodes * (len(reference) + 1) > MAX_CELLS:
        raise InputError(
            f"a lattice of {nodes:,} nodes is too large for an oracle against {len(reference):,} words. "
            "Cut the recording into utterances"
        )
    ids = dict(zip(reference, itertools.count()))
    said, written = (
        np.array([ids.get(unit, -1) for unit in side], np.int64)
        for side in (reference, itertools.chain.from_iterable(units))
    )
    table = np.zeros((nodes + 1, len(said) + 1), _CELL)  # the last row is scratch space
    table["errors"][0], table["errors"][1:] = range(len(said) + 1), np.iinfo(np.int32).max
    _fill(arcs, written, np.cumsum([0, *map(len, units)], dtype=np.int64), said, table)
    path, node, column = [], nodes - 1, len(said)
    while node:
        _, arc, column = table[node, column].item()
        path.append(arc)
        node = arcs["source"][arc]
    return path[::-1]


@kernel("the lattice oracle")
def _fill(
    arcs: Records,
    units: NDArray[np.int64],
    starts: NDArray[np.int64],
    said: NDArray[np.int64],
    table: Records,
) -> None:
    row = table[-1]
    for i in range(len(arcs)):
        for j in range(len(row)):
            row[j].errors, row[j].arc, row[j].column = table[arcs[i].source, j].errors, i, j
        for unit in units[starts[arcs[i].word] : starts[arcs[i].word + 1]]:
            diagonal = row[0].errors, row[0].column
            row[0].errors += 1
            for j in range(1, len(row)):
                above = row[j].errors, row[j].column
                matched = diagonal[0] + (unit != said[j - 1])
                row[j].errors += 1
                if matched <= row[j].errors:
                    row[j].errors, row[j].column = matched, diagonal[1]
                if row[j - 1].errors + 1 < row[j].errors:
                    row[j].errors, row[j].column = row[j - 1].errors + 1, row[j - 1].column
                diagonal = above
        for j in range(len(row)):
            if row[j].errors < table[arcs[i].target, j].errors:
                table[arcs[i].target, j] = row[j]
