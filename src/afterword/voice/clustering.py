"""Grouping a recording's windows by voice.

The windows are first cut into too many clusters. Then the likest two are merged, again and again, and after
each merge a Viterbi pass gives every window to a cluster anew.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage

from afterword.compiled import kernel
from afterword.models.speakers import Vectors, unit_length

Labels = NDArray[np.intp]
Values = NDArray[np.float64]

SAME_VOICE = 0.85  # the cosine from which clusters merge
MAX_SPEAKERS = 50

_FEWEST_CLUSTERS, _MOST_CLUSTERS, _SECONDS_A_CLUSTER = 24, 2 * MAX_SPEAKERS, 30
_MOST_LINKED = 3_000  # windows; Ward's method needs the square of it
_NOISE_SECONDS = 1.5  # the mean of so much speech is half noise
_CHANGE, _CHANGE_AT_A_PAUSE = 0.2, 0.02  # what a change of speaker costs, in cosines


def cluster(
    vectors: Vectors,
    weights: Values,
    seconds: Values,
    after_pause: NDArray[np.bool_],
    speakers: int | None,
    same_voice: float = SAME_VOICE,
) -> Labels:
    """Label windows, which are in order of time. `seconds` is the speech that each stands for."""
    if len(vectors) < 2 or speakers == 1:
        return np.zeros(len(vectors), np.intp)
    weighted = (vectors * weights[:, None]).astype(np.float32)
    costs = np.where(after_pause, _CHANGE_AT_A_PAUSE, _CHANGE)

    def reassigned(labels: Labels) -> Labels:
        better = _best_labels(weighted @ _means(weighted, labels).T, costs)
        return labels if speakers and better.max() + 1 < min(speakers, labels.max() + 1) else better

    wanted = np.clip(seconds.sum() // _SECONDS_A_CLUSTER, _FEWEST_CLUSTERS, _MOST_CLUSTERS)
    labels = _first_labels(vectors, max(min(int(wanted), len(vectors) // 4), 2 * (speakers or 1)))
    labels = reassigned(reassigned(labels))
    while labels.max() >= (speakers or 1):
        # Noise makes the means of little speech look unlike everything, so it is allowed for.
        means = _means(weighted, labels) * np.sqrt(1 + _NOISE_SECONDS / np.bincount(labels, seconds))[:, None]
        likeness = means @ means.T
        np.fill_diagonal(likeness, -np.inf)
        first, second = np.unravel_index(likeness.argmax(), likeness.shape)
        if not speakers and likeness[first, second] < same_voice and len(means) <= MAX_SPEAKERS:
            break
        labels = reassigned(_dense(np.where(labels == second, first, labels)))
    return labels


def _first_labels(vectors: Vectors, count: int) -> Labels:
    step = -(-len(vectors) // _MOST_LINKED)
    labels = _dense(fcluster(linkage(vectors[::step], "ward"), count, "maxclust"))
    return labels if step == 1 else _dense((vectors @ _means(vectors[::step], labels).T).argmax(1))


def _means(vectors: Vectors, labels: Labels) -> Vectors:
    return unit_length((labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32) @ vectors)


def _dense(labels: Labels) -> Labels:
    return np.unique(labels, return_inverse=True)[1]


def _best_labels(scores: Vectors, costs: Values) -> Labels:
    totals, labels = scores.astype(np.float64), np.zeros(len(scores), np.intp)
    _viterbi(totals, costs, labels)
    return _dense(labels)


@kernel("the speaker clustering")
def _viterbi(totals: Values, costs: Values, labels: Labels) -> None:
    """Turn scores into those of the best paths, and trace the best back. `costs[t]` is for a change at t."""
    for t in range(len(totals)):
        for k in range(totals.shape[1]):
            if t:
                totals[t, k] += max(totals[t - 1, k], totals[t - 1, labels[t - 1]] - costs[t])
            if totals[t, k] > totals[t, labels[t]]:
                labels[t] = k
    for t in range(len(totals) - 1, 0, -1):
        if totals[t - 1, labels[t]] >= totals[t - 1, labels[t - 1]] - costs[t]:
            labels[t - 1] = labels[t]
