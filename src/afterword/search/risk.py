"""Choosing from n-best lists by a weighted sum of parts, and the weights that expect the fewest errors."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from afterword.minimizing import minimize

Values: TypeAlias = NDArray[np.float64]
Counts: TypeAlias = NDArray[np.int64]

_SENTENCE_WORDS = 40


@dataclass(frozen=True)
class Lists:
    """One row for each hypothesis. A list's rows stand together."""

    utterance: Counts
    errors: Counts

    @functools.cached_property
    def firsts(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(self.utterance, prepend=-1))

    def errors_at(self, totals: Values) -> Counts:
        """Return the errors of each list's highest total."""
        return self.errors[np.lexsort((-totals, self.utterance))[self.firsts]]

    def shares(self, totals: Values) -> Values:
        shares: Values = np.exp(totals - np.maximum.reduceat(totals, self.firsts)[self.utterance])
        shares /= np.add.reduceat(shares, self.firsts)[self.utterance]
        return shares

    def damping(self, lengths: Counts) -> Values:
        """A long recording's hypotheses differ in many places at once, which would saturate the softmax."""
        return 1 / np.maximum(1, lengths[self.utterance] / _SENTENCE_WORDS)

    def fit(
        self, fixed: Values, parts: Values, origin: Values, bounds: Sequence[tuple[float, float]]
    ) -> Values:
        """Minimize the expected errors of `fixed + parts @ point`, plus a cost for straying from `origin`."""

        def loss(point: Values) -> tuple[float, Values]:
            shares = self.shares(fixed + parts @ point)
            expected = np.add.reduceat(shares * self.errors, self.firsts)
            slope = (shares * (self.errors - expected[self.utterance])) @ parts
            return expected.sum() + ((point - origin) ** 2).sum(), slope + 2 * (point - origin)

        return minimize(loss, origin.clip(*np.transpose(bounds)), bounds)


def clearly_fewer(a: Counts, b: Counts) -> bool:
    """Whether errors by utterance are fewer in `a` by a standard error."""
    return bool((b - a).sum() > math.sqrt(((b - a) ** 2).sum()))
