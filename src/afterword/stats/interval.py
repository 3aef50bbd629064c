"""Intervals on a ratio of sums, such as a pooled error rate or the difference of two.

Errors within a speaker move together, so whole clusters are resampled, in two ways. Flipping their signs
is an exact test of "no difference" for clusters of any sizes; inverted, it gives the bound that faces zero.
But it cannot foresee a speaker who gains more than any in the sample, so the far bound is widened to that of
a studentized bootstrap. That bootstrap alone would mirror its long tail across zero, and miss half of the
real gains that rest mostly on a few speakers.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Values: TypeAlias = NDArray[Any]  # one per utterance
Sums: TypeAlias = NDArray[np.float64]  # one per cluster

LEVEL = 0.95
POWER = 0.8
FEWEST_CLUSTERS = 6  # with fewer, even a unanimous result happens by chance more than 5% of the time

_RESAMPLES = 10_000
_MOST_EQUAL_TAILED = 4.2  # standard errors: about twice Student's t
_NO_VARIANCE = 1e-12
_MOST_TO_RESAMPLE = 500  # clusters; past this the normal distribution gives the same answer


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

    def sums(self, values: Values) -> Sums:
        return np.bincount(self.of, values, self.size).astype(np.float64)


class Estimate(NamedTuple):
    interval: Interval
    p_value: float  # of the true value's being zero
    standard_error: float


def choose_clusters(
    speakers: Sequence[object] | None,
    recordings: Sequence[object] | None,
    size: int,
    fewest: int = FEWEST_CLUSTERS,
) -> Clusters:
    """Take speakers if there are enough, else recordings, else utterances. None stands for unknown."""
    known = set(speakers or ()) - {None}
    if speakers and len(known) >= fewest:
        # An utterance of no known speaker may be anyone's, so all of those count as one.
        return numbered("speakers", speakers)
    clusters = Clusters("utterances", np.arange(size), size, None)
    if recordings and None not in recordings and len(set(recordings)) >= fewest:
        clusters = numbered("recordings", recordings)
    why = f"With under {fewest} speakers," if known else "No speakers were given, so"
    who = "this speaker" if len(known) == 1 else f"these {len(known)} speakers" if known else "these speakers"
    return clusters._replace(caveat=f"{why} {clusters.kind} were resampled: the result holds for {who} only.")


def numbered(kind: str, labels: Sequence[object]) -> Clusters:
    ids = dict(zip(dict.fromkeys(labels), itertools.count()))
    return Clusters(kind, np.fromiter(map(ids.__getitem__, labels), np.intp, len(labels)), len(ids), None)


def ratio_interval(
    numerators: Values, denominators: Values, clusters: Clusters, level: float = LEVEL
) -> Estimate:
    """Estimate sum(numerators) / sum(denominators).

    The interval leaves out zero exactly when the p-value is under 1 - level.
    """
    tops, bottoms = clusters.sums(numerators), clusters.sums(denominators)
    sign = -1.0 if tops.sum() < 0 else 1.0  # from here on the estimate is not negative
    near, far, p_value, error = _bounds(sign * tops, bottoms, level)
    low, high = sorted((sign * near + 0.0, sign * far + 0.0))
    return Estimate(Interval(low, high, level, clusters.kind, clusters.size), p_value, error)


def rate_interval(errors: Values, sizes: Values, clusters: Clusters) -> Estimate:
    estimate = ratio_interval(errors, sizes, clusters)
    return estimate._replace(interval=replace(estimate.interval, low=max(0.0, estimate.interval.low)))


def difference_interval(changes: Values, sizes: Values, clusters: Clusters, level: float) -> Estimate:
    """Flipping signs takes gains and losses to be alike in shape, so Student's t must agree with it."""
    interval, p_value, error = ratio_interval(changes, sizes, clusters, level)
    if math.isfinite(error):
        value, freedom = float(changes.sum() / sizes.sum()), clusters.size - 1
        margin = error * _student_reach(freedom, level)
        interval = replace(
            interval, low=min(interval.low, value - margin), high=max(interval.high, value + margin)
        )
        p_value = max(p_value, _student_p_value(freedom, value / error))
    return Estimate(interval, p_value, error)


def gap_interval(
    errors: Values, sizes: Values, clusters: Clusters, groups: tuple[Values, Values], comparisons: int
) -> Estimate:
    """Estimate the second group's rate minus the first's, allowing for so many pairs to choose it from.

    A cluster may have a part in both groups. Degrees of freedom are Welch's.
    """
    rates, residuals, counts = [], [], []
    for rows in groups:
        tops, bottoms = (
            np.bincount(clusters.of[rows], each[rows], clusters.size) for each in (errors, sizes)
        )
        rates.append(float(tops.sum() / bottoms.sum()))
        counts.append(int(np.count_nonzero(bottoms)))
        unbiased = math.sqrt(counts[-1] / max(counts[-1] - 1, 1))
        residuals.append((tops - rates[-1] * bottoms) / bottoms.sum() * unbiased)
    gap, error = rates[1] - rates[0], math.sqrt(((residuals[1] - residuals[0]) ** 2).sum())
    if error < _NO_VARIANCE:
        error = math.sqrt(sum(max(errors[rows].sum(), 1) / sizes[rows].sum() ** 2 for rows in groups))
    margin, p_value = math.inf, 1.0
    used = len(np.unique(clusters.of[np.concatenate(groups)]))
    if min(counts) > 1:
        variances = np.array([(each**2).sum() for each in residuals]) + _NO_VARIANCE**2
        freedom = min(used - 1, _welch_freedom(variances, counts))
        margin = error * _student_reach(freedom, 1 - (1 - LEVEL) / comparisons)
        p_value = min(1.0, comparisons * _student_p_value(freedom, gap / error))
    return Estimate(Interval(gap - margin, gap + margin, LEVEL, clusters.kind, used), p_value, error)


