"""Scoring a voice against the enrolled ones, and the thresholds that keep strangers out."""

import math

import numpy as np
from numpy.typing import NDArray

from afterword.errors import InputError
from afterword.models import RESEMBLYZER
from afterword.models.speakers import Vectors, unit_length
from afterword.voice.prints import VoicePrints

FEWEST_PEOPLE = 20  # for thresholds of their own

_MOST_PEOPLE, _MOST_CLIPS = 500, 20  # that are tried as strangers
_FEWEST_ACCEPTED = 5  # scores above a threshold; for fewer, their tail is extended
# The cosines that such shares of strangers' clips pass: the stricter set of `benchmarks/speakers.py
# thresholds`. The last two continue its trend.
_USUAL = {0.5: 0.54, 0.1: 0.666, 0.01: 0.75, 0.001: 0.797, 1e-4: 0.83, 1e-6: 0.9}


class Matcher:
    """A score is a cosine. With enough people, their mean is taken away first: it is mostly the channel."""

    def __init__(
        self, prints: VoicePrints, false_accept: float, threshold: float | None, searched: bool
    ) -> None:
        """`searched` is whether a stranger has a try at every print, and not just at one."""
        if not 0 < false_accept <= 1:
            raise InputError(
                f"the false-accept rate must be over 0 and up to 1, as in 0.01, not {false_accept:g}"
            )
        if threshold is not None and not -1 <= threshold <= 1:
            raise InputError(f"the threshold is a cosine, from -1 to 1, not {threshold:g}")
        if not prints.speakers:
            raise InputError("nobody is enrolled. Use speaker enroll")
        self.names = list(prints.speakers)
        people = [*prints.speakers.values(), *prints.impostors.values()]
        means = np.array([vectors.mean(0) for vectors in people])
        centred = threshold is None and len(people) >= FEWEST_PEOPLE
        self._centre = means.mean(0) * centred
        self._prints = unit_length(means[: len(self.names)] - self._centre)
        rate = 1 - (1 - false_accept) ** (1 / len(self.names)) if searched else false_accept
        found: float | Vectors
        # The mean of several clips is shorter than one, and every cosine with it rises in step.
        lengths = np.linalg.norm(means[: len(self.names)], axis=1)
        if threshold is not None or false_accept == 1:
            found = -1.0 if threshold is None else threshold / lengths
        elif centred:
            found = _passed_by(_strangers_scores(people, means, len(self.names)), rate)
        elif prints.model == RESEMBLYZER:
            found = usual_threshold(rate) / lengths
        else:
            cause = f"has no known thresholds. Enroll --impostors to make {FEWEST_PEOPLE} people"
            raise InputError(f"{cause}, or give verify and identify a --threshold", prints.model)
        self.thresholds = np.broadcast_to(found, len(self.names))

    def scores(self, parts: Vectors) -> Vectors:
        """Return each print's mean cosine with the parts of a recording."""
        mean: Vectors = unit_length(parts - self._centre).mean(0)
        return self._prints @ mean


def usual_threshold(rate: float) -> float:
    """For two clips, with the default encoder."""
    return float(np.interp(-math.log(max(rate, 1e-9)), -np.log(list(_USUAL)), list(_USUAL.values())))


def _strangers_scores(people: list[Vectors], means: Vectors, enrolled: int) -> Vectors:
    """Try each person's clips at the others' prints. Like a real stranger, they are not in the mean."""
    scores, total = [], means.sum(0)
    # Impostors stand in for prints where those are few, and may be of fewer clips.
    lengths = np.array([np.linalg.norm(unit_length(each - means.mean(0)).mean(0)) for each in people])
    scales = np.append(
        np.ones(enrolled), np.maximum(1, lengths[enrolled:] / max(lengths[:enrolled].mean(), 0.3))
    )
    for i in np.unique(np.linspace(0, len(people) - 1, _MOST_PEOPLE).astype(int)):
        centre = (total - means[i]) / (len(people) - 1)
        others = np.setdiff1d(np.arange(max(enrolled, FEWEST_PEOPLE)), i)[:_MOST_PEOPLE]
        clips = unit_length(people[i][:_MOST_CLIPS] - centre)
        scores.append((clips @ unit_length(means[others] - centre).T * scales[others]).ravel())
    return np.concatenate(scores)


def _passed_by(scores: NDArray[np.floating], rate: float) -> float:
    measurable = max(rate, _FEWEST_ACCEPTED / len(scores))
    top = np.sort(scores)[-4 * _FEWEST_ACCEPTED :]
    beyond = (top.mean() - top[0]) * math.log(measurable / max(rate, 1e-12))
    return min(1.0, float(np.quantile(scores, 1 - measurable, method="weibull") + beyond))
