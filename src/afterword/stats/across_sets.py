"""Figures over several test sets: the macro average, and effective robustness.

Each is linearized in the sets' rates. A system's tallies are listed in the order of the sets.
"""

import functools
import statistics
from collections.abc import Sequence
from dataclasses import replace

from afterword.stats.interval import LEVEL, Estimate, combined_interval
from afterword.stats.paired import Difference, Tally, differing_clusters, guarded, holm

Slopes = Sequence[tuple[float, Tally]]  # in one set: how a figure moves with each system's rate


def macro_average(tallies: Sequence[Tally]) -> tuple[float, Estimate]:
    value = statistics.fmean(each.rate for each in tallies)
    estimate = _estimate(value, [[(1 / len(tallies), each)] for each in tallies])
    return value, estimate._replace(interval=replace(estimate.interval, low=max(0.0, estimate.interval.low)))


def judge_averages(pairs: Sequence[tuple[Sequence[Tally], Sequence[Tally]]]) -> list[Difference]:
    return holm([functools.partial(_difference, list(zip(a, b, strict=True))) for a, b in pairs])


def effective_robustness(baseline: Sequence[Tally], system: Sequence[Tally]) -> tuple[float, float, Estimate]:
    """The first set is in distribution. Return the rate that it predicts on the rest, and how far the system
    is under that. The prediction is that the rate grows by the same factor as the baseline's.
    """
    ours, theirs = (statistics.fmean(each.rate for each in tallies[1:]) for tallies in (system, baseline))
    factor, share = system[0].rate / baseline[0].rate, 1 / len(system[1:])
    expected = factor * theirs
    inside = [(theirs / baseline[0].rate, system[0]), (-expected / baseline[0].rate, baseline[0])]
    outside = ([(factor * share, a), (-share, b)] for a, b in zip(baseline[1:], system[1:], strict=True))
    return expected, expected - ours, _estimate(expected - ours, [inside, *outside])


def _difference(sets: Sequence[tuple[Tally, Tally]], level: float) -> Difference:
    value, share = statistics.fmean(b.rate - a.rate for a, b in sets), 1 / len(sets)
    estimate = _estimate(value, [[(-share, a), (share, b)] for a, b in sets], level)
    return guarded(value, estimate, sum(differing_clusters(a, b) for a, b in sets))


def _estimate(value: float, sets: Sequence[Slopes], level: float = LEVEL) -> Estimate:
    clusters = [slopes[0][1].clusters for slopes in sets]
    residuals = [
        own.sums(sum(slope * (t.errors - t.rate * t.sizes) / t.sizes.sum() for slope, t in slopes))  # type: ignore[arg-type]
        for own, slopes in zip(clusters, sets, strict=True)
    ]
    kinds = {each.kind for each in clusters}
    return combined_interval(value, residuals, kinds.pop() if len(kinds) == 1 else "clusters", level)
