"""How often the 95% interval on a paired difference holds the truth, and how often it gives a verdict."""

import itertools

import numpy as np
from common import table

from afterword.stats.interval import choose_clusters, ratio_interval

TRIALS = 2000
generator = np.random.default_rng(0)


def trial(speakers, unequal, gain):
    """Speakers' WERs average 10%. One system fixes 30% of errors, and adds 30% back, or 10% for a `gain`."""
    words = (
        np.ceil(generator.lognormal(6, 1.2, speakers)) if unequal else generator.integers(300, 800, speakers)
    )
    errors = words * (generator.gamma(1, 0.1, speakers) if unequal else generator.gamma(4, 0.025, speakers))
    broken, fixed = (
        generator.poisson(errors * share * generator.gamma(8, 1 / 8, speakers))
        for share in (0.1 if gain else 0.3, 0.3)
    )
    interval, p_value = ratio_interval(broken - fixed, words, choose_clusters(range(speakers), [None]))
    return interval.low <= (-0.02 if gain else 0) <= interval.high, p_value < 0.05


if __name__ == "__main__":
    rows = []
    for unequal, speakers in itertools.product((False, True), (10, 40)):
        null, gain = (np.mean([trial(speakers, unequal, g) for _ in range(TRIALS)], 0) for g in (False, True))
        rows.append(
            [f"{speakers}, {'very unequal' if unequal else 'alike'}", *(f"{x:.1%}" for x in (null[1], *gain))]
        )
    table(["Speakers", "Verdicts with no true gain", "Coverage of a true gain", "Verdicts with one"], rows)
