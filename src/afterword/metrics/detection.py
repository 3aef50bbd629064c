"""Misses against false accepts, over every threshold."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

TARGET_PRIOR = 0.01  # of minDCF, with equal costs, as NIST's and VoxCeleb's evaluations have it


class Tradeoff(NamedTuple):
    """A score passes if it is at least the threshold. Thresholds rise, and the last passes none."""

    thresholds: Values
    missed: Values
    accepted: Values  # the share of non-targets

    @classmethod
    def of(
        cls, scores: NDArray[np.floating], targets: NDArray[np.bool_], weights: Values | None = None
    ) -> Self:
        """`scores` must be in rising order, so that resampling them needs no sorting."""
        weights = np.ones(len(scores)) if weights is None else weights
        cuts = np.flatnonzero(np.diff(scores, prepend=-np.inf, append=np.inf))
        below = [np.append(0, np.cumsum(weights * side))[cuts] for side in (targets, ~targets)]
        return cls(np.append(scores, np.inf)[cuts], below[0] / below[0][-1], 1 - below[1] / below[1][-1])

    @property
    def equal_error_rate(self) -> float:
        """Where the line between two neighbouring thresholds has both rates equal."""
        return float(np.interp(0, self.missed - self.accepted, self.missed))

    def min_dcf(self, prior: float = TARGET_PRIOR) -> float:
        """The least expected cost, over that of always giving the cheaper answer."""
        return float((prior * self.missed + (1 - prior) * self.accepted).min() / min(prior, 1 - prior))

    def at(self, false_accept: float) -> tuple[float, float, float]:
        """Return the lowest threshold that accepts no more than so many, and its two rates."""
        i = int(np.argmax(self.accepted <= false_accept + 1e-12))
        return float(self.thresholds[i]), float(self.missed[i]), float(self.accepted[i])
