"""Linear interpolation of models, written out as one back-off model, and its weights fitted on text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import index, kernel
from afterword.lm.automaton import Automaton, step
from afterword.lm.builder import Builder
from afterword.lm.listing import Listed, list_ngrams
from afterword.lm.rows import Rows
from afterword.lm.units import Ids
from afterword.lm.vocabulary import EMPTY_CONTEXT, UNKNOWN, ids_in, in_id_order

_LEAST_WEIGHT = 0.01  # a dev text is small, and must not cost the mixture a model's whole vocabulary
_MOST_ROUNDS, _SETTLED = 500, 1e-6


class Component(NamedTuple):
    automaton: Automaton
    words: list[str]
    counts: tuple[int, ...]
    weight: float


def fit_weights(logps: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the weights under which [models, tokens] scores are likeliest, by expectation maximization."""
    odds, weights = np.exp(logps - logps.max(0)), np.full(len(logps), 1 / len(logps))
    for _ in range(_MOST_ROUNDS):
        weights, before = weights * (odds / (weights @ odds)).mean(1), weights
        if np.abs(weights - before).max() < _SETTLED:
            break
    floored: NDArray[np.float64] = np.maximum(weights, _LEAST_WEIGHT)
    return floored / float(floored.sum())


def mix(components: Sequence[Component]) -> tuple[Automaton, list[str], tuple[int, ...]]:
    """Every n-gram of any model gets its exact mixed probability. Other words back off, as usual.

    A model gives nothing to a word that only the others know, so that the whole still sums to 1.
    """
    words = in_id_order(word for each in components for word in each.words)
    to_mixed = [ids_in(words, each.words) for each in components]
    from_mixed = [ids_in(each.words, words) for each in components]

    def mixed(piece: tuple[int, Listed]) -> Listed:
        owner, listed = piece
        ngrams = to_mixed[owner].take(listed.ngrams)
        total = components[owner].weight * np.exp(listed.logp, dtype=np.float64)
        for i, each in enumerate(components):
            if i != owner:
                _add_probabilities(each.automaton, from_mixed[i], ngrams, each.weight, total)
        return Listed(ngrams, np.log(np.maximum(total, 1e-300)).astype(np.float32), listed.backoff)

    builder = Builder(words, derived=True)
    for order in range(1, max(len(each.counts) for each in components) + 1):
        pieces = (
            (i, listed)
            for i, each in enumerate(components)
            if order <= len(each.counts)
            for listed in list_ngrams(each.automaton, each.counts, order)
        )
        builder.add(pieces, mixed)
    return builder.automaton, words, tuple(builder.counts)


@kernel("the n-gram mixer")
def _add_probabilities(
    lm: Automaton, ids: Ids, ngrams: Rows, weight: float, total: NDArray[np.float64]
) -> None:
    last = ngrams.shape[1] - 1
    for row in range(len(ngrams)):
        if ids[ngrams[row, last]] != UNKNOWN or ngrams[row, last] == UNKNOWN:
            state, logp = EMPTY_CONTEXT, 0.0
            for k in range(last + 1):
                state, logp = step(lm, state, index(ids[ngrams[row, k]]))
            total[row] += weight * np.exp(logp)