def combined_interval(
    value: float, variances: Sequence[float], counts: Sequence[int], kind: str, level: float = LEVEL
) -> Estimate:
    """Estimate a figure that rests on independent test sets, from each one's variance and clusters."""
    if min(counts) < 2:
        return Estimate(Interval(-math.inf, math.inf, level, kind, sum(counts)), 1.0, math.inf)
    shares = np.array(variances) + _NO_VARIANCE**2
    error, freedom = math.sqrt(shares.sum()), _welch_freedom(shares, counts)
    margin, p_value = error * _student_reach(freedom, level), _student_p_value(freedom, value / error)
    return Estimate(Interval(value - margin, value + margin, level, kind, sum(counts)), p_value, error)


def _welch_freedom(variances: Sums, counts: Sequence[int]) -> float:
    return float(variances.sum() ** 2 / (variances**2 / (np.array(counts) - 1)).sum())


def clusters_needed(gain: float, standard_error: float, clusters: int) -> int:
    """Return how many clusters like these give a true gain of this size a verdict, with chance POWER."""
    spread, needed = clusters * (standard_error / gain) ** 2, _MOST_TO_RESAMPLE + 1.0
    for _ in range(8):  # Student's t depends on the answer
        reach = sum(_student_reach(needed - 1, level) for level in (LEVEL, 2 * POWER - 1))
        needed = max(FEWEST_CLUSTERS, spread * reach**2)
    return math.ceil(needed)


def _bounds(tops: Sums, bottoms: Sums, level: float) -> tuple[float, float, float, float]:
    """Return the bound on zero's side, the other bound, the p-value and the standard error."""
    if len(tops) < 2 or not bottoms.any():
        return -math.inf, math.inf, 1.0, math.inf
    estimate, error = map(float, _estimate(tops, bottoms))
    if error < _NO_VARIANCE:  # clusters that happen to agree do not make a rate certain: take counting noise
        error = math.sqrt(max(np.abs(tops).sum(), 1)) / float(bottoms.sum())
    elif np.count_nonzero(bottoms) >= FEWEST_CLUSTERS and len(tops) <= _MOST_TO_RESAMPLE:
        order = np.lexsort((tops, bottoms))  # so that the order of rows never matters
        near, far, p_value = _flip_signs(tops[order], bottoms[order], level)
        reach = _bootstrap_reach(tops[order], bottoms[order], estimate, level)
        return near, max(far, estimate + error * reach), p_value, error
    margin = error * _student_reach(len(tops) - 1, level)
    return estimate - margin, estimate + margin, _student_p_value(len(tops) - 1, estimate / error), error


def _estimate(tops: Sums, bottoms: Sums) -> tuple[Sums, ...]:
    """Return the ratio and its linearized standard error, along the last axis."""
    size, total = tops.shape[-1], bottoms.sum(-1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = tops.sum(-1) / total
        squares = ((tops - ratio[..., None] * bottoms) ** 2).sum(-1)
        return ratio, np.sqrt(squares * size / max(size - 1, 1)) / total


def _flip_signs(tops: Sums, bottoms: Sums, level: float) -> tuple[float, float, float]:
    """The values that a sign-flip test accepts lie between quantiles of the ratios of subsets (Hartigan)."""
    size = len(tops)
    if 2**size <= _RESAMPLES:
        subsets = np.arange(2**size)[:, None] >> np.arange(size) & 1
    else:
        subsets = np.random.default_rng(0).integers(2, size=(_RESAMPLES, size), dtype=np.int8)
        subsets[0] = 0  # the empty subset stands for the data as they are
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = (subsets @ tops) / (subsets @ bottoms)
    tail = math.ceil(round((1 - level) / 2 * len(ratios), 6))
    lows, highs = (np.sort(np.where(np.isnan(ratios), end, ratios)) for end in (-np.inf, np.inf))
    p_value = min(1.0, 2 * int(np.count_nonzero(lows <= 0)) / len(ratios))
    return float(lows[tail - 1]), float(highs[-tail]), p_value


def _bootstrap_reach(tops: Sums, bottoms: Sums, estimate: float, level: float) -> float:
    """Return the reach, in standard errors, of the symmetric or the equal-tailed bootstrap-t, if further."""
    generator, batches = np.random.default_rng(0), []
    for _ in range(_RESAMPLES // 250):  # in batches that stay in the CPU's cache
        picks = generator.integers(len(tops), size=(250, len(tops)))
        batches.append(_estimate(tops[picks], bottoms[picks]))
    ratios, errors = np.concatenate(batches, axis=1)
    varied = errors > _NO_VARIANCE
    if varied.mean() < 0.99:  # when few errors change, many resamples have no variance
        return _student_reach(len(tops) - 1, level)
    shortfalls = (estimate - ratios[varied]) / errors[varied]
    # One outlying speaker can send the equal-tailed bound past anything plausible, for little coverage.
    equal_tailed = min(np.quantile(shortfalls, (1 + level) / 2), _MOST_EQUAL_TAILED)
    return float(max(np.quantile(np.abs(shortfalls), level), equal_tailed))


def _student_reach(freedom: float, level: float) -> float:
    if freedom >= _MOST_TO_RESAMPLE:  # which spares starting SciPy
        return statistics.NormalDist().inv_cdf((1 + level) / 2)
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def _student_p_value(freedom: float, statistic: float) -> float:
    if freedom >= _MOST_TO_RESAMPLE:
        return math.erfc(abs(statistic) / math.sqrt(2))
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(statistic)))
