"""Finding the weights that make the fewest errors. It knows nothing of any search: it calls one.

The error count is a bumpy function of the weights, and its lowest point on an hour of audio is mostly luck.
So the weights minimize the *expected* errors over n-best lists, which is smooth, and
real decodes only check the result.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.fusion.weights import WEIGHED, Weights
from afterword.metrics.counts import ErrorCounter
from afterword.records import Hypothesis, Scores
from afterword.search.risk import Lists, clearly_fewer

Decode = Callable[[Weights, int], Sequence[Hypothesis]]  # weights, n-best size


class _Range(NamedTuple):
    low: float
    high: float
    spread: float  # moving the weight this far must save at least one error


# In the order of the parts in Scores.
_RANGES = {
    "lm": _Range(0, 3, 0.5),
    "length": _Range(-8, 10, 2),
    "bias": _Range(0, 4, 0.5),
    "unknown_word": _Range(-20, 12, 5),
    "unknown_character": _Range(-5, 0, 1.5),
    "ilm": _Range(0, 1, 0.2),
    "source_lm": _Range(0, 1, 0.2),
    "neural_lm": _Range(0, 2, 0.2),
    "shortfall": _Range(0, 4, 1),
}
# These models can avoid an unknown word by leaving it out or gluing it to the next. Short lists on a little
# dev audio do not show that, so the fit must not go there.
_LABEL_RANGES = _RANGES | {
    "length": _Range(-8, 10, 0.25),
    "unknown_word": _Range(-1.5, 3, 1.5),
    "unknown_character": _Range(-0.5, 0, 0.2),
}
_LENGTH, *_LM_PARTS = map(list(_RANGES).index, ("length", "lm", "ilm", "source_lm", "neural_lm"))
_OF_THE_LM = ("lm", "length", "unknown_word", "unknown_character")
_LM_SCAN = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.4)
_BIAS_SCAN = (0.0, 0.5, 1.5, 2.0)
_NBEST, _ROUNDS = 20, 3


def tune_weights(
    decode: Decode,
    pool: "Pool",
    start: Weights,
    resolve: Callable[[Weights], Weights],
    *,
    lm: bool,
    bias: bool,
) -> Weights:
    """Tune the LM's weights, the bias, or both. What the data say nothing about stays as in `start`."""
    made: dict[Weights, NDArray[np.int64]] = {}

    def count(weights: Weights) -> int:
        if weights not in made:
            made[weights] = pool.add(decode(weights, 1))
        return int(made[weights].sum())

    def scan(current: Weights, candidates: list[Weights]) -> Weights:
        best = min([current, *candidates], key=count)
        return best if clearly_fewer(made[best], made[current]) else current

    scanned = start
    if lm:
        scanned = scan(scanned, [resolve(Weights(lm=weight, bias=start.bias)) for weight in _LM_SCAN])
    if bias:
        scanned = scan(scanned, [replace(scanned, bias=weight) for weight in _BIAS_SCAN])
    if not (lm or bias) or not count(scanned):
        return scanned
    fitted = scanned
    for _ in range(_ROUNDS):
        pool.add(decode(fitted, _NBEST))
        fitted = pool.fit(scanned, [*_OF_THE_LM * lm, *["bias"] * bias])
    return scan(fitted, [scanned])


def tune_on_lists(
    decode: Decode,
    pool: "Pool",
    start: Weights,
    *,
    lm: bool,
    bias: bool,
    source_lm: bool,
    neural_lm: bool,
) -> Weights:
    """Tune a search that is too slow to scan: a decode checks each fit on the lists, and adds to them.

    The model's prior is removed, by either estimate, only where that clearly saves errors.
    """
    free = ["length", "shortfall", *_OF_THE_LM * lm, *["bias"] * bias, *["neural_lm"] * neural_lm]
    priors = [["ilm"], *[["source_lm"], ["ilm", "source_lm"]] * source_lm]
    made = {start: pool.add(decode(start, _NBEST))}
    for _ in range(_ROUNDS):
        fitted = pool.fit(start, free)
        for prior in priors:
            other = pool.fit(start, free + prior)
            fitted = other if clearly_fewer(pool.errors_at(other), pool.errors_at(fitted)) else fitted
        if any(np.array_equal(pool.errors_at(fitted), each) for each in made.values()):
            break  # another decode would show nothing new
        made[fitted] = pool.add(decode(fitted, _NBEST))
    return min(made, key=lambda weights: made[weights].sum())


