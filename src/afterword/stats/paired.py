"""Paired differences between systems, judged as a family."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from afterword.stats.interval import FEWEST_CLUSTERS, LEVEL, Clusters, Estimate, Values, difference_interval

Verdict = Literal["better", "worse", "undecided"]


class Tally(NamedTuple):
    """A system's errors, and the amounts that they are rates of, per utterance."""

    errors: Values
    sizes: Values
    clusters: Clusters

    @property
    def rate(self) -> float:
        return float(self.errors.sum() / self.sizes.sum())

    @property
    def residuals(self) -> Values:
        """What each utterance adds to the rate."""
        residuals: Values = (self.errors - self.rate * self.sizes) / self.sizes.sum()
        return residuals


class Difference(NamedTuple):
    value: float  # b minus a
    estimate: Estimate  # with its p-value unadjusted
    p_value: float
    verdict: Verdict
    differing: int  # clusters


def judge(pairs: Sequence[tuple[Tally, Tally]]) -> list[Difference]:
    return holm([functools.partial(_difference, a, b) for a, b in pairs])


def holm(tests: Sequence[Callable[[float], Difference]]) -> list[Difference]:
    """Run tests, each of which takes a level, with Holm's correction for their number.

    An interval has the level at which Holm's procedure tests its pair, so that it agrees with the verdict.
    """
    judged = [test(LEVEL) for test in tests]
    rivals, adjusted = len(tests), 0.0
    for rank, i in enumerate(sorted(range(len(tests)), key=lambda i: judged[i].p_value)):
        adjusted = min(1.0, max(adjusted, (len(tests) - rank) * judged[i].p_value))
        if rivals > 1:
            judged[i] = tests[i](1 - (1 - LEVEL) / rivals)
        judged[i] = judged[i]._replace(p_value=adjusted)
        if round(adjusted, 9) < round(1 - LEVEL, 9):
            judged[i] = judged[i]._replace(verdict="better" if judged[i].value < 0 else "worse")
            rivals -= 1
    return judged


def _difference(a: Tally, b: Tally, level: float) -> Difference:
    changes, sizes = b.errors - a.errors, a.sizes
    value = float(changes.sum() / sizes.sum())
    if not np.array_equal(a.sizes, b.sizes):  # the references have alternatives, so linearize each rate
        value, sizes = b.rate - a.rate, (a.sizes + b.sizes) / 2
        changes = (b.residuals - a.residuals) * sizes.sum() + value * sizes
    return guarded(value, difference_interval(changes, sizes, a.clusters, level), differing_clusters(a, b))


def differing_clusters(a: Tally, b: Tally) -> int:
    return int(np.count_nonzero(np.abs(a.clusters.sums(b.errors - a.errors)) > 1e-9))


def guarded(value: float, estimate: Estimate, differing: int) -> Difference:
    """A change in a few clusters proves nothing, however large it is."""
    interval, p_value, error = estimate
    if differing < FEWEST_CLUSTERS or 2.0 ** (1 - differing) >= 1 - interval.level:
        interval = replace(interval, low=min(interval.low, 0.0), high=max(interval.high, 0.0))
    p_value = min(1.0, max(p_value, 2.0 ** (1 - differing)))  # the most that a sign test could say
    return Difference(value, Estimate(interval, p_value, error), p_value, "undecided", differing)
