"""Aligning word graphs of any length, exactly, in memory linear in the input.

The table of costs is filled in blocks of rows. A few rows are kept on the way; from those, last first,
the blocks are filled again and traced back. The second time the goal is near and its cost known, so only a
narrow band is alive.
"""

import bisect
import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records
from afterword.errors import InputError
from afterword.metrics.alignment import COSTS, Alignment, Edit, Rules, Words, unit_edits
from afterword.metrics.graph_search import NEVER, TIME, Goal, Problem, Table, search
from afterword.metrics.graphs import SCALE, Graph, build_graphs
from afterword.text import markup

Times = NDArray[np.float64]  # [words, 2]

UNTIMED = np.zeros(0, TIME)

_WORTH_PRUNING = 2500  # cells
_BLOCK_CELLS = 1 << 21
_MOST_BLOCK_CELLS = 1 << 27
_KEPT_ROWS = 64  # at each level of the recursion


def align_graphs(
    reference: Words, hypothesis: Words, rules: Rules, times: tuple[Times, Times] | None = None
) -> Alignment:
    """Align texts that may hold marks. With `times`, for plain texts, only words that overlap can align."""
    ours, theirs = build_graphs(reference, hypothesis, rules)
    miss, gap = (cost * SCALE for cost in COSTS[rules.costs])
    limit = NEVER - 1
    if times is None and len(reference) * len(hypothesis) > _WORTH_PRUNING:
        # Any alignment bounds the best one. Each empty branch adds one to its cost.
        rough = unit_edits(markup.first_choices(reference), markup.first_choices(hypothesis))
        limit = (
            sum(miss if kind == "replace" else gap for kind, _, _ in rough) + len(reference) + len(hypothesis)
        )
    rows, columns = _timed(*times) if times else (UNTIMED, UNTIMED)
    plain = times is None and int(theirs.items["sure"][-1]) == len(theirs.items) - 1
    problem = Problem(ours.items, theirs.items, rows, columns, gap, plain)
    return _read_path(ours, theirs, _Search(problem, ours).path(limit))


def _timed(ours: Times, theirs: Times) -> tuple[Records, Records]:
    rows, columns = np.zeros(len(ours) + 1, TIME), np.zeros(len(theirs) + 1, TIME)
    for items, times in ((rows, ours), (columns, theirs)):
        items["start"][1:], items["end"][1:] = times.T
    # The columns that a word may align with. Its row must reach those of the next, and no bound moves left.
    low = np.searchsorted(np.maximum.accumulate(theirs[:, 1]), ours[:, 0], "right")
    high = np.searchsorted(np.minimum.accumulate(theirs[::-1, 0])[::-1], ours[:, 1], "left")
    rows["low"] = np.minimum.accumulate(np.append(0, low)[::-1])[::-1]
    rows["high"] = np.maximum.accumulate(np.append(np.maximum(low, high), len(theirs)))
    return rows, columns


class _Row(NamedTuple):
    low: int
    costs: NDArray[np.int64]


class _Search:
    def __init__(self, problem: Problem, reference: Graph) -> None:
        self._problem = problem
        rows, width = len(problem.reference), len(problem.hypothesis)
        self._ends = [0, rows - 1]  # of blocks, which no branch may cross
        if rows * width > _BLOCK_CELLS:
            cuts, self._ends = reference.cuts(), [0]
            while self._ends[-1] < rows - 1:
                fitting = bisect.bisect_right(cuts, self._ends[-1] + _BLOCK_CELLS // width) - 1
                self._ends.append(cuts[max(fitting, bisect.bisect_right(cuts, self._ends[-1]))])
        height = max(b - a for a, b in itertools.pairwise(self._ends)) + 1
        if height * width > _MOST_BLOCK_CELLS:
            raise InputError(
                f"a choice between alternatives is {height:,} words long. Split it into shorter ones"
            )
        self._table = Table(np.empty((height, width), np.int64), np.zeros((height, 2), np.int64))
        self._path, self._length = np.empty((rows + width, 2), np.int32), 0

    def path(self, limit: int) -> list[list[int]]:
        goal = Goal(self._ends[-1], len(self._problem.hypothesis) - 1, limit)
        self._solve(0, len(self._ends) - 1, None, goal)
        pairs: list[list[int]] = self._path[: self._length][::-1].tolist()
        return pairs

    def _solve(self, first: int, last: int, start: _Row | None, goal: Goal) -> int:
        """Trace the path through blocks `first` to `last`. Return the column at which it enters them."""
        if last - first == 1:
            return self._search(first, start, goal)
        stride = -(-(last - first) // _KEPT_ROWS)
        kept, row = {first: start}, start
        for block in range(first, first + (last - first - 1) // stride * stride):
            self._search(block, row, goal)
            row = self._row(self._ends[block + 1] - self._ends[block])
            if (block + 1 - first) % stride == 0:
                kept[block + 1] = row
        for block, row in reversed(kept.items()):
            column = self._solve(block, min(block + stride, last), row, goal)
            if row:
                goal = Goal(self._ends[block], column, int(row.costs[column - row.low]))
        return column

    def _search(self, block: int, start: _Row | None, goal: Goal) -> int:
        if start:
            high = start.low + len(start.costs)
            self._table.costs[0, start.low : high] = start.costs
            self._table.spans[0] = start.low, high
        first, last = self._ends[block : block + 2]
        column, self._length = search(self._problem, self._table, first, last, goal, self._path, self._length)
        return column

    def _row(self, row: int) -> _Row:
        low, high = self._table.spans[row].tolist()
        return _Row(low, self._table.costs[row, low:high].copy())


def _read_path(ours: Graph, theirs: Graph, path: list[list[int]]) -> Alignment:
    reference: list[str] = []
    hypothesis: list[str] = []
    edits = []
    our_ids, their_ids = ours.items["word"].tolist(), theirs.items["word"].tolist()
    for k, j in path:
        said, written = ours.words[k], theirs.words[j]
        if k and j and our_ids[k] == their_ids[j]:
            written = said  # a compound or a fragment counts as the reference has it
        elif not j and k in ours.optional:
            written = [markup.SKIPPED]
        elif not k and j in theirs.optional:
            said = [markup.SKIPPED]
        elif said or written:
            kind = "replace" if said and written else "delete" if said else "insert"
            edits.append(Edit(kind, len(reference), len(hypothesis)))
        reference += said
        hypothesis += written
    return Alignment(reference, hypothesis, edits)
