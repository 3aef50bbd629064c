"""Intervals on a ratio of sums, such as a pooled error rate or the difference of two.

Errors within a speaker move together, so whole clusters are resampled. The bootstrap is studentized and
symmetric, since the percentile kind covers only 88% of the time with ten speakers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.95
FEWEST_CLUSTERS = 6  # with fewer, even a unanimous result happens by chance more than 5% of the time

_RESAMPLES = 9999
_MOST_TO_RESAMPLE = 500  # clusters; past this Student's t gives the same answer


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    level: float
    resampled: str  # "speakers", "recordings" or "utterances"
    clusters: int


class Clusters(NamedTuple):
    kind: str
    of: NDArray[np.intp]  # each utterance's cluster
    size: int
    caveat: str | None  # what the interval does not cover

    def sums(self, values: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.bincount(self.of, values, self.size).astype(np.float64)


def choose_clusters(speakers: Sequence[object], recordings: Sequence[object]) -> Clusters:
    """Take speakers if there are enough, else recordings, else utterances. None stands for unknown."""
    known = set(speakers) - {None}
    if len(known) >= FEWEST_CLUSTERS:
        # An utterance of no known speaker may be anyone's, so all of those count as one.
        return _numbered("speakers", speakers, None)
    kind, labels = "utterances", list[object](range(len(speakers)))
    if None not in recordings and len(set(recordings)) >= FEWEST_CLUSTERS:
        kind, labels = "recordings", list(recordings)
    if known:
        who = "this speaker" if len(known) == 1 else f"these {len(known)} speakers"
        caveat = (
            f"With under {FEWEST_CLUSTERS} speakers, {kind} were resampled: the result holds for {who} only."
        )
    else:
        caveat = (
            f"No speakers were given, so {kind} were resampled: the result holds for these speakers only."
        )
    return _numbered(kind, labels, caveat)


def _numbered(kind: str, labels: Sequence[object], caveat: str | None) -> Clusters:
    ids: dict[object, int] = {}
    of = np.array([ids.setdefault(label, len(ids)) for label in labels], np.intp)
    return Clusters(kind, of, len(ids), caveat)


def ratio_interval(
    numerators: NDArray[np.int64], denominators: NDArray[np.int64], clusters: Clusters
) -> tuple[Interval, float]:
    """Return the interval on sum(numerators) / sum(denominators), and the p-value of its being zero.

    The interval leaves out zero exactly when the p-value is under 1 - LEVEL.
    """
    tops, bottoms = clusters.sums(numerators), clusters.sums(denominators)
    order = np.lexsort((tops * np.sign(tops.sum() or 1), bottoms))  # so that the order of rows never matters
    tops, bottoms = tops[order], bottoms[order]
    estimate, error = map(float, _estimate(tops, bottoms))
    if error < 1e-12:  # clusters that happen to agree do not make a rate certain: take counting noise
        error = math.sqrt(max(np.abs(tops).sum(), 1)) / bottoms.sum()
    reach, p_value = (
        (math.inf, 1.0) if len(tops) < 2 else _reach(tops, bottoms, estimate, abs(estimate) / error)
    )
    margin = float(reach * error)
    return Interval(estimate - margin, estimate + margin, LEVEL, clusters.kind, clusters.size), p_value


def _estimate(tops: NDArray[np.float64], bottoms: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    """Return the ratio and its linearized standard error, along the last axis."""
    size, total = tops.shape[-1], bottoms.sum(-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = tops.sum(-1) / total
        squares = ((tops - ratio[..., None] * bottoms) ** 2).sum(-1)
        return ratio, np.sqrt(squares * size / max(size - 1, 1)) / total


def _reach(
    tops: NDArray[np.float64], bottoms: NDArray[np.float64], estimate: float, observed: float
) -> tuple[float, float]:
    """Return the interval's half-width in standard errors, and the p-value of `observed` of them."""
    size = len(tops)
    if FEWEST_CLUSTERS <= size <= _MOST_TO_RESAMPLE:
        generator, batches = np.random.default_rng(0), []
        for _ in range(_RESAMPLES // 101):  # in batches that stay in the CPU's cache
            picks = generator.integers(size, size=(101, size))
            batches.append(_estimate(tops[picks], bottoms[picks]))
        ratios, errors = np.concatenate(batches, axis=1)
        flat = ~(errors > 1e-12)
        if flat.mean() < 0.01:  # when few errors change, many resamples have no variance
            t = np.sort(np.where(flat, np.inf, np.abs(ratios - estimate) / np.where(flat, 1, errors)))
            beyond = round((1 - LEVEL) * (len(t) + 1)) - 1
            return float(t[-beyond]), (1 + int(np.count_nonzero(t >= observed))) / (len(t) + 1)
    from scipy.special import stdtr, stdtrit

    return float(stdtrit(size - 1, (1 + LEVEL) / 2)), float(2 * stdtr(size - 1, -observed))
