"""A second pass's total, and the weights in it that make the fewest errors."""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from afterword.fusion.weights import WEIGHED, Weights
from afterword.metrics.counts import ErrorCounter
from afterword.records import Hypothesis, Scores
from afterword.search.risk import Lists, Values


class _Term(NamedTuple):
    low: float
    high: float
    spread: float  # moving the weight this far must save at least one error


TERMS = {
    "lm": _Term(0, 5, 0.5),
    "neural_lm": _Term(0, 5, 0.5),
    "second_pass": _Term(0, 10, 1.5),
    "ilm": _Term(0, 5, 0.3),
    "source_lm": _Term(0, 5, 0.3),
    "first_lm": _Term(-5, 5, 0.3),
    "length": _Term(-20, 20, 1.5),
    "unknown_word": _Term(-20, 10, 2),
    "unknown_character": _Term(-5, 0, 0.3),
}
_COLUMNS = [Scores._fields.index(WEIGHED[name][0]) for name in TERMS]
_SIGNS = np.array([WEIGHED[name][1] for name in TERMS])
_LEAST_FIRST_PASS = 0.1  # of its weight when it stands alone
_SCALES = np.geomspace(1e-3, 1e3, 61)


def totals_of(scores: Sequence[Scores], weights: Weights) -> Values:
    first, parts = _table(scores)
    totals: Values = first + parts @ _vector(weights)
    return totals


def tune(
    measured: Sequence[Hypothesis], errors: ErrorCounter, start: Weights, free: Collection[str]
) -> tuple[Weights, float]:
    """Return the weights, and the scale at which their totals are log-probabilities."""
    rows = [(i, each) for i, best in enumerate(measured) for each in best.nbest]
    lists = Lists(np.array([i for i, _ in rows]), np.array(errors.of([(i, each.text) for i, each in rows])))
    first, parts = _table([each.scores for _, each in rows])
    damping, is_free = lists.damping(errors.lengths), np.array([name in free for name in TERMS])
    low, high, spread = np.array(list(TERMS.values()))[is_free].T.reshape(3, -1)
    # Another system's scores may be in any unit, so the first pass is put in nats, and has a weight too.
    given = first + parts[:, ~is_free] @ _vector(start)[~is_free]
    unit = _scale(lists, given * damping)
    table = np.column_stack([unit * given, parts[:, is_free] * spread]) * damping[:, None]
    origin = np.append(1, _vector(start)[is_free] / spread)
    bounds = [(_LEAST_FIRST_PASS, math.inf), *zip(low / spread, high / spread, strict=True)]
    own, *point = lists.fit(np.zeros(len(rows)), table, origin, bounds)
    names = [name for name in TERMS if name in free]
    fitted = replace(
        start, **{n: float(f"{x:.3g}") for n, x in zip(names, point * spread / (own * unit), strict=True)}
    )
    unchanged = replace(start, **dict.fromkeys(names, 0.0))
    chosen = min((fitted, unchanged), key=lambda each: lists.errors_at(first + parts @ _vector(each)).sum())
    return chosen, _scale(lists, first + parts @ _vector(chosen))


def _scale(lists: Lists, totals: Values) -> float:
    """Return the factor that makes each list's best texts likeliest. With little to go by it is 1."""
    is_best = lists.errors == np.minimum.reduceat(lists.errors, lists.firsts)[lists.utterance]

    def loss(scale: float) -> float:
        hits = np.add.reduceat(lists.shares(scale * totals) * is_best, lists.firsts)
        return math.log(scale) ** 2 - float(np.log(hits + 1e-4).sum())

    return float(f"{min(_SCALES, key=loss):.3g}")


def _table(scores: Sequence[Scores]) -> tuple[Values, Values]:
    table = np.fromiter(itertools.chain.from_iterable(scores), np.float64).reshape(-1, len(Scores._fields))
    return table[:, 0], table[:, _COLUMNS] * _SIGNS


def _vector(weights: Weights) -> Values:
    return np.array([getattr(weights, name) or 0.0 for name in TERMS])
