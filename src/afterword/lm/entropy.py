"""Entropy pruning (Stolcke 1998): dropping the n-grams whose loss changes the model least."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from afterword.compiled import Records, index, kernel
from afterword.lm.automaton import Automaton, back_off, start_state
from afterword.lm.builder import LEAST_MASS, Builder
from afterword.lm.lanes import find_all, new_lanes
from afterword.lm.listing import Listed, first_states, list_ngrams
from afterword.lm.vocabulary import EMPTY_CONTEXT, END, START

Floats = NDArray[np.float32]

_PURPOSE = "the n-gram pruner"


def prune(
    lm: Automaton, words: list[str], counts: tuple[int, ...], threshold: float, most: int, order: int
) -> tuple[Automaton, tuple[int, ...]]:
    """Keep at most `most` n-grams up to `order`, each worth more than `threshold`, and all the unigrams."""
    worth = _worth(lm, counts)[: sum(counts[:order])]
    worth[: counts[0]] = np.inf
    least = np.log1p(threshold) if threshold else -np.inf
    if most < len(worth):
        least = max(least, np.partition(worth, len(worth) - most - 1)[len(worth) - most - 1])
    kept, builder, first = worth > least, Builder(words, derived=True), 0

    def pieces(n: int) -> Iterator[tuple[Listed, NDArray[np.bool_]]]:
        nonlocal first
        for listed in list_ngrams(lm, counts, n):
            first += len(listed.logp)
            yield listed, kept[first - len(listed.logp) : first]

    while kept[first:].any():
        builder.add(pieces(len(builder.counts) + 1), lambda piece: piece[0].take(piece[1]))
    return builder.automaton, tuple(builder.counts)


def _worth(lm: Automaton, counts: tuple[int, ...]) -> Floats:
    """Return by how many nats a word's cross-entropy rises without each n-gram, or one that needs it.

    Stolcke takes a context's probability from the lower orders, but Kneser-Ney's are not marginals. How often
    the model's own text visits the context gives a better model of the same size.
    """
    suffix, lower = np.zeros(len(lm.arcs), np.int32), np.zeros(len(lm.arcs), np.float32)
    _find_suffixes(lm, new_lanes(), lm.arcs["word"].view(np.int32), suffix, lower)
    probability, scratch = np.exp(lm.arcs["logp"]), np.empty(len(lm.arcs), np.float32)
    np.exp(lower, out=lower)
    arrivals = np.zeros(len(lm.states), np.float32)
    arrivals[EMPTY_CONTEXT] = 1
    for _ in range(len(counts) + 4):  # enough words to reach every context, and to forget the start
        visits, arrivals, scratch[:] = arrivals / arrivals.sum(), np.zeros_like(arrivals), 0
        _flow(lm, suffix, probability, lower, visits, scratch, arrivals)
    _divergence(lm, first_states(lm, counts), suffix, probability, lower, visits, scratch)
    return scratch


@kernel(_PURPOSE)
def _find_suffixes(
    lm: Automaton, lanes: Records, words: NDArray[np.int32], suffix: NDArray[np.int32], lower: Floats
) -> None:
    """For each n-gram: the one that would predict its word in the shorter context, and with what score."""
    for state in range(1, len(lm.states) - 1):
        for arc in range(index(lm.states[state].first_arc), index(lm.states[state + 1].first_arc)):
            suffix[arc] = lm.states[state].shorter
    find_all(lm, lanes, suffix, words, suffix)
    for state in range(1, len(lm.states) - 1):
        for arc in range(index(lm.states[state].first_arc), index(lm.states[state + 1].first_arc)):
            backoff = 0.0
            if suffix[arc] < 0:
                suffix[arc], backoff = back_off(lm, index(lm.states[state].shorter), index(words[arc]))
            lower[arc] = backoff + lm.arcs[suffix[arc]].logp


@kernel(_PURPOSE)
def _flow(
    lm: Automaton,
    suffix: NDArray[np.int32],
    probability: Floats,
    lower: Floats,
    visits: Floats,
    counted_twice: Floats,
    arrivals: Floats,
) -> None:
    """Let text that the model generates go on by a word. `visits` gains what backs off through each state."""
    for state in range(len(lm.states) - 2, -1, -1):
        onward = visits[state] * np.exp(lm.states[state].backoff) if state else 0.0
        visits[lm.states[state].shorter] += onward
        for arc in range(index(lm.states[state].first_arc), index(lm.states[state + 1].first_arc)):
            word = lm.arcs[arc].word
            if word != START:
                counted_twice[suffix[arc]] += onward * lower[arc]
                target = start_state(lm) if word == END else index(lm.arcs[arc].target)
                arrivals[target] += max(0.0, visits[state] * probability[arc] - counted_twice[arc])


@kernel(_PURPOSE)
def _divergence(
    lm: Automaton,
    firsts: NDArray[np.int64],
    suffix: NDArray[np.int32],
    probability: Floats,
    lower: Floats,
    visits: Floats,
    worth: Floats,
) -> None:
    """An n-gram is worth as much as any that it is the context or the suffix of, so that none is orphaned."""
    worth[:], depth = -np.inf, len(firsts) - 2
    for state in range(len(lm.states) - 2, 0, -1):
        while state < firsts[depth]:
            depth -= 1
        arcs = range(index(lm.states[state].first_arc), index(lm.states[state + 1].first_arc))
        left = left_below = 1.0
        for arc in arcs:
            left, left_below = left - probability[arc], left_below - lower[arc]
        left, left_below, best = max(left, LEAST_MASS), max(left_below, LEAST_MASS), -np.inf
        for arc in range(arcs.stop - 1, arcs.start - 1, -1):
            p, q = max(np.float64(probability[arc]), 1e-30), max(np.float64(lower[arc]), 1e-30)
            backoff = (left + p) / (left_below + q)
            own = visits[state] * (p * np.log(p / (backoff * q)) + left * np.log(left / left_below / backoff))
            if lm.arcs[arc].target >= firsts[depth + 1]:  # a context, whose `visits` is now its best worth
                own = max(own, visits[lm.arcs[arc].target])
            worth[arc] = max(worth[arc], own)
            worth[suffix[arc]], best = max(worth[suffix[arc]], worth[arc]), max(best, worth[arc])
        visits[state] = best
