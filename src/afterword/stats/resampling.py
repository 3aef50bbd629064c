"""The plain bootstrap distribution of a ratio of sums, to be looked at."""

import numpy as np

from afterword.stats.interval import Clusters, Sums, Values

_DRAWS, _AT_ONCE = 2000, 100


def resampled_ratios(tops: Values, bottoms: Values, clusters: Clusters) -> Sums:
    """Clusters with the same sums are drawn as one kind, so the time hardly grows with their number."""
    kinds, counts = np.unique(clusters.sums(tops) + 1j * clusters.sums(bottoms), return_counts=True)
    generator, ratios = np.random.default_rng(0), []
    for _ in range(_DRAWS // _AT_ONCE):
        picks = generator.multinomial(clusters.size, counts / clusters.size, _AT_ONCE)
        sizes = picks @ kinds.imag
        ratios.append((picks @ kinds.real)[sizes > 0] / sizes[sizes > 0])
    return np.concatenate(ratios)
