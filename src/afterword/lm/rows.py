"""Sorting tables of small integers, in memory and through scratch files."""

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import hot, kernel, prefetch
from afterword.lm.workspace import Scratch, Workspace

Rows = NDArray[np.int32]  # [rows, columns]

_AS_THEY_ARE = np.zeros(0, np.int32)
_AHEAD = 16


def sort_rows(rows: Rows, limits: list[int]) -> Rows:
    """Sort stably by the first columns, whose values are below `limits`. `rows` is overwritten."""
    spare = np.empty_like(rows)
    for column in reversed(range(len(limits))):
        _deal(rows, column, _AS_THEY_ARE, np.zeros(limits[column], np.int32), spare)
        rows, spare = spare, rows
    return rows


class Exchange:
    """Carries rows from numbered senders to the parts of the vocabulary that their first words are in."""

    def __init__(self, part_of: NDArray[np.int32], width: int, workspace: Workspace) -> None:
        self._part_of, self._width, self._scratch = part_of, width, Scratch(workspace)
        self._sent: dict[int, tuple[int, NDArray[np.int32]]] = {}

    def send(self, sender: int, rows: Rows) -> None:
        edges, dealt = np.zeros(self._part_of[-1] + 2, np.int32), np.empty_like(rows)
        _deal(rows, 0, self._part_of, edges[1:], dealt)
        self._sent[sender] = self._scratch.put(dealt).offset, edges

    def receive(self, part: int) -> Rows:
        """Return a part's rows: the first sender's first, each one's in the order sent."""
        sent = [
            (offset, *edges[part : part + 2].tolist()) for _, (offset, edges) in sorted(self._sent.items())
        ]
        rows, filled = np.empty((sum(last - first for _, first, last in sent), self._width), np.int32), 0
        for offset, first, last in sent:
            self._scratch.fill(rows[filled : filled + last - first], offset + 4 * self._width * first)
            filled += last - first
        return rows


@hot
def _key(rows: Rows, row: int, column: int, table: NDArray[np.int32]) -> np.uint32:
    value = np.uint32(rows[np.uint64(row), np.uint64(column)])
    return np.uint32(table[value]) if len(table) else value


@kernel("the n-gram sorter")
def _deal(rows: Rows, column: int, table: NDArray[np.int32], ends: NDArray[np.int32], out: Rows) -> None:
    """A counting sort by a column, looked up in `table` if there is one. Zeroed `ends` gets their ends."""
    for row in range(len(rows)):
        ends[_key(rows, row, column, table)] += 1
    total = 0
    for key in range(len(ends)):
        ends[key], total = total, total + ends[key]
    for row in range(len(rows)):
        prefetch(out, rows.shape[1] * ends[_key(rows, min(row + _AHEAD, len(rows) - 1), column, table)])
        slot = _key(rows, row, column, table)
        place = np.uint32(ends[slot])
        ends[slot] += 1
        for k in range(rows.shape[1]):
            out[place, k] = rows[row, k]
            if k == _NO_VECTORS:
                break


_NO_VECTORS = 63  # never reached; a second exit keeps LLVM from vectorizing a loop of four or five steps
