"""Figures over several test sets: the macro average, and effective robustness.

Each is linearized in the sets' rates. A system's tallies are listed in the order of the sets.
"""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from afterword.stats.interval import LEVEL, Estimate, combined_interval, rate_interval
from afterword.stats.paired import Difference, Tally, differing_clusters, guarded, holm

Slopes = Sequence[tuple[float, Tally]]  # in one set: how a figure moves with each system's rate


def macro_average(tallies: Sequence[Tally]) -> tuple[float, Estimate]:
    """Each side's margins add in quadrature (MOVER), which keeps the skew of the sets' own intervals."""
    value, share = statistics.fmean(each.rate for each in tallies), 1 / len(tallies)
    estimate = _estimate(value, [[(share, each)] for each in tallies])
    own = [(each.rate, rate_interval(*each).interval) for each in tallies]
    low = value - share * math.hypot(*(rate - interval.low for rate, interval in own))
    high = value + share * math.hypot(*(interval.high - rate for rate, interval in own))
    return value, estimate._replace(interval=replace(estimate.interval, low=low, high=high))


def judge_averages(pairs: Sequence[tuple[Sequence[Tally], Sequence[Tally]]]) -> list[Difference]:
    return holm([functools.partial(_difference, list(zip(a, b, strict=True))) for a, b in pairs])


def effective_robustness(
    baseline: Sequence[Tally], system: Sequence[Tally]
) -> tuple[float, float, Estimate] | None:
    """The first set is in distribution. Return the rate that it predicts on the rest, and how far the system
    is under that. The prediction is that the odds of an error grow by the same factor as the baseline's.
    """
    ours, theirs = (statistics.fmean(each.rate for each in tallies[1:]) for tallies in (system, baseline))
    own, base, share = system[0].rate, baseline[0].rate, 1 / len(system[1:])
    if not base or max(own, base, theirs) >= 1:
        return None
    wrong = own * theirs * (1 - base)
    total = wrong + (1 - own) * (1 - theirs) * base
    expected, (x, y, z) = wrong / total, (rate * (1 - rate) / total for rate in (own, theirs, base))
    inside = [(y * z, system[0]), (-x * y, baseline[0])]
    outside = ([(x * z * share, a), (-share, b)] for a, b in zip(baseline[1:], system[1:], strict=True))
    return expected, expected - ours, _estimate(expected - ours, [inside, *outside])


def _difference(sets: Sequence[tuple[Tally, Tally]], level: float) -> Difference:
    value, share = statistics.fmean(b.rate - a.rate for a, b in sets), 1 / len(sets)
    estimate = _estimate(value, [[(-share, a), (share, b)] for a, b in sets], level)
    return guarded(value, estimate, sum(differing_clusters(a, b) for a, b in sets))


def _estimate(value: float, sets: Sequence[Slopes], level: float = LEVEL) -> Estimate:
    clusters = [slopes[0][1].clusters for slopes in sets]
    kinds = {each.kind for each in clusters}
    kind = kinds.pop() if len(kinds) == 1 else "clusters"
    return combined_interval(value, list(map(_variance, sets)), [each.size for each in clusters], kind, level)


def _variance(slopes: Slopes) -> float:
    """Clusters that happen to agree do not make a figure certain, so then it is counting noise."""
    first = slopes[0][1]
    residuals = first.clusters.sums(np.sum([slope * tally.residuals for slope, tally in slopes], 0))
    if np.abs(residuals).max() > 1e-12:
        return float(residuals @ residuals) * len(residuals) / max(1, len(residuals) - 1)
    one_error = max(abs(slope) for slope, _ in slopes) / float(first.sizes.sum())
    return one_error * max(one_error, abs(sum(slope * tally.rate for slope, tally in slopes)))
