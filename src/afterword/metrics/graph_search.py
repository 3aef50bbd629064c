"""The cheapest alignment of two word graphs, under any costs. Plain text is a graph without branches.

A graph is an array of items in topological order, of which the first is the start. An item is a word that
follows `before`, or a join of the two paths that end at `before` and `other`. Ties go as in sclite: a match
or substitution first, then an insertion, then a deletion, and the earlier branch.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Record, Records, hot, index, kernel

NEVER = 1 << 60  # the cost of what is not allowed; three of them still fit in 64 bits
NOT_A_JOIN = -1

ITEM = np.dtype(
    [
        ("word", "<i8"),
        ("skip", "<i8"),  # the cost of leaving it unaligned
        ("miss", "<i8"),  # and of aligning it with another word
        ("before", "<i4"),
        ("other", "<i4"),
        ("sure", "<i4"),  # how many words up to here are on every path, and not optional
        ("reach", "<i4"),  # the last item that follows this one or an earlier one
    ]
)
# Words align only if their times overlap. `low` and `high` bound the columns in which a row can do so.
TIME = np.dtype([("start", "<f8"), ("end", "<f8"), ("low", "<i8"), ("high", "<i8")])


class Problem(NamedTuple):
    reference: Records
    hypothesis: Records
    reference_times: Records  # both empty if time does not matter
    hypothesis_times: Records
    gap: int  # the cost of skipping a sure word
    plain: bool  # the hypothesis has no branches or optional words, and time does not matter


class Table(NamedTuple):
    """Costs from the start, a row per reference item. Only a row's span of columns is alive."""

    costs: NDArray[np.int64]
    spans: NDArray[np.int64]  # [rows, 2]


class Goal(NamedTuple):
    """The cell to reach. Cells that cannot lie on a path to it within `limit` are dropped."""

    row: int
    column: int
    limit: int


@hot
def _cost(table: Table, row: int, column: int) -> int:
    return index(table.costs[row, column]) if table.spans[row, 0] <= column < table.spans[row, 1] else NEVER


@hot
def _pairing(problem: Problem, k: int, j: int) -> int:
    if len(problem.reference_times):
        ours, theirs = problem.reference_times[k], problem.hypothesis_times[j]
        if ours.start >= theirs.end or theirs.start >= ours.end:
            return NEVER
    ours, theirs = problem.reference[k], problem.hypothesis[j]
    return 0 if ours.word == theirs.word else index(max(ours.miss, theirs.miss))


@hot
def _hopeless(problem: Problem, goal: Goal, k: int, j: int, cost: int) -> bool:
    """Whether the words that one side has more than the other would take a path past the limit."""
    ours = problem.reference[goal.row].sure - problem.reference[k].sure - (goal.column - j)
    theirs = problem.hypothesis[goal.column].sure - problem.hypothesis[j].sure - (goal.row - k)
    return bool(cost + problem.gap * max(ours, theirs, 0) > goal.limit)


@hot
def _cell(problem: Problem, table: Table, first: int, item: Record, k: int, j: int) -> int:
    row, above, theirs = k - first, item.before - first, problem.hypothesis[j]
    if k == 0:
        best = 0 if j == 0 else NEVER
    elif item.other != NOT_A_JOIN:
        return min(_cost(table, above, j), _cost(table, item.other - first, j))
    else:
        best = _cost(table, above, j) + item.skip
    if theirs.other != NOT_A_JOIN:
        return min(_cost(table, row, theirs.before), _cost(table, row, theirs.other))
    if j:
        best = min(best, _cost(table, row, theirs.before) + theirs.skip)
        if k:
            best = min(best, _cost(table, above, theirs.before) + _pairing(problem, k, j))
    return min(best, NEVER)


@hot
def _fill_plainly(
    problem: Problem, above: NDArray[np.int64], costs: NDArray[np.int64], item: Record, low: int, high: int
) -> None:
    """What `_cell` comes to with no branches and three live neighbours; four times as fast."""
    word, miss, skip, gap, cost = item.word, item.miss, item.skip, problem.gap, costs[low - 1]
    theirs, diagonal, straight, out = (
        problem.hypothesis[low:high],
        above[low - 1 : high],
        above[low:high],
        costs[low:high],
    )
    for x in range(high - low):
        cost = min(
            diagonal[x] + (0 if theirs[x].word == word else miss), straight[x] + skip, NEVER, cost + gap
        )
        out[x] = cost


@hot
def fill_rows(problem: Problem, table: Table, first: int, last: int, goal: Goal) -> None:
    """Fill the rows of items `first` to `last`. Unless it is the start, that of `first` is given."""
    spans = table.spans
    for k in range(first + (first > 0), last + 1):
        item, row = problem.reference[k], k - first
        low, high = 0, 1
        if k:
            low, high = spans[item.before - first, 0], spans[item.before - first, 1]
        if item.other != NOT_A_JOIN:
            low, high = min(low, spans[item.other - first, 0]), max(high, spans[item.other - first, 1])
        end = goal.column
        if len(problem.reference_times):
            low, end = max(low, problem.reference_times[k].low), min(end, problem.reference_times[k].high)
        j, reach = low, index(problem.hypothesis[max(high - 1, 0)].reach)
        spans[row, 0], spans[row, 1] = low, end + 1
        while j <= min(reach, end):
            table.costs[row, j] = cost = _cell(problem, table, first, item, k, j)
            if j >= high and not _hopeless(problem, goal, k, j, cost):
                reach = index(problem.hypothesis[j].reach)
            j += 1
            if problem.plain and k and item.other == NOT_A_JOIN and j < min(high, end):
                _fill_plainly(
                    problem, table.costs[item.before - first], table.costs[row], item, j, min(high, end)
                )
                j = min(high, end)
        while low < j and _hopeless(problem, goal, k, low, table.costs[row, low]):
            low += 1
        while low < j and _hopeless(problem, goal, k, j - 1, table.costs[row, j - 1]):
            j -= 1
        spans[row, 0], spans[row, 1] = (low, j) if low < j else (goal.column + 1, 0)


@hot
def trace_back(
    problem: Problem, table: Table, first: int, k: int, j: int, path: NDArray[np.int32], length: int
) -> tuple[int, int]:
    """Add pairs of items to `path`, last first, with 0 for none. Return the column reached and the length."""
    while k > first or (first == 0 and j > 0):
        ours, theirs, row = problem.reference[k], problem.hypothesis[j], k - first
        cost, above = table.costs[row, j], ours.before - first
        if ours.other != NOT_A_JOIN:
            k = index(ours.before if _cost(table, above, j) == cost else ours.other)
            continue
        if theirs.other != NOT_A_JOIN:
            j = index(theirs.before if _cost(table, row, theirs.before) == cost else theirs.other)
            continue
        paired = k > 0 and j > 0 and _cost(table, above, theirs.before) + _pairing(problem, k, j) == cost
        inserted = not paired and j > 0 and _cost(table, row, theirs.before) + theirs.skip == cost
        path[length, 0], path[length, 1] = 0 if inserted else k, j if paired or inserted else 0
        length += 1
        k, j = k if inserted else index(ours.before), index(theirs.before) if paired or inserted else j
    return j, length


@kernel("the graph aligner")
def search(
    problem: Problem, table: Table, first: int, last: int, goal: Goal, path: NDArray[np.int32], length: int
) -> tuple[int, int]:
    """Fill a block of rows, and if it ends at the goal, trace back through it."""
    fill_rows(problem, table, first, last, goal)
    if last < goal.row:
        return 0, length
    return trace_back(problem, table, first, last, goal.column, path, length)
