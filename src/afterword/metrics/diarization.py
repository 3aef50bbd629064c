"""Who spoke when: diarization error as NIST's md-eval counts it, and the Jaccard error of DIHARD."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.records import Turn


class Seconds(NamedTuple):
    """Where two people talk at once, a second counts twice."""

    speech: float
    missed: float
    false_alarm: float
    confusion: float


def diarization_errors(
    reference: Sequence[Turn],
    hypothesis: Sequence[Turn],
    stretches: Sequence[Turn] | None,
    collar: float,
    skip_overlap: bool,
) -> tuple[Seconds, list[float]]:
    """Score one recording. Return its errors, and each reference speaker's Jaccard error.

    Speakers are matched, and Jaccard errors counted, over all of `stretches`, whatever the collar.
    """
    from scipy.optimize import linear_sum_assignment

    collars = (
        [Turn(edge - collar, edge + collar) for turn in reference for edge in turn[:2]] if collar else []
    )
    cuts = np.unique(
        [turn[:2] for turn in (*reference, *hypothesis, *(stretches or ()), *collars)] or [(0.0, 0.0)]
    )
    lengths = np.diff(cuts)
    if stretches is not None:
        lengths = lengths * _active(stretches, cuts).any(0)
    ours, theirs = _active(reference, cuts), _active(hypothesis, cuts)
    together = (ours * lengths) @ theirs.T
    rows, columns = linear_sum_assignment(together, maximize=True)
    said, heard, matched = ours.sum(0), theirs.sum(0), (ours[rows] & theirs[columns]).sum(0)
    scored = lengths * ~_active(collars, cuts).any(0) * (said < 2 if skip_overlap else 1)
    counts = said, np.maximum(said - heard, 0), np.maximum(heard - said, 0), np.minimum(said, heard) - matched

    spoken = ours @ lengths
    overlap = together[spoken > 0] / (spoken[spoken > 0, None] + theirs @ lengths - together[spoken > 0])
    jaccard = np.ones(len(overlap))
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    jaccard[rows] -= overlap[rows, columns]
    return Seconds(*(float(count @ scored) for count in counts)), jaccard.tolist()


def _active(turns: Sequence[Turn], cuts: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return [speakers, pieces between cuts]. A speaker's own turns may overlap."""
    ids: dict[object, int] = {}
    speakers = np.array([ids.setdefault(turn.speaker, len(ids)) for turn in turns], np.intp)
    changes = np.zeros((len(ids), len(cuts)), np.int32)
    np.add.at(changes, (speakers, np.searchsorted(cuts, [turn.start for turn in turns])), 1)
    np.add.at(changes, (speakers, np.searchsorted(cuts, [turn.end for turn in turns])), -1)
    return np.cumsum(changes, 1, np.int32)[:, :-1] > 0
