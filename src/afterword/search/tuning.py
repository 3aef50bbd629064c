"""Finding the weights that make the fewest errors. It knows nothing of any search: it calls one.

The error count is a bumpy function of the weights, and its lowest point on an hour of audio is mostly luck.
So after a coarse scan the weights minimize the *expected* errors over n-best lists, which is smooth, and
real decodes only check the result.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace

import numpy as np
from numpy.typing import NDArray

from afterword.fusion.weights import Parts, Weights
from afterword.metrics.counts import ErrorCounter
from afterword.records import Hypothesis, Scores

Decode = Callable[[Weights, int], Sequence[Hypothesis]]  # weights, n-best size

_LM_SCAN = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 1.0, 1.4)
_BIAS_SCAN = (0.0, 0.5, 1.5, 2.0)
_LOWEST, _HIGHEST = Parts(0, -8, 0, -20, -5), Parts(3, 10, 4, 12, 0)
_SPREAD = Parts(0.5, 2, 0.5, 5, 1.5)  # moving a weight this far must save at least one error
_NBEST, _ROUNDS = 20, 3
_SENTENCE_WORDS = 40


def tune_weights(
    decode: Decode,
    errors: ErrorCounter,
    start: Weights,
    resolve: Callable[[Weights], Weights],
    *,
    lm: bool,
    bias: bool,
) -> Weights:
    """Tune the LM's weights, the bias, or both. What the data say nothing about stays as in `start`."""
    pool = _Pool(errors)
    made: dict[Weights, NDArray[np.int64]] = {}

    def count(weights: Weights) -> int:
        if weights not in made:
            made[weights] = pool.add(decode(weights, 1))
        return int(made[weights].sum())

    def clearly_better(a: Weights, b: Weights) -> bool:
        return count(b) - count(a) > math.sqrt(((made[b] - made[a]) ** 2).sum())  # by a standard error

    def scan(current: Weights, candidates: list[Weights]) -> Weights:
        best = min([current, *candidates], key=count)
        return best if clearly_better(best, current) else current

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
        fitted = pool.fit(scanned, Parts(lm, lm, bias, lm, lm))
    return scan(fitted, [scanned])


class _Pool:
    """Every hypothesis seen so far, with its score parts and errors."""

    def __init__(self, errors: ErrorCounter) -> None:
        self._errors = errors
        self._scores: dict[tuple[int, str], Scores] = {}

    def add(self, hypotheses: Sequence[Hypothesis]) -> NDArray[np.int64]:
        """Add each utterance's n-best list, and return the errors of its best."""
        for i, best in enumerate(hypotheses):
            for hypothesis in (best, *best.alternatives):
                known = self._scores.get((i, hypothesis.text))
                if not known or known.acoustic < hypothesis.scores.acoustic:  # fewer of its paths were pruned
                    self._scores[i, hypothesis.text] = hypothesis.scores
        return np.array(self._errors.of(list(enumerate(h.text for h in hypotheses))))

    def fit(self, centre: Weights, free: Parts) -> Weights:
        """Minimize the expected errors, plus a cost for straying from `centre`."""
        from scipy.optimize import minimize

        keys = sorted(self._scores)
        utterance = np.array([i for i, _ in keys])
        firsts = np.flatnonzero(np.diff(utterance, prepend=-1))
        errors = np.array(self._errors.of(keys))
        table = np.array([self._scores[key] for key in keys])[:, 1:]  # acoustic, then as in Parts
        # A long recording's hypotheses differ in many places at once, which would saturate the softmax.
        table /= np.maximum(1, self._errors.lengths[utterance] / _SENTENCE_WORDS)[:, None]
        acoustic, parts = table[:, 0], table[:, 1:] * _SPREAD
        origin = np.array(astuple(centre)) / _SPREAD

        def loss(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            totals = acoustic + parts @ point
            shares = np.exp(totals - np.maximum.reduceat(totals, firsts)[utterance])
            shares /= np.add.reduceat(shares, firsts)[utterance]
            expected = np.add.reduceat(shares * errors, firsts)
            slope = (shares * (errors - expected[utterance])) @ parts
            return expected.sum() + ((point - origin) ** 2).sum(), slope + 2 * (point - origin)

        low, high = (np.where(free, np.divide(end, _SPREAD), origin) for end in (_LOWEST, _HIGHEST))
        found = minimize(loss, origin.clip(low, high), jac=True, bounds=list(zip(low, high, strict=True))).x
        return Weights(*(found * _SPREAD).round(3).tolist())
