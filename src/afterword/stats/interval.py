"""Intervals on a ratio of sums, such as a pooled error rate or the difference of two.

Errors within a speaker move together, so whole clusters are resampled, in two ways. Flipping their signs
is an exact test of "no difference" for clusters of any sizes; inverted, it gives the bound that faces zero.
But it cannot foresee a speaker who gains more than any in the sample, so the far bound is widened to that of
a studentized bootstrap. That bootstrap alone would mirror its long tail across zero, and miss half of the
real gains that rest mostly on a few speakers.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Sums: TypeAlias = NDArray[np.float64]  # one per cluster

LEVEL = 0.95
FEWEST_CLUSTERS = 6  # with fewer, even a unanimous result happens by chance more than 5% of the time

_RESAMPLES = 10_000
_NO_VARIANCE = 1e-12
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

    def sums(self, values: NDArray[np.int64]) -> Sums:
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
    sign = -1.0 if tops.sum() < 0 else 1.0  # from here on the estimate is not negative
    order = np.lexsort((sign * tops, bottoms))  # so that the order of rows never matters
    near, far, p_value = _bounds(sign * tops[order], bottoms[order])
    low, high = sorted((sign * near + 0.0, sign * far + 0.0))
    return Interval(low, high, LEVEL, clusters.kind, clusters.size), p_value


def _bounds(tops: Sums, bottoms: Sums) -> tuple[float, float, float]:
    """Return the bound on zero's side, the other bound, and the p-value."""
    if len(tops) < 2:
        return -math.inf, math.inf, 1.0
    estimate, error = map(float, _estimate(tops, bottoms))
    if error < _NO_VARIANCE:  # clusters that happen to agree do not make a rate certain: take counting noise
        error = math.sqrt(max(np.abs(tops).sum(), 1)) / float(bottoms.sum())
    elif np.count_nonzero(bottoms) >= FEWEST_CLUSTERS and len(tops) <= _MOST_TO_RESAMPLE:
        near, far, p_value = _flip_signs(tops, bottoms)
        return near, max(far, estimate + error * _bootstrap_reach(tops, bottoms, estimate)), p_value
    from scipy.special import stdtr

    margin = error * _student_reach(len(tops))
    return estimate - margin, estimate + margin, float(2 * stdtr(len(tops) - 1, -estimate / error))


def _estimate(tops: Sums, bottoms: Sums) -> tuple[Sums, ...]:
    """Return the ratio and its linearized standard error, along the last axis."""
    size, total = tops.shape[-1], bottoms.sum(-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = tops.sum(-1) / total
        squares = ((tops - ratio[..., None] * bottoms) ** 2).sum(-1)
        return ratio, np.sqrt(squares * size / max(size - 1, 1)) / total


def _flip_signs(tops: Sums, bottoms: Sums) -> tuple[float, float, float]:
    """The values that a sign-flip test accepts lie between quantiles of the ratios of subsets (Hartigan)."""
    size = len(tops)
    if 2**size <= _RESAMPLES:
        subsets = np.arange(2**size)[:, None] >> np.arange(size) & 1
    else:
        subsets = np.random.default_rng(0).integers(2, size=(_RESAMPLES, size), dtype=np.int8)
        subsets[0] = 0  # the empty subset stands for the data as they are
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (subsets @ tops) / (subsets @ bottoms)
    tail = math.ceil(round((1 - LEVEL) / 2 * len(ratios), 6))
    lows, highs = (np.sort(np.where(np.isnan(ratios), end, ratios)) for end in (-np.inf, np.inf))
    p_value = min(1.0, 2 * int(np.count_nonzero(lows <= 0)) / len(ratios))
    return float(lows[tail - 1]), float(highs[-tail]), p_value


def _bootstrap_reach(tops: Sums, bottoms: Sums, estimate: float) -> float:
    """Return the half-width of the symmetric bootstrap-t interval, in standard errors."""
    generator, batches = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // 250):  # in batches that stay in the CPU's cache
        picks = generator.integers(len(tops), size=(250, len(tops)))
        batches.append(_estimate(tops[picks], bottoms[picks]))
    ratios, errors = np.concatenate(batches, axis=1)
    varied = errors > _NO_VARIANCE
    if varied.mean() < 0.99:  # when few errors change, many resamples have no variance
        return _student_reach(len(tops))
    return float(np.quantile(np.abs(ratios[varied] - estimate) / errors[varied], LEVEL))


def _student_reach(clusters: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(clusters - 1, (1 + LEVEL) / 2))
