"""The matched-pairs sentence-segment word error test (Gillick and Cox 1989), as NIST's sc_stats runs it."""

import math
from dataclasses import dataclass

import numpy as np

from afterword.metrics.alignment import INSERT
from afterword.metrics.corpus import Alignments
from afterword.metrics.origins import positions_in

_BOUNDARY = 2  # words in a row that both systems have right


@dataclass(frozen=True)
class Mapsswe:
    """It takes segments as independent, so it says nothing about other speakers."""

    segments: int
    mean: float  # a's errors minus b's, per segment
    standard_deviation: float
    z: float
    p_value: float


def mapsswe(a: Alignments, b: Alignments) -> Mapsswe:
    theirs = b.edits.copy()
    for u in np.flatnonzero(b.counts.any(1)).tolist():
        if a.references[u] != b.references[u]:  # the systems chose different alternatives
            places = np.append(positions_in(a[u].reference, b[u].reference), a.lengths[u])
            rows = slice(*b.first_edits[u : u + 2])
            theirs[rows, 2] = places[theirs[rows, 2]]
    edits = np.concatenate([a.edits, theirs]).astype(np.int64)
    signs = np.repeat([1, -1], [len(a.edits), len(theirs)])
    starts = (edits[:, 0] << 32) + edits[:, 2]
    order = np.argsort(starts)
    ends = np.maximum.accumulate((starts + (edits[:, 1] != INSERT))[order])
    opens = starts[order] - np.append(-_BOUNDARY, ends[:-1]) >= _BOUNDARY
    differences = np.bincount(np.cumsum(opens) - 1, signs[order])
    if len(differences) < 2:
        return Mapsswe(len(differences), float(differences.sum()), math.nan, math.nan, 1.0)
    mean, deviation = float(differences.mean()), float(differences.std(ddof=1))
    z = mean * math.sqrt(len(differences)) / deviation if deviation else 0.0  # as sc_stats has it
    return Mapsswe(len(differences), mean, deviation, z, math.erfc(abs(z) / math.sqrt(2)))
