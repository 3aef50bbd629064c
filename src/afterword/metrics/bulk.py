"""Aligning thousands of short plain texts in one compiled call, straight from their bytes.

At unit cost the edits are exactly RapidFuzz's, so a count never depends on the size of its corpus.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import hot, index, kernel, trailing_zeros
from afterword.metrics.alignment import COSTS, DELETE, INSERT, REPLACE
from afterword.metrics.graph_alignment import UNTIMED
from afterword.metrics.graph_search import NEVER, Goal, Problem, Table, fill_rows, trace_back
from afterword.metrics.graphs import SCALE, chain
from afterword.metrics.long_texts import MIXER

LEFT_OUT = -1  # the length of a line that is too long, or holds a control character

_MOST_WORDS = 512
_ONES = 0x0101010101010101
_HIGH_BITS = 0x8080808080808080 - (1 << 64)
_MIXER = MIXER - (1 << 64)
_NEWLINE = ord("\n")
_SPACES = sum(1 << code for code in range(33) if chr(code).isspace())

Integers = NDArray[np.int64]


class _Batch(NamedTuple):
    references: Integers  # the eight bytes from each position of the text
    hypotheses: Integers
    ours: Integers  # the keys of the words in the current line
    theirs: Integers
    lengths: Integers  # output, per line
    edits: NDArray[np.int32]  # output: line, kind, reference position, hypothesis position


def align_lines(
    references: str, hypotheses: str, lines: int, costs: str
) -> tuple[Integers, NDArray[np.int32]]:
    """Return each reference's length and all edits, each line's from last to first."""
    room = (len(references) + len(hypotheses)) // 2 + 2 * lines
    batch = _Batch(
        _overlapping_words(references),
        _overlapping_words(hypotheses),
        np.empty(_MOST_WORDS, np.int64),
        np.empty(_MOST_WORDS, np.int64),
        np.empty(lines, np.int64),
        np.empty((room, 4), np.int32),
    )
    if costs == "unit":
        used = _align_at_unit_cost(batch, np.empty((_MOST_WORDS + 1, _MOST_WORDS // 64, 2), np.int64))
    else:
        graphs = chain(_MOST_WORDS, costs), chain(_MOST_WORDS, costs)
        problem = Problem(*graphs, UNTIMED, UNTIMED, COSTS[costs][1] * SCALE, True)
        size = _MOST_WORDS + 1
        table = Table(np.empty((size, size), np.int64), np.empty((size, 2), np.int64))
        used = _align_weighted(batch, problem, table, np.empty((2 * size, 2), np.int32))
    return batch.lengths, batch.edits[:used].copy()


def _overlapping_words(lines: str) -> Integers:
    data = lines.encode(errors="surrogatepass") + b"\n" * 8
    return np.ndarray(len(data) - 7, "<i8", data, strides=(1,))


@hot
def _read_line(text: Integers, at: int, keys: Integers) -> tuple[int, int]:
    """Store a 64-bit key for each word. Return their number, and where the next line starts."""
    count, usable, key, inside = 0, True, 0, False
    while True:
        eight = text[at]
        # Flags the first byte under 33; later flags may be wrong, and are not looked at.
        size = trailing_zeros((eight - 33 * _ONES) & ~eight & _HIGH_BITS) >> 3
        if size == 8:
            key = (key ^ eight) * _MIXER
            key, inside, at = key ^ index(np.uint64(key) >> np.uint64(29)), True, at + 8
            continue
        if size or inside:
            keys[count % _MOST_WORDS] = key ^ (eight & ((1 << 8 * size) - 1))
            count += 1
        separator = eight >> 8 * size & 0xFF
        key, inside, at = 0, False, at + size + 1
        if separator == _NEWLINE:
            return (count if usable and count <= _MOST_WORDS else LEFT_OUT), at
        usable &= _SPACES >> separator & 1 == 1


@hot
def _read_pair(batch: _Batch, line: int, places: tuple[int, int]) -> tuple[int, int, tuple[int, int]]:
    """Return both sides' numbers of words, and where their next lines start. The first may be LEFT_OUT."""
    ours, our_place = _read_line(batch.references, places[0], batch.ours)
    theirs, their_place = _read_line(batch.hypotheses, places[1], batch.theirs)
    batch.lengths[line] = ours = LEFT_OUT if theirs == LEFT_OUT else ours
    return ours, theirs, (our_place, their_place)


