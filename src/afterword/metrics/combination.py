"""The optimal reference combination (von Neumann et al. 2023), searched over all streams at once.

A table has an axis per stream, and holds the best gain with so many of each stream's words used up. A match
gains 2 and a substitution 1, so the errors are the words on both sides minus the gain.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import kernel
from afterword.errors import InputError
from afterword.metrics.alignment import Words

MAX_CELLS = 1_000_000_000  # segments times the product of the streams' lengths; two bytes each
MAX_WORDS = 32_000
_TILE = 128

Gains = NDArray[np.uint16]
Ids = NDArray[np.int32]


def best_streams(segments: Sequence[Words], streams: Sequence[Words]) -> list[int]:
    """Return each segment's stream."""
    shape = [len(stream) + 1 for stream in streams]
    if (len(segments) + 1) * math.prod(shape) > MAX_CELLS or sum(shape) > MAX_WORDS or len(shape) > 30:
        raise InputError(
            f"ORC-WER grows exponentially with the number of streams, and {len(segments):,} segments against "
            f"{len(streams)} streams of up to {max(shape) - 1:,} words are past its limit. "
            "Use cpwer or tcpwer, or score shorter stretches"
        )
    ids: dict[str, int] = {}
    ours, theirs = (
        [np.array([ids.setdefault(word, len(ids)) for word in words], np.int32) for words in side]
        for side in (segments, streams)
    )
    tables = [np.zeros(shape, np.uint16)]
    for segment in ours:
        best = tables[-1].copy()
        for axis, stream in enumerate(theirs):
            extended = _extended(np.moveaxis(tables[-1], axis, 0), segment, stream)
            np.maximum(best, np.moveaxis(extended, 0, axis), out=best)
        tables.append(best)

    place, chosen = [size - 1 for size in shape], []
    for segment, table in zip(reversed(ours), reversed(tables[:-1]), strict=True):
        options = []
        for axis, stream in enumerate(theirs):
            line = np.moveaxis(table, axis, -1)[tuple(place[:axis] + place[axis + 1 :])][: place[axis] + 1]
            # What the segment gains from each possible start, up to the place reached.
            rest = _extended(np.zeros_like(line), segment[::-1].copy(), stream[: place[axis]][::-1].copy())
            totals = line + rest[::-1]
            options.append((int(totals.max()), -axis, int(totals.argmax())))
        _, axis, start = max(options)
        place[-axis] = start
        chosen.append(-axis)
    return chosen[::-1]


def _extended(gains: Gains, segment: Ids, stream: Ids) -> Gains:
    """Align one more segment along the first axis."""
    flat = gains.copy(order="C").reshape(len(gains), -1)
    _extend(flat, segment, stream, np.empty((len(segment) + 1, _TILE), np.uint16), np.empty(_TILE, np.uint16))
    return flat.reshape(gains.shape)


@kernel("the reference combiner")
def _extend(gains: Gains, segment: Ids, stream: Ids, column: Gains, diagonal: Gains) -> None:
    """The innermost loops run across the other streams' positions, which are independent: they vectorize."""
    for first in range(0, gains.shape[1], _TILE):
        width = min(_TILE, gains.shape[1] - first)
        for j in range(len(gains)):
            cells = gains[j, first : first + width]
            for x in range(width):
                diagonal[x], column[0, x] = column[0, x], cells[x]
            for i in range(len(segment)):
                above, here = column[i], column[i + 1]
                if j == 0:
                    for x in range(width):
                        here[x] = above[x]
                    continue
                gain = np.uint16(2 if segment[i] == stream[j - 1] else 1)
                for x in range(width):
                    diagonal[x], here[x] = here[x], max(np.uint16(diagonal[x] + gain), here[x], above[x])
            for x in range(width):
                cells[x] = column[len(segment), x]