class Pool:
    """Every hypothesis seen so far, with its score parts and errors."""

    def __init__(self, errors: ErrorCounter, labels: bool = False) -> None:
        """`labels` is for the short lists of transducers and attention models."""
        self._errors, self._labels = errors, labels
        self._scores: dict[tuple[int, str], Scores] = {}

    def add(self, hypotheses: Sequence[Hypothesis]) -> NDArray[np.int64]:
        """Add each utterance's n-best list, and return the errors of its best."""
        self.__dict__.pop("_lists", None)
        for i, best in enumerate(hypotheses):
            for hypothesis in (best, *best.alternatives):
                if not (hypothesis.text or hypothesis.scores.acoustic):  # dropped as noise, so never scored
                    hypothesis = hypothesis._replace(scores=hypothesis.scores._replace(acoustic=-1e4))
                known = self._scores.get((i, hypothesis.text))
                if not known or known.acoustic < hypothesis.scores.acoustic:  # fewer of its paths were pruned
                    self._scores[i, hypothesis.text] = hypothesis.scores
        return np.array(self._errors.of(list(enumerate(h.text for h in hypotheses))))

    def errors_at(self, weights: Weights) -> NDArray[np.int64]:
        """Return the errors of the hypothesis that these weights would choose in each list."""
        lists, table = self._lists
        return lists.errors_at(table[:, 0] + table[:, 1:] @ _vector(weights))

    def ranked(self, weights: Weights) -> list[list[tuple[str, Scores]]]:
        """Return each utterance's texts, with their totals under these weights."""
        lists: list[list[tuple[str, Scores]]] = [[] for _ in self._errors.lengths]
        if self._scores:
            table = self._lists[1]
            totals = (table[:, 0] + table[:, 1:] @ _vector(weights)).tolist()
            for ((i, text), scores), total in zip(sorted(self._scores.items()), totals, strict=True):
                lists[i].append((text, scores._replace(total=total)))
        return lists

    def fit(self, centre: Weights, free: Collection[str]) -> Weights:
        """Minimize the expected errors, plus a cost for straying from `centre`."""
        lists, table = self._lists
        lowest, highest, spread = np.array(list((_LABEL_RANGES if self._labels else _RANGES).values())).T
        table = table * lists.damping(self._errors.lengths)[:, None]
        # Fitted values times this are weights. With short lists, more of an LM brings the length reward that
        # offsets it, because they lack most of the shorter texts that would otherwise win.
        basis = np.diag(spread)
        if self._labels and "length" in free:
            sums = table[:, 1:].sum(0)
            basis[_LENGTH, _LM_PARTS] = -spread[_LM_PARTS] * sums[_LM_PARTS] / max(sums[_LENGTH], 1)
        acoustic, parts, origin = table[:, 0], table[:, 1:] @ basis, np.linalg.solve(basis, _vector(centre))
        is_free = [name in free for name in _RANGES]
        low, high = (np.where(is_free, end / spread, origin) for end in (lowest, highest))
        found = lists.fit(acoustic, parts, origin, list(zip(low, high, strict=True)))
        values = zip(_RANGES, (basis @ found).round(3).tolist(), strict=True)
        return replace(centre, **{name: value for name, value in values if name in free})

    @functools.cached_property
    def _lists(self) -> tuple[Lists, NDArray[np.float64]]:
        """Return the lists, and each hypothesis's signed parts."""
        keys = sorted(self._scores)
        utterance = np.array([i for i, _ in keys])
        table = np.array([self._scores[key] for key in keys])[:, 1 : 2 + len(_RANGES)]
        table[:, 1:] *= [WEIGHED[name][1] for name in _RANGES]
        return Lists(utterance, np.array(self._errors.of(keys))), table


def _vector(weights: Weights) -> NDArray[np.float64]:
    return np.array([getattr(weights, name) or 0.0 for name in _RANGES])