@hot
def _record(batch: _Batch, used: int, line: int, kind: int, i: int, j: int) -> int:
    batch.edits[used, 0], batch.edits[used, 1], batch.edits[used, 2], batch.edits[used, 3] = line, kind, i, j
    return used + 1


@hot
def _fill_differences(ours: Integers, theirs: Integers, differences: Integers) -> None:
    """Myers's algorithm: per column, the rows at which the distance rises and those at which it falls."""
    blocks = (len(ours) + 63) >> 6
    for block in range(blocks):
        differences[0, block, 0], differences[0, block, 1] = -1, 0
    for j in range(len(theirs)):
        word, carry_up, carry_down = theirs[j], 1, 0
        for block in range(blocks):
            matches, part = 0, ours[block << 6 : (block + 1) << 6]
            for i in range(len(part)):
                matches |= index(part[i] == word) << i
            rises, falls = differences[j, block, 0], differences[j, block, 1]
            matches |= carry_down
            same = (((matches & rises) + rises) ^ rises) | matches | falls
            up, down = falls | ~(same | rises), same & rises
            up, down, carry_up, carry_down = (
                up << 1 | carry_up,
                down << 1 | carry_down,
                up >> 63 & 1,
                down >> 63 & 1,
            )
            differences[j + 1, block, 0], differences[j + 1, block, 1] = down | ~(same | up), up & same


@kernel("the bulk aligner")
def _align_at_unit_cost(batch: _Batch, differences: Integers) -> int:
    ours, theirs = batch.ours, batch.theirs
    used, places = 0, (0, 0)
    for line in range(len(batch.lengths)):
        i, j, places = _read_pair(batch, line, places)
        if i == LEFT_OUT:
            continue
        start = 0
        while start < min(i, j) and ours[start] == theirs[start]:
            start += 1
        while start < min(i, j) and ours[i - 1] == theirs[j - 1]:
            i, j = i - 1, j - 1
        _fill_differences(ours[start:i], theirs[start:j], differences)
        while i > start or j > start:
            block, bit = (i - start - 1) >> 6, (i - start - 1) & 63
            if i > start and differences[j - start, block, 0] >> bit & 1:
                i -= 1
                used = _record(batch, used, line, DELETE, i, j)
            elif i == start or differences[j - start - 1, block, 1] >> bit & 1:
                j -= 1
                used = _record(batch, used, line, INSERT, i, j)
            else:
                i, j = i - 1, j - 1
                if ours[i] != theirs[j]:
                    used = _record(batch, used, line, REPLACE, i, j)
    return used


@kernel("the bulk aligner for sclite's costs")
def _align_weighted(batch: _Batch, problem: Problem, table: Table, path: NDArray[np.int32]) -> int:
    ours, theirs = batch.ours, batch.theirs
    used, places = 0, (0, 0)
    for line in range(len(batch.lengths)):
        i, j, places = _read_pair(batch, line, places)
        if i == LEFT_OUT:
            continue
        while min(i, j) and ours[i - 1] == theirs[j - 1]:  # the trace would match these anyway
            i, j = i - 1, j - 1
        for k in range(max(i, j)):
            problem.reference[k + 1].word, problem.hypothesis[k + 1].word = ours[k], theirs[k]
        fill_rows(problem, table, 0, i, Goal(i, j, NEVER - 1))
        for step in range(trace_back(problem, table, 0, i, j, path, 0)[1]):
            said, written = path[step, 0] > 0, path[step, 1] > 0
            i, j = i - said, j - written
            if not (said and written):
                used = _record(batch, used, line, DELETE if said else INSERT, i, j)
            elif ours[i] != theirs[j]:
                used = _record(batch, used, line, REPLACE, i, j)
    return used
