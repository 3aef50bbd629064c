"""Exact intervals for events that are independent of each other."""

import math

from afterword.stats.interval import LEVEL

_TAIL = (1 - LEVEL) / 2


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Clopper and Pearson's."""
    from scipy.special import betaincinv

    low = betaincinv(count, total - count + 1, _TAIL) if count else 0
    return float(low), float(betaincinv(count + 1, total - count, 1 - _TAIL) if count < total else 1)


def count_interval(count: int, exposure: float) -> tuple[float, float]:
    """Garwood's, for a Poisson rate."""
    from scipy.special import gammaincinv

    if not exposure:
        return 0.0, math.inf
    return float(gammaincinv(count, _TAIL) / exposure if count else 0), float(
        gammaincinv(count + 1, 1 - _TAIL) / exposure
    )
